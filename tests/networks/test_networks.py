import dense
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ketnet as kn
from ketnet.networks import channel


@pytest.mark.parametrize("name", ["can_2-2", "can_3-1", "can_2-3-2", "qaoa_2-2", "qaoa_3-1"])
def test_outputs_and_gradients_match_qiskit(name):
    values = dense.reference(name)
    if "A" in values:
        net = kn.QAOA(values["widths"], generators=(values["A"], values["B"]))
    else:
        net = kn.CanDQNN(values["widths"])
    net, data = (
        net.with_parameters(values["params"]),
        kn.StatePairs(values["inputs"], values["targets"]),
    )
    np.testing.assert_allclose(net(data.inputs), values["outputs"], atol=1e-12, rtol=0)
    mean, gradient = jax.jit(jax.value_and_grad(lambda net: kn.mean_fidelity(net, data)))(net)
    assert mean == pytest.approx(values["mean_fidelity"], abs=1e-12)
    np.testing.assert_allclose(gradient.parameters, values["gradient"], atol=1e-11, rtol=0)


def drawn_networks():
    random = np.random.default_rng(0)
    for kind, depths in (kn.CanDQNN, [2, 3, 5]), (kn.UnitaryDQNN, [2, 4]), (kn.QAOA, [2, 2]):
        for depth in depths:
            yield kind(random.integers(1, 4, depth), seed=random, start="thesis")
    yield from (
        kn.CanDQNN([2] * 7),
        kn.CanDQNN([6, 1, 2]),
        kn.CanDQNN([2, 6, 1]),
        kn.QAOA([1, 3], layers=3),
    )


@pytest.mark.parametrize("net", list(drawn_networks()), ids=repr)
@pytest.mark.parametrize("draw", [kn.random_states, kn.random_density_matrices])
def test_any_widths_match_the_dense_simulator(net, draw):
    data = kn.StatePairs(draw(net.widths[0], 3, 1), kn.random_states(net.widths[-1], 3, 2))
    expected = dense.outputs(net, data.inputs)
    np.testing.assert_allclose(net(data.inputs), expected, atol=1e-11, rtol=0)
    overlaps = np.einsum("ni,nij,nj->n", data.targets.conj(), expected, data.targets).real
    np.testing.assert_allclose(kn.fidelities(net, data), overlaps, atol=1e-11, rtol=0)


SMALL = [kn.CanDQNN([2, 1, 2]), kn.UnitaryDQNN([2, 1, 2]), kn.QAOA([2, 2], layers=2)]
KETS = kn.random_states(2, 3, 0)


@pytest.mark.parametrize("net", SMALL, ids=repr)
class TestEveryNetwork:
    @given(st.integers(0, 2**32), st.sampled_from([0, 1e-8, 1, 100]))
    def test_outputs_are_density_matrices(self, net, seed, scale):
        outputs = np.asarray(
            net.with_parameters(scale * np.array(net.redrawn(seed).parameters))(KETS)
        )
        np.testing.assert_allclose(np.trace(outputs, axis1=1, axis2=2), 1, atol=1e-12)
        np.testing.assert_allclose(outputs, outputs.conj().swapaxes(1, 2), atol=1e-13)
        assert np.linalg.eigvalsh(outputs).min() > -1e-12

    def test_the_fused_layers_equal_the_gates(self, net):
        by_gates = jax.jit(lambda x: channel.outputs(kn.Network.layers(net), x))
        outputs = channel.planar.to_matrices(by_gates(channel.planar.from_kets(KETS)))
        np.testing.assert_allclose(outputs, net(KETS), atol=1e-12)

    def test_kraus_operators(self, net):
        kraus = np.asarray(net.kraus())
        outputs = np.einsum("eij,nj,ekl,nl->nik", kraus, KETS, kraus.conj(), KETS.conj())
        np.testing.assert_allclose(outputs, net(KETS), atol=1e-12)
        np.testing.assert_allclose(
            np.einsum("eij,eik->jk", kraus.conj(), kraus), np.eye(4), atol=1e-12
        )

    def test_jit_grad_and_vmap_work_through_it(self, net):
        def value(parameters, kets):
            return net.with_parameters(parameters)(kets)[:, 1, 2].real.sum()

        points = np.array([0 * net.parameters, net.parameters, 100 + 0 * net.parameters])
        gradients = jax.jit(jax.vmap(jax.grad(value), (0, None)))(points, KETS)
        direction = np.random.default_rng(0).normal(size=points.shape[1])
        for point, gradient in zip(points, gradients, strict=True):

            def along(t, point=point):
                return dense.outputs(net, KETS, point + t * direction)[:, 1, 2].real.sum()

            assert gradient @ direction == pytest.approx(dense.gradient(along, [0.0])[0], abs=1e-6)


def test_a_deep_network_has_few_kraus_operators():
    net = kn.CanDQNN([1, 2, 2, 1])
    kraus = np.asarray(net.kraus())
    assert len(kraus) <= 4
    expected = dense.outputs(net, [[0, 1]])[0]
    np.testing.assert_allclose(kraus[:, :, 1].T @ kraus[:, :, 1].conj(), expected, atol=1e-12)


