import numpy as np
import pytest
from dense import projectors

import ketnet as kn
from ketnet.quantum.states import as_states

KETS = kn.random_states(2, 3, seed=0)


@pytest.mark.parametrize("states", [KETS, projectors(KETS), kn.random_density_matrices(2, 3, 0)])
@pytest.mark.parametrize("spoil", [lambda x: x.astype(np.complex64), lambda x: x.round(3)])
def test_rounded_states_are_repaired(states, spoil):
    repaired = as_states(spoil(states))
    matrices = projectors(repaired)
    np.testing.assert_allclose(repaired, states, atol=3e-3)
    np.testing.assert_allclose(np.trace(matrices, axis1=1, axis2=2), 1, atol=1e-12)
    assert np.linalg.eigvalsh(matrices).min() > -1e-12


@pytest.mark.parametrize(
    ("states", "message"),
    [
        ([[1, 0], [1, 1]], "row 1 has norm 1.41421.*normalize=True"),
        ([[1, 0], [0, 0]], "row 1 is all zeros"),
        ([[1, 0], [np.nan, 1]], "row 1 holds NaN"),
        ([[1, 0, 0]], "row 0 has length 3"),
        ([[1, 0], [1]], "one length"),
        ([["a", "b"]], "numbers"),
        (np.zeros((0, 2)), "shape"),
        (np.eye(2) / 2, r"one density matrix needs the shape \(1, d, d\)"),
        ([np.eye(2) / 2, np.eye(2)], "row 1 has trace 2.*normalize=True"),
        ([np.diag([1.5, -0.5])], "row 0 is no density matrix.*-0.5"),
        ([[[0.5, 0.5], [0, 0.5]]], "row 0 is no density matrix.*Hermitian"),
    ],
)
def test_what_is_no_state_is_refused(states, message):
    with pytest.raises(kn.InputError, match=f"inputs: .*{message}"):
        as_states(states, "inputs")


def test_normalize_rescales_any_size():
    given = [[1, 1], [1e-200, 1e-200], [1e200, 1e200]]
    np.testing.assert_allclose(as_states(given, normalize=True), np.full((3, 2), 0.5**0.5))


def test_objects_of_other_libraries_read_like_arrays():
    import qutip
    from qiskit.quantum_info import DensityMatrix, Statevector

    for form in (
        KETS.tolist(),
        KETS[:, :, None],
        [*map(Statevector, KETS)],
        [*map(qutip.Qobj, KETS)],
    ):
        np.testing.assert_array_equal(as_states(form), KETS)
    matrices = projectors(KETS)
    for make in (DensityMatrix, qutip.Qobj):
        np.testing.assert_allclose(as_states([*map(make, matrices)]), matrices, atol=1e-14)
        np.testing.assert_allclose(as_states(make(matrices[0])), matrices[:1], atol=1e-14)
    assert kn.fidelity(Statevector(KETS[0]), qutip.Qobj(KETS[0])) == pytest.approx(1, abs=1e-12)


def test_random_unitaries_have_the_moments_of_the_haar_measure():
    random = np.random.default_rng(0)
    traces = np.array([np.trace(kn.random_unitary(2, random)) for _ in range(4000)])
    assert abs(traces.mean()) < 0.05
    assert np.mean(abs(traces) ** 2) == pytest.approx(1, abs=0.06)
    assert np.mean(abs(kn.random_states(2, 20000, 0)) ** 4) == pytest.approx(2 / 20, abs=2e-3)
