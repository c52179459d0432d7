import json
from types import SimpleNamespace

import jax
import numpy as np
import pytest
import qiskit_ibm_runtime
from mock_service import PaidBackend, Service
from qiskit.primitives import BitArray
from qiskit_aer.noise import NoiseModel

import ketnet as kn
from ketnet.cli import main
from ketnet.devices import Noisy, Sampler, backend, gradients
from ketnet.devices.base import Edges, Request

SMALL, _ = kn.datasets.random_unitary(qubits=1, train=2, test=1, seed=0)
TINY = kn.CanDQNN([1, 1], seed=0)
EDGE = Edges(np.array([0, 0]), np.array([1, 0]), np.array([1.0, 0.0]))


def cost_and_gradient(device, net, edges=None, key=0):
    probe = device.probe(net, SMALL.inputs, SMALL.targets, graph=edges is not None)

    def cost(vector):
        read = probe.read(net.with_parameters(vector), None, edges, jax.random.key(key))
        return read.overlap.mean() + (0 if edges is None else read.graph_cost / 4)

    function = jax.value_and_grad(cost)
    return np.append(*(jax.jit(function) if device.traceable else function)(net.parameters))


class Exactly:
    """A sampler whose 2^16 shots follow the exact probabilities, for a test without scatter."""

    def run(self, pubs, shots):
        from qiskit.quantum_info import Statevector

        results = []
        for circuit, rows in pubs:
            bare = circuit.remove_final_measurements(inplace=False)
            reads = sorted(
                circuit.get_instructions("measure"), key=lambda item: item.clbits[0]._index
            )
            qubits = [circuit.find_bit(item.qubits[0]).index for item in reads]
            chances = [Statevector(bare.assign_parameters(x)).probabilities(qubits) for x in rows]
            outcomes = [
                np.searchsorted(np.cumsum(x), (np.arange(shots) + 0.5) / shots) for x in chances
            ]
            bits = BitArray(np.array(outcomes, np.uint8)[..., None], len(qubits))
            results.append(SimpleNamespace(data=SimpleNamespace(c=bits)))
        return SimpleNamespace(job_id=lambda: "exact", result=lambda: results)


def test_agrees_with_noisy_within_shot_noise():
    data, _ = kn.datasets.random_unitary(qubits=2, train=4, test=1, seed=0)
    for net in (kn.CanDQNN([2, 2], seed=0), kn.QAOA([2, 2], seed=0)):
        found, expected = (
            kn.fidelities(net, data, device)
            for device in (Sampler("casablanca", 20_000), Noisy("casablanca"))
        )
        np.testing.assert_allclose(found, expected, atol=4 / 20_000**0.5)
    found, expected = (cost_and_gradient(d, TINY) for d in (Sampler("vigo", 4000), Noisy("vigo")))
    np.testing.assert_allclose(found, expected, atol=4 / 8000**0.5)


def test_the_shift_rule_is_exact_for_shared_parameters():
    net = kn.QAOA([2, 1], layers=1, seed=0)  # each parameter sits in three gates of either copy
    inputs = kn.random_states(2, 2, seed=0)

    def gradient(device):
        probe = device.probe(net, inputs, SMALL.targets, graph=True)
        key = jax.random.key(0)
        cost = jax.grad(lambda v: probe.read(net.with_parameters(v), None, EDGE, key).graph_cost)
        return (jax.jit(cost) if device.traceable else cost)(net.parameters)

    sampler = Sampler("aer", 2**16, sampler=Exactly())
    np.testing.assert_allclose(gradient(sampler), gradient(kn.devices.Exact()), atol=1e-3)
    assert sampler.shots_spent == 2**16 * (2 * 13 + 3 * 25)  # the edge of weight 0 is not run


@pytest.mark.parametrize("net", [kn.QAOA([1, 1], seed=0), kn.UnitaryDQNN([1, 1], seed=0)], ids=repr)
def test_differences_approach_the_gradient(net):
    sampler = Sampler("aer", 2**16, "differences", sampler=Exactly(), epsilon=0.02)
    expected = cost_and_gradient(kn.devices.Exact(), net)
    np.testing.assert_allclose(cost_and_gradient(sampler, net), expected, atol=3e-3)


def test_spsa_estimates_the_slope_along_a_new_direction_each_time():
    sampler = Sampler("aer", 2**16, "spsa", sampler=Exactly(), epsilon=0.02)
    exact = cost_and_gradient(Noisy("aer"), TINY)[1:]
    estimates = [cost_and_gradient(sampler, TINY, key=key)[1:] for key in range(2)]
    for estimate in estimates:
        np.testing.assert_allclose(
            estimate, np.sign(estimate) * (np.sign(estimate) @ exact), atol=3e-3
        )
    assert abs(np.sign(estimates[0]) @ np.sign(estimates[1])) < len(exact)
    assert sampler.shots_spent == 2 * 2 * 3 * 2**16


