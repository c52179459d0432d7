from functools import reduce
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit.quantum_info import Statevector
from scipy.stats import binom

import ketnet as kn
from ketnet.networks.qslp import vote

REFERENCE = np.load(Path(__file__).parents[1] / "reference" / "qslp_2neurons.npz")

SHAPES = [
    {},
    {"real": True},
    {"rank": 1, "real": True, "outputs": 1},
    {"neurons": "layers", "depth": 2},
    {"neurons": "layers", "depth": 3, "real": True, "outputs": 1},
]


def z_in_qiskit(circuit, ket):
    """Prepare `ket` on an exported circuit's inputs, and read Z on its output."""
    inputs, (output,) = circuit.metadata["inputs"], circuit.metadata["outputs"]
    amplitudes = np.zeros(2**circuit.num_qubits, complex)
    index = sum((np.arange(len(ket)) >> bit & 1) << qubit for bit, qubit in enumerate(inputs))
    amplitudes[index] = ket
    zero, one = Statevector(amplitudes).evolve(circuit).probabilities([output])
    return zero - one


def test_the_authors_circuit_from_its_unitaries():
    beta = REFERENCE["beta"]
    net = kn.QSLP.from_neurons(
        REFERENCE["unitaries"], [np.cos(beta / 2) ** 2, np.sin(beta / 2) ** 2]
    )
    assert abs(net.expectation(REFERENCE["amplitudes"]) - REFERENCE["expval_z"]).max() < 1e-10


def test_the_authors_circuit_from_its_angles():
    angles = np.r_[REFERENCE["weights"].ravel(), REFERENCE["beta"], 0.25]
    net = kn.QSLP(2, neurons="layers").with_parameters(angles)
    assert abs(net(REFERENCE["amplitudes"]) - 0.25 - REFERENCE["expval_z"]).max() < 1e-10
    circuit = kn.to_qiskit(net)
    assert circuit.num_qubits == 5
    assert dict(circuit.count_ops()) == {"rz": 8, "ry": 5, "cswap": 4, "cx": 2}
    assert abs(z_in_qiskit(circuit, REFERENCE["amplitudes"][0]) - REFERENCE["expval_z"][0]) < 1e-10


@given(st.floats(0, 1), st.integers(0, 127))
def test_the_vote_is_a_binomial_tail(chance, half):
    copies = 2 * half + 1
    assert vote(np.float64(chance), copies) == pytest.approx(
        1 - 2 * binom.sf(half, copies, chance), abs=1e-12
    )


