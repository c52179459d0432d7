import pickle
from functools import cache

import dense
import jax
import numpy as np
import pytest
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator, noise
from scipy.stats import binom, kstest

import ketnet as kn
from ketnet.devices import Noisy, backend, depolarising
from ketnet.devices.base import Edges
from ketnet.quantum.circuit import Circuit, Gate

DATA, _ = kn.datasets.random_unitary(qubits=2, train=4, test=1, seed=0)
SMALL, _ = kn.datasets.random_unitary(qubits=1, train=4, test=1, seed=0)
CAN, QAOA = kn.CanDQNN([2, 2], seed=0), kn.QAOA([2, 2], seed=0)
TINY = kn.CanDQNN([1, 1], seed=0)


def aer_overlaps(circuits, model):
    """Swap tests by Aer's density matrices, with the readout errors applied by hand."""
    readouts = {
        tuple(error.get("gate_qubits", [()])[0]): np.array(error["probabilities"])
        for error in model.to_dict()["errors"]
        if error["type"] == "roerror"
    }
    values = []
    for circuit in circuits:
        reads = sorted(
            (circuit.find_bit(item.clbits[0]).index, circuit.find_bit(item.qubits[0]).index)
            for item in circuit.get_instructions("measure")
        )
        bare, half = circuit.remove_final_measurements(inplace=False), len(reads) // 2
        bare.save_probabilities([qubit for _, qubit in reads])
        job = AerSimulator(method="density_matrix", noise_model=model).run(bare, shots=1)
        chances = job.result().data()["probabilities"]
        flips = np.eye(1)
        for _, qubit in reads:
            flips = np.kron(readouts.get((qubit,), readouts.get((), np.eye(2))), flips)
        signs = [(-1) ** (bits & bits >> half).bit_count() for bits in range(len(chances))]
        values.append(chances @ flips @ signs)
    return np.array(values)


def model_of(name, circuits):
    """Aer's own model of a backend. It is given only the qubits in use, which saves seconds."""
    used = {one.find_bit(q).index for one in circuits for item in one for q in item.qubits}
    whole, model = backend(name).target, noise.NoiseModel()
    part = Target(num_qubits=whole.num_qubits, qubit_properties=whole.qubit_properties)
    for gate in {item.name for one in circuits for item in one} - {"barrier"}:
        places = {qubits: known for qubits, known in whole[gate].items() if used >= set(qubits)}
        part.add_instruction(whole.operation_from_name(gate), places)
    for gate, qubits, error in noise.device.basic_device_gate_errors(target=part):
        model.add_quantum_error(error, gate, qubits)
    for qubits, error in noise.device.basic_device_readout_errors(target=part):
        model.add_readout_error(error, qubits)
    return model


@cache
def casablanca():
    return Noisy("FakeCasablancaV2")


@pytest.mark.parametrize("net", [CAN, QAOA], ids=["can", "qaoa"])
@pytest.mark.parametrize(
    ("name", "gate"), [("casablanca", "cx"), ("kyiv", "ecr"), ("torino", "cz")]
)
def test_agrees_with_aer_on_the_same_circuits(name, gate, net):
    device = Noisy(name)
    circuits = device.circuits(net, DATA)
    target = backend(name).target
    for item in circuits[0]:
        qubits = tuple(circuits[0].find_bit(qubit).index for qubit in item.qubits)
        assert item.name == "barrier" or target[item.name][qubits].error < 0.2
    assert gate in circuits[0].count_ops()
    small = name == "casablanca"
    model = noise.NoiseModel.from_backend(backend(name)) if small else model_of(name, circuits)
    expected = aer_overlaps(circuits[:2], model)
    np.testing.assert_allclose(kn.fidelities(net, DATA, device)[:2], expected, atol=1e-11, rtol=0)


def lopsided_model():
    model = noise.NoiseModel(basis_gates=["u3", "cx"])
    damping = noise.amplitude_damping_error(0.07)
    tilt = noise.coherent_unitary_error(kn.random_unitary(1, seed=0))
    model.add_all_qubit_quantum_error(damping.tensor(tilt), "cx")
    model.add_all_qubit_quantum_error(noise.phase_damping_error(0.01), "u3")
    model.add_all_qubit_quantum_error(noise.pauli_error([("X", 0.1), ("I", 0.9)]), "reset")
    model.add_all_qubit_readout_error([[0.98, 0.02], [0.15, 0.85]])
    return model


@pytest.mark.parametrize(
    ("name", "model", "net", "options"),
    [
        (None, lopsided_model(), kn.CanDQNN([1, 1, 1], seed=0), {"reuse_qubits": True}),
        ("melbourne", depolarising(2), TINY, {"can_gate": "thesis"}),
        ("vigo", depolarising(1), kn.UnitaryDQNN([1, 1], seed=0, start="haar"), {}),
    ],
)
def test_agrees_with_aer_under_a_noise_model(name, model, net, options):
    device = Noisy(name, model, **options)
    expected = aer_overlaps(device.circuits(net, SMALL), model)
    np.testing.assert_allclose(kn.fidelities(net, SMALL, device), expected, atol=1e-11, rtol=0)