def test_qubits_5_and_7_are_read_and_every_shot_counts():
    model = NoiseModel()
    model.add_readout_error([[0, 1], [0, 1]], [5])  # always reads 1
    model.add_readout_error([[0.75, 0.25], [0.75, 0.25]], [7])
    net = kn.QAOA([1, 1], seed=0)
    for device in (
        Noisy("aer", model, layout=[5, 7]),
        Sampler("aer", 9999, layout=[5, 7], noise_model=model),
    ):
        values = kn.fidelities(net, SMALL, device)
        np.testing.assert_allclose(values, 0.5, atol=0.03)
    np.testing.assert_allclose(np.round((values + 1) * 9999 / 2), (values + 1) * 9999 / 2)
    routed = Sampler("guadalupe", 4000, layout=[5, 7], noise_model=NoiseModel())
    np.testing.assert_allclose(
        kn.fidelities(net, SMALL, routed), kn.fidelities(net, SMALL), atol=0.06
    )


def test_200_evaluations_scatter_binomially_and_repeat_under_the_seed():
    pair = kn.StatePairs(SMALL.inputs[:1], SMALL.targets[:1])

    def values(count, seed):
        device = Sampler("aer", shots=100, seed=seed)
        return np.array([kn.mean_fidelity(TINY, pair, device) for _ in range(count)])

    found, mean = values(200, 0), kn.mean_fidelity(TINY, pair)
    spread = np.sqrt((1 - mean**2) / 100)
    assert found.mean() == pytest.approx(mean, abs=4 * spread / 200**0.5)
    assert found.std() == pytest.approx(spread, rel=0.2)
    assert (values(5, 0) == found[:5]).all()
    assert (values(5, 1) != found[:5]).any()


def test_mitigation_undoes_lopsided_readout_errors():
    model = NoiseModel()
    for qubit, (up, down) in enumerate([(0.02, 0.2), (0.1, 0.3), (0.25, 0.05)]):
        model.add_readout_error([[1 - up, up], [down, 1 - down]], [qubit])
    raw, mitigated = (
        kn.identity_fidelity(TINY, SMALL, Sampler("aer", 20_000, noise_model=model, mitigate=flag))
        for flag in (False, True)
    )
    assert raw < 0.92
    assert mitigated == pytest.approx(1, abs=0.03)


def test_2000_circuits_are_priced_capped_and_split_in_order(capsys):
    kets = kn.random_states(1, 2000, seed=0)
    data, jobs = kn.StatePairs(kets, kets), []

    class Counting:
        """Answers circuit `i` of all with `i` shots that read 11."""

        def run(self, pubs, shots):
            assert (
                "2,000 circuits, 16,384,000 shots and about 1:09" in notes + capsys.readouterr().err
            )
            first = sum(jobs)
            jobs.append(len(pubs[0][1]))
            ones = np.arange(shots) < np.arange(first, sum(jobs))[:, None]
            bits = BitArray(3 * ones[..., None].astype(np.uint8), 2)
            result = [SimpleNamespace(data=SimpleNamespace(c=bits))]
            return SimpleNamespace(job_id=lambda: str(first), result=lambda: result)

    def device(budget):
        paid = PaidBackend(service=None)
        return Sampler(paid, 8192, max_shots=budget, sampler=Counting())

    with pytest.raises(kn.InputError, match=r"16,384,000 shots.*max_shots=10,000,000"):
        kn.fidelities(TINY, data, device(None))
    assert not jobs
    sampler = device(2000 * 8192)
    sampler.announce([Request(sampler.probe(TINY, kets, kets), None, None, False, 1)])
    notes = capsys.readouterr().err
    np.testing.assert_allclose(kn.fidelities(TINY, data, sampler), 1 - np.arange(2000) / 4096)
    assert jobs == [1220, 780]
    with pytest.raises(kn.InputError, match="0 are left"):
        kn.fidelities(TINY, SMALL, sampler)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    """A paid device keeps its journal in the current folder."""
    monkeypatch.chdir(tmp_path)