@pytest.mark.parametrize(("qubits", "count", "copies"), [(1, 1, 3), (2, 5, 7), (4, 3, 5)])
def test_any_unitaries(qubits, count, copies):
    unitaries = np.array([kn.random_unitary(qubits, seed) for seed in range(count)])
    shares = np.random.default_rng(0).dirichlet(np.ones(count))
    kets = kn.random_states(qubits, 6, seed=9)
    ones = (abs(np.einsum("jab,nb->nja", unitaries, kets)) ** 2)[..., 2**qubits // 2 :].sum(-1)
    expected = (1 - 2 * binom.sf(copies // 2, copies, ones)) @ shares
    net = kn.QSLP.from_neurons(unitaries, shares, copies)
    assert abs(net.expectation(kets) - expected).max() < 1e-12


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("count", [1, 2, 3, 4])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_coherent_circuit_equals_the_closed_form(count, copies, shape):
    if "rank" in shape and copies > 1 and count > 2:
        count, copies = 2, 3  # a qubit more for each copy makes the others slow
    net = kn.QSLP(2, count, copies, seed=count, **shape)
    (ket,) = kn.random_states(2, 1, seed=copies)
    measured = z_in_qiskit(kn.to_qiskit(net), reduce(np.kron, [ket] * copies))
    assert abs(measured - net.expectation(ket)[0]) < 1e-9


@pytest.mark.parametrize("copies", [5, 7])
def test_larger_votes_and_several_outputs(copies):
    net = kn.QSLP(1, 2, copies, outputs=3, seed=1)
    (ket,) = kn.random_states(1, 1, seed=2)
    measured = z_in_qiskit(kn.to_qiskit(net, output=2), reduce(np.kron, [ket] * copies))
    assert abs(measured * net.scale[2] + net.bias[2] - net(ket)[0, 2]) < 1e-9


@pytest.mark.parametrize("shape", [*SHAPES, {"rank": 2}], ids=str)
def test_the_shallow_circuits_combine_to_the_closed_form(shape):
    net = kn.QSLP(3, 3, 5, seed=0, **shape)
    (ket,) = kn.random_states(3, 1, seed=1)
    z = np.array([z_in_qiskit(kn.to_qiskit(*pair), ket) for pair in net.shallow_circuits()])
    assert abs(net.combine((1 - z[None]) / 2)[0, 0] - net(ket)[0]) < 1e-9


@pytest.mark.parametrize(
    ("qubits", "shape"), [(2, {}), (4, {"real": True}), (2, {"neurons": "layers", "depth": 2})]
)
def test_gradients_match_differences_also_at_zero(qubits, shape):
    net = kn.QSLP(qubits, 3, 5, seed=0, **shape)
    kets = kn.random_states(qubits, 4, seed=1)

    def total(vector):
        return net.with_parameters(vector)(kets).sum()

    gradient = jax.jit(jax.grad(total))
    for point in (net.parameters, 0 * net.parameters):
        for way in np.random.default_rng(2).standard_normal((4, len(point))):
            difference = (total(point + 1e-6 * way) - total(point - 1e-6 * way)) / 2e-6
            assert np.asarray(gradient(point)) @ way == pytest.approx(difference, abs=1e-6)


def test_it_is_a_pytree():
    net, kets = kn.QSLP(2, 3, 3, seed=0), kn.random_states(2, 4, seed=1)
    np.testing.assert_allclose(jax.jit(lambda n, x: n.expectation(x))(net, kets), net(kets))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_save_and_load(shape, tmp_path):
    net, kets = kn.QSLP(2, 3, 3, seed=0, **shape), kn.random_states(2, 4, seed=1)
    kn.save(net, tmp_path / "model.npz")
    np.testing.assert_array_equal(kn.load(tmp_path / "model.npz")(kets), net(kets))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kn.QSLP(2, 2, 4), "copies: expected an odd number.*tie; got 4"),
        (lambda: kn.QSLP(2, 2, 1001), "copies"),
        (lambda: kn.QSLP(2, 0), "hidden_neurons"),
        (lambda: kn.QSLP(3, rank=3), "power of two"),
        (lambda: kn.QSLP(2, neurons="deep"), "'general' or 'layers'"),
        (lambda: kn.QSLP(16, 16), "bytes"),
        (lambda: kn.QSLP(2)(np.eye(8)), r"shape \(n, 4\)"),
        (lambda: kn.QSLP(1)([[1, 0], [1, 1]]), "row 1 has norm"),
        (lambda: kn.QSLP(2).with_parameters([1.0]), "parameters: expected shape"),
        (lambda: kn.QSLP(2, outputs=3).circuit(), "3 outputs"),
        (lambda: kn.QSLP(2, outputs=3).circuit(3), "below 3"),
        (lambda: kn.QSLP.from_neurons(np.eye(4), [1]), "shape"),
        (lambda: kn.QSLP.from_neurons([np.eye(2), np.ones((2, 2))], [1, 0]), "row 1 is not"),
        (lambda: kn.QSLP.from_neurons([np.eye(2)] * 2, [0.7, 0.7]), "sum to 1"),
        (lambda: kn.QSLP.from_neurons([np.eye(2)] * 2, [1.5, -0.5]), "at least 0"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(kn.InputError, match=message):
        call()