def test_the_gradient_is_that_of_the_shift_rule():
    probe = casablanca().probe(CAN, DATA.inputs, DATA.targets)
    cost = jax.jit(lambda v: probe.read(CAN.with_parameters(v), None, None, None).overlap.mean())
    start = np.asarray(CAN.parameters)
    shifts = [(cost(start + step) - cost(start - step)) / 2 for step in np.pi / 2 * np.eye(24)]
    np.testing.assert_allclose(jax.grad(cost)(start), shifts, atol=1e-12)


def test_a_long_circuit_is_one_loop_with_the_same_values_and_gradient():
    net, device = kn.QAOA([3, 1], seed=0), Noisy("vigo")
    data = kn.StatePairs(kn.random_states(3, 2, seed=0), SMALL.targets[:2])
    probe = device.probe(net, data.inputs, data.targets)

    def cost(vector):
        return probe.read(net.with_parameters(vector), None, None, None).overlap[1]

    start, step = np.asarray(net.parameters), 1e-5 * np.random.default_rng(0).normal(size=16)
    assert str(jax.make_jaxpr(cost)(start)).count("dot_general") < 40  # of over 100 contractions
    both = jax.jit(jax.value_and_grad(cost))
    circuits = device.circuits(net, data)[1:]
    value, gradient = both(start)
    assert value == pytest.approx(aer_overlaps(circuits, model_of("vigo", circuits))[0], abs=1e-11)
    assert both(start + step)[0] - both(start - step)[0] == pytest.approx(2 * gradient @ step)


@pytest.mark.parametrize(
    ("net", "slack"),
    [
        (kn.CanDQNN([2, 1], seed=0), 1e-10),
        (kn.QAOA([2, 1], layers=1, seed=0), 1e-10),
        (kn.UnitaryDQNN([1, 1], seed=0), 0.05),
    ],
    ids=["can", "qaoa", "unitary"],
)
def test_without_noise_mixed_states_and_graphs_are_exact(net, slack):
    inputs = kn.random_density_matrices(net.widths[0], 3, seed=0, rank=2)
    targets = kn.random_density_matrices(1, 3, seed=1)
    edges = Edges(np.array([0, 1]), np.array([2, 2]), np.array([1.0, 0.5]))
    probe = Noisy("aer").probe(net, inputs, targets, graph=True)

    def expected(vector):
        outputs = dense.outputs(net, inputs, vector)
        gram = np.einsum("aij,bji->ab", outputs, np.concatenate([outputs, targets])).real
        graph = sum(
            2 * w * (gram[a, a] + gram[b, b] - 2 * gram[a, b]) for a, b, w in np.nditer(edges)
        )
        return graph + gram[2, 2] + 3 * gram[1, 4]

    def found(vector):
        read = probe.read(net.with_parameters(vector), np.array([2, 1]), edges, None)
        return read.graph_cost + read.purity[0] + 3 * read.overlap[1], read.fidelity

    start = np.asarray(net.parameters)
    (value, fidelity), gradient = jax.jit(jax.value_and_grad(found, has_aux=True))(start)
    assert value == pytest.approx(expected(start), abs=1e-12)
    assert fidelity[0] == pytest.approx(dense.fidelity(dense.outputs(net, inputs)[2], targets[2]))
    np.testing.assert_allclose(gradient, dense.gradient(expected, start), atol=slack)


def test_three_swap_tests_give_the_hilbert_schmidt_distance():
    data = kn.StatePairs(SMALL.inputs, kn.random_density_matrices(1, 4, seed=0))
    expected = (abs(dense.outputs(TINY, data.inputs) - data.targets) ** 2).sum(axis=(1, 2))
    np.testing.assert_allclose(Noisy("aer").hilbert_schmidt(TINY, data), expected, atol=1e-12)
    weights = [one.metadata["weight"] for one in Noisy("aer").circuits(TINY, data)]
    assert (len(weights), sum(weights)) == (8, pytest.approx(4))


def test_a_meter_reads_its_qubits_in_order():
    circuit = Circuit(3, (2, 0), (1, 2), (Gate("ry", (1,), (0,)), Gate("cswap", (1, 0, 2))))
    angles = np.array([[0.0], [np.pi]])
    meter = Noisy("aer").meter(circuit, np.eye(4)[[1, 2]], [0, 1, 20, 300], angles)
    np.testing.assert_allclose(meter.read(angles, None, None), [[0, 300], [1, 20]], atol=1e-10)


def test_circuits_are_short_and_the_identity_cost_keeps_every_gate():
    def count(net, device=None):
        return (device or casablanca()).circuits(net, DATA)[0].count_ops()

    assert count(CAN)["cx"] <= 27
    assert count(QAOA)["cx"] <= 58
    assert count(CAN, Noisy("aer", can_gate="thesis"))["cx"] == 4 * 6 + 4
    for net in (CAN, QAOA, kn.UnitaryDQNN([2, 2], seed=0)):
        assert count(net.identity()) == count(net)
    assert 0.75 <= kn.identity_fidelity(CAN, DATA, casablanca()) < 0.9