def test_a_fit_spends_what_it_stated(capsys):
    device = Sampler("aer", 16, mitigate=True)
    mixed = kn.StatePairs(SMALL.inputs, kn.random_density_matrices(1, 2, seed=0))
    net = kn.QAOA([1, 1], layers=1, seed=0)
    fit = kn.train(net, mixed, test=SMALL, epochs=6, restarts=2, device=device)
    (line,) = capsys.readouterr().err.splitlines()
    assert f"{device.shots_spent:,} shots" in line
    assert "simulated" in line
    assert np.flatnonzero(np.isfinite(fit.history["identity_fidelity"])).tolist() == [0, 5, 6]


def test_auto_spends_no_shots_on_trials(capsys):
    data, _ = kn.datasets.connected_clusters(vertices=8, labelled=4, seed=0, qubits=1)
    device = Sampler("aer", 16, "spsa")
    kn.train(TINY, data, epochs=1, device=device)
    (line,) = capsys.readouterr().err.splitlines()
    assert f"{device.shots_spent:,} shots" in line


def test_the_runtimes_sampler_in_a_batch_is_used_as_given():
    with qiskit_ibm_runtime.Batch(backend("vigo")) as batch:
        own = qiskit_ibm_runtime.SamplerV2(mode=batch)
        own.options.simulator.seed_simulator = 1
        before = repr(own.options)
        found = kn.fidelities(TINY, SMALL, Sampler("vigo", 2000, sampler=own, mitigate=True))
    assert repr(own.options) == before
    np.testing.assert_allclose(found, kn.fidelities(TINY, SMALL), atol=0.15)


def train_by_command(*options):
    np.save("in.npy", SMALL.inputs)
    np.save("out.npy", SMALL.targets)
    files = ["--inputs", "in.npy", "--targets", "out.npy", "--out", "run"]
    return main(["train", *files, "--epochs", "2", *options])


@pytest.mark.parametrize("options", [[], ["--sampler"]])
def test_the_command_labels_a_simulation(options, tmp_path, capsys):
    assert train_by_command("--backend", "fake_vigo", "--shots", "64", *options) == 0
    for text in (
        capsys.readouterr().out,
        *((tmp_path / "run" / x).read_text() for x in ("summary.json", "report.html")),
    ):
        assert "simulated fake_vigo" in text
    assert "identity_fidelity" in (tmp_path / "run/history.csv").read_text()


def test_the_command_refuses_a_wide_circuit_unless_qubits_are_reused(capsys):
    options = "--backend", "fake_vigo", "--widths", "1-2-2-1"
    assert train_by_command(*options) == 2
    assert "needs 7 qubits, but fake_vigo has 5" in capsys.readouterr().err
    assert train_by_command(*options, "--reuse-qubits", "--sampler", "--epochs", "0") == 0


def test_a_real_device_takes_a_flag_and_leaves_no_credentials(tmp_path, monkeypatch, capsys):
    service, accounts = Service(tmp_path / "service"), []

    def sign_in():
        accounts.append(SimpleNamespace(backends=lambda: [PaidBackend(service)]))
        return accounts[-1]

    monkeypatch.setattr(qiskit_ibm_runtime, "QiskitRuntimeService", sign_in)
    monkeypatch.setattr(qiskit_ibm_runtime, "SamplerV2", service.sampler)
    assert train_by_command("--backend", "paid_mock") == 2
    assert train_by_command("--backend", "fake_vigo", "--real") == 2
    assert train_by_command("--shots", "8") == 2
    assert not accounts
    assert train_by_command("--backend", "other", "--real") == 2
    assert "Your account has paid_mock" in capsys.readouterr().err
    assert train_by_command("--backend", "paid_mock", "--real", "--max-shots", "9") == 2
    assert not service.bills
    assert train_by_command("--backend", "paid_mock", "--real", "--shots", "8") == 0
    assert "real device paid_mock" in json.dumps(
        json.loads((tmp_path / "run/summary.json").read_text())
    )
    written = [path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file()]
    for encoding in ("utf-8", "utf-32-le"):
        assert not any(PaidBackend.token.encode(encoding) in content for content in written)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Sampler("vigo", gradient="exact"), ", ".join(gradients.METHODS)),
        (lambda: Sampler("vigo", shots=10**8), "at most"),
        (lambda: Sampler("vigo", max_shots=-1), "max_shots"),
        (lambda: Sampler("vigo", sampler="aer"), "SamplerV2"),
        (
            lambda: Sampler("vigo", sampler=SimpleNamespace(run=0, backend=PaidBackend(None))),
            "paid",
        ),
        (
            lambda: cost_and_gradient(Sampler("aer", 8, "shift"), kn.UnitaryDQNN([1, 1])),
            "shift rule",
        ),
        (lambda: jax.jit(lambda net: kn.mean_fidelity(net, SMALL, Sampler("aer")))(TINY), "jit"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises(kn.InputError, match=message):
        attempt()
