import dense
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm, expm_frechet

import ketnet as kn
from ketnet.quantum import planar
from ketnet.quantum.exponential import exp_skew
from ketnet.quantum.linalg import expi
from ketnet.quantum.random import random_hermitian

seeds = st.integers(0, 2**32)


@given(seeds)
@pytest.mark.filterwarnings("error")
def test_a_pure_state_has_fidelity_one_with_itself(seed):
    (ket,) = kn.random_states(3, 1, seed)
    for a in (ket, np.outer(ket, ket.conj())):
        for b in (ket, np.outer(ket, ket.conj())):
            assert 1 - 1e-12 <= kn.fidelity(a, b) <= 1


@given(seeds)
def test_distances_of_mixed_states(seed):
    a, b = kn.random_density_matrices(2, 2, seed)
    assert kn.fidelity(a, b) == pytest.approx(dense.fidelity(a, b), abs=1e-9)
    assert kn.hilbert_schmidt(a, b) == pytest.approx(np.trace((a - b) @ (a - b)).real)


def test_shapes():
    kets = kn.random_states(1, 2, 0)
    batch = dense.projectors(kets)
    assert kn.fidelity([1, 0], [0.707, 0.707]) == pytest.approx(0.5)
    assert kn.fidelity(batch[0], kets[1]).shape == ()
    assert kn.fidelity(batch, kets[0]).shape == (2,)
    for function in (kn.fidelity, jax.jit(kn.fidelity)):  # two kets of length two, or one matrix
        np.testing.assert_allclose(function(batch, kets), 1, atol=1e-12)
        np.testing.assert_allclose(function(batch, np.eye(2) / 2), 0.5, atol=1e-12)
    with pytest.raises(kn.InputError, match=r"shapes \(2,\) and \(4,\)"):
        kn.fidelity([1, 0], [1, 0, 0, 0])
    with pytest.raises(kn.InputError, match="trace 2"):
        kn.fidelity(np.eye(2), [1, 0])


@pytest.mark.parametrize("diagonal", [[0.5, 0.5, 0, 0], [0.25] * 4])
@pytest.mark.parametrize("equal", [False, True])
def test_the_gradient_of_the_fidelity_at_repeated_eigenvalues(diagonal, equal):
    target = np.diag(diagonal).astype(complex)
    start = np.sqrt(target) if equal else kn.random_states(2, 4, 0)

    def value(point):
        root = start + point.reshape(4, 4)
        state = root @ root.conj().T
        return kn.fidelity(state / jnp.trace(state), target)

    expected = dense.gradient(jax.jit(value), np.zeros(16))
    np.testing.assert_allclose(jax.jit(jax.grad(value))(np.zeros(16)), expected, atol=1e-6)


@jax.jit
def by_series(generator):
    return planar.to_matrices(exp_skew(planar.from_matrices(1j * generator[None])))[0]


@pytest.mark.parametrize("exponential", [jax.jit(expi), by_series])
@pytest.mark.parametrize("scale", [0, 1e-9, 1, 100])
@pytest.mark.parametrize("unit", [False, True])
def test_exponentials_and_their_derivatives(exponential, scale, unit):
    first, direction, weights = (random_hermitian(2, seed) for seed in range(3))
    generator = scale * (np.eye(4, dtype=complex) if unit else first)
    np.testing.assert_allclose(exponential(generator), expm(1j * generator), atol=1e-12)
    slope = jax.grad(lambda t: (weights * exponential(generator + t * direction)).real.sum())(0.0)
    expected = (weights * expm_frechet(1j * generator, 1j * direction)[1]).real.sum()
    assert slope == pytest.approx(expected, abs=1e-10)