def test_runs_of_other_noise_states_and_generators_train_side_by_side():
    tasks = []
    for seed, scale in enumerate((0, 1, 4)):
        data, test = kn.datasets.random_unitary(qubits=2, train=4, test=4, seed=seed)
        device = pickle.loads(pickle.dumps(Noisy("vigo", depolarising(scale))))
        net = kn.QAOA([2, 2], layers=2, seed=seed)
        tasks.append(kn.Task(net, data, test=test, epochs=20, device=device))
    probes = [task.device.probe(task.net, task.data.inputs, task.data.targets) for task in tasks]
    assert len({jax.tree.structure(probe) for probe in probes}) == 1
    histories = [fit.history for fit in kn.train_many(tasks)]
    identity = [history["identity_fidelity"][-1] for history in histories]
    assert identity[0] == pytest.approx(1)
    assert identity[0] > identity[1] > identity[2] > 0.25
    assert all(history["loss"][-1] < history["loss"][0] for history in histories)


def test_scale_multiplies_the_errors():
    errors = [1 - kn.identity_fidelity(TINY, SMALL, Noisy("vigo", scale=s)) for s in (0, 0.1, 0.13)]
    assert errors[0] == pytest.approx(0, abs=1e-12)
    assert errors[2] / errors[1] == pytest.approx(1.3, abs=0.01)


@pytest.mark.parametrize("pairs", [4, 400])
def test_shots_scatter_binomially_and_repeat_under_the_seed(pairs):
    def draws(seed):
        device = Noisy("vigo", shots=100, seed=seed)
        probe = device.probe(
            TINY, *(np.repeat(x[:1], pairs, 0) for x in (SMALL.inputs, SMALL.targets))
        )
        keys = [device.next_key() for _ in range(800 // pairs)]
        return np.ravel([probe.read(TINY, None, None, key).overlap for key in keys])

    law = binom(100, (1 + kn.fidelities(TINY, SMALL, Noisy("vigo"))[0]) / 2)
    hits = np.round(50 * (1 + draws(0)), 9)
    uniform = law.cdf(hits) - law.pmf(hits) * np.random.default_rng(0).random(800)
    assert (hits % 1 == 0).all()
    assert kstest(uniform, "uniform").pvalue > 0.01
    assert (draws(0) == draws(0)).all()
    assert (draws(0) != draws(1)).any()


def test_what_cannot_be_represented_is_refused():
    correlated, passes, labelled = (noise.NoiseModel() for _ in range(3))
    correlated.add_readout_error(np.full((4, 4), 0.25), [0, 1])
    passes._custom_noise_passes.append(noise.RelaxationNoisePass([1.0], [1.0]))
    labelled.add_all_qubit_quantum_error(noise.depolarizing_error(0.1, 1), "my gate")
    for model, cause in ((correlated, "correlated"), (passes, "pass"), (labelled, "my gate")):
        with pytest.raises(kn.InputError, match=f"cannot represent.*{cause}"):
            Noisy("vigo", model)
    with pytest.raises(kn.InputError, match=r"errors on u3 would never apply.*rz, sx, x"):
        Noisy("vigo", lopsided_model())


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Noisy("casablanka"), "unknown.*fake_casablanca.*fake_vigo"),
        (lambda: Noisy("ibm_torino"), "real=True"),
        (lambda: Noisy(), "expected a Qiskit backend"),
        (lambda: Noisy("vigo", shots=0), "shots"),
        (lambda: Noisy("vigo", shots=10**20), "at most"),
        (lambda: Noisy("vigo", scale=-1), "scale"),
        (lambda: Noisy("vigo", depolarising(), scale=2), "scale"),
        (lambda: Noisy("vigo", "loud"), "NoiseModel"),
        (lambda: Noisy("vigo", can_gate="long"), "short, thesis"),
        (lambda: Noisy("vigo", layout=[1, 5]), "from 0 to 4"),
        (lambda: Noisy("vigo", layout=[1, 1]), "distinct"),
        (lambda: depolarising(40), "0 to 31.8"),
        (lambda: Noisy("vigo").circuits(CAN, DATA), "needs 6 qubits, but fake_vigo has 5"),
        (lambda: Noisy("vigo", layout=[0]).circuits(TINY, SMALL), "3 qubits, but the layout has 1"),
        (lambda: Noisy("vigo").circuits(TINY, DATA), "expected length 2, got 4"),
        (lambda: casablanca().probe(CAN, DATA.inputs, DATA.targets, True), "two copies.*8.*has 7"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises(kn.InputError, match=message):
        attempt()


def test_a_circuit_beyond_memory_is_refused():
    kets = kn.random_states(9, 1, seed=0)
    with pytest.raises(kn.InputError, match=r"27 qubits would need about [\d,]+ bytes.*limit is"):
        Noisy("aer").probe(kn.CanDQNN([9, 9], seed=0), kets, kets)