def test_kraus_operators_have_a_gradient_at_the_identity():
    net = kn.CanDQNN([1, 1, 1, 1]).identity()
    net = net.with_parameters(net.parameters + np.eye(len(net.parameters))[0])
    by_kraus = jax.jit(jax.grad(lambda net: (abs(net.kraus()[:, 0, 0]) ** 2).sum()))(net)
    by_outputs = jax.jit(jax.grad(lambda net: net([1, 0])[0, 0].real))(net)
    np.testing.assert_allclose(by_kraus.parameters, by_outputs.parameters, atol=1e-12)


def test_weight_decay_on_the_whole_pytree_leaves_a_channel_that_saves(tmp_path):
    net = jax.tree.map(lambda leaf: 0.9 * leaf, SMALL[2])
    kn.save(net, tmp_path / "model.npz")
    np.testing.assert_allclose(net(KETS), kn.load(tmp_path / "model.npz")(KETS), atol=1e-12)


def test_a_subclass_is_not_saved_as_its_parent(tmp_path):
    class Tied(kn.CanDQNN):
        pass

    with pytest.raises(kn.InputError, match="Tied needs a kind"):
        kn.save(Tied([1, 1]), tmp_path / "model.npz")


def test_second_derivatives_of_an_exponential_are_refused():
    net = kn.UnitaryDQNN([1, 1])
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        jax.hessian(lambda x: net.with_parameters(x)([1, 0])[0, 1].real)(net.parameters)


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        (kn.Gate("rx", (0, 1), (0,)), "not the qubits"),
        (kn.Gate("u", (0,), (0,)), "3 parameters"),
        (kn.Gate("rx", (2,), (0,)), "qubits below 2"),
        (kn.Gate("unitary", (0,), matrix=np.ones((2, 2))), "unitary matrix"),
        (kn.Gate("crx", (0, 1), (0,)), "expected one of"),
    ],
)
def test_an_ansatz_with_a_bad_gate_is_refused(gate, message):
    class Own(kn.Network):
        def stages(self):
            return [kn.Circuit(2, (0, 1), (0, 1), (kn.Gate("ry", (0,), (0,)), gate))]

    with pytest.raises(kn.InputError, match=message):
        Own([2, 2])(KETS)


def test_a_batch_in_pieces_gives_the_same_values_and_gradient(monkeypatch):
    net, x = SMALL[0], channel.planar.from_kets(kn.random_states(2, 7, 0))

    def measure():
        return jax.jit(jax.value_and_grad(lambda net: channel.overlaps(net.layers(), x, x).sum()))(
            net
        )

    whole = measure()
    monkeypatch.setattr(channel, "WORKING_BYTES", 3 * channel.pair_bytes(net.sizes(), False, True))
    pieces = measure()
    np.testing.assert_allclose(pieces[0], whole[0], atol=1e-13)
    np.testing.assert_allclose(pieces[1].parameters, whole[1].parameters, atol=1e-13)


@pytest.mark.parametrize(
    "net", [kn.CanDQNN([2, 3, 2]), kn.UnitaryDQNN([2, 3, 2]), SMALL[2]], ids=repr
)
def test_the_identity_setting_passes_states_on(net):
    np.testing.assert_allclose(
        dense.outputs(net.identity(), KETS), dense.projectors(KETS), atol=1e-12
    )


def test_pauli_coefficients_and_perceptrons_are_inverse():
    net = kn.UnitaryDQNN([3, 1])
    again = kn.UnitaryDQNN.from_perceptrons(net.perceptrons)
    assert again.widths == (3, 1)
    np.testing.assert_allclose(again.parameters, net.parameters, atol=1e-12)


def test_a_single_ket_gives_a_single_matrix():
    np.testing.assert_allclose(SMALL[0](KETS[0]), SMALL[0](KETS)[0], atol=1e-14)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: kn.CanDQNN([16, 16]), r"16-16 would need about [\d,]+ bytes"),
        (lambda: kn.UnitaryDQNN([16, 16]), "bytes"),
        (lambda: kn.QAOA([16, 16]), "bytes"),
        (lambda: kn.CanDQNN([10**9, 1]), "bytes"),
        (lambda: kn.CanDQNN([2]), "at least two widths"),
        (lambda: kn.CanDQNN([2, 0]), "at least 1, got 0"),
        (lambda: kn.CanDQNN([2, 2], start="big"), "start: expected one of"),
        (lambda: kn.QAOA([2, 3, 2]), "no hidden layers"),
        (lambda: kn.QAOA([1, 1], generators=[np.eye(2), [[0, 1], [0, 0]]]), "B is not"),
        (lambda: kn.UnitaryDQNN.from_perceptrons([[np.ones((4, 4))]]), r"\[0\]\[0\].*unitary"),
        (lambda: SMALL[0].with_parameters(np.zeros(3)), r"expected shape \(27,\), got \(3,\)"),
        (lambda: SMALL[0]([[1, 0]]), "has 2 qubits.*states have 1"),
        (lambda: SMALL[0].identity(), "cannot pass its input on"),
    ],
)
def test_bad_arguments_are_refused(make, message):
    with pytest.raises(kn.InputError, match=message):
        make()
