"""Functions of Hermitian matrices whose derivatives stay finite at repeated eigenvalues."""

from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ketnet.quantum import planar
from ketnet.quantum.states import adjoint

PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def one_at_a_time(decompose: Callable[[Array], Any]) -> Callable[[Array], Any]:
    """Apply a decomposition to a stack of matrices in turn, also under `vmap`.

    JAX's batched LAPACK calls wait on the thread pool that they run in, and can hang for ever.
    """
    single = jax.custom_batching.sequential_vmap(decompose)

    @jax.custom_jvp
    def stacked(matrices: Array) -> Any:
        if jax.default_backend() != "cpu":
            return decompose(matrices)
        flat = matrices.reshape(-1, *matrices.shape[-2:])
        if len(flat) == 1:
            parts = jax.tree.map(lambda part: part[None], single(flat[0]))
        else:
            parts = lax.map(single, flat)
        return jax.tree.map(lambda x: x.reshape(*matrices.shape[:-2], *x.shape[1:]), parts)

    @stacked.defjvp
    def _(primals: Any, tangents: Any) -> Any:
        raise NotImplementedError(
            "a UnitaryDQNN, and the fidelity of two mixed states, have first derivatives only"
        )

    return stacked


eigh = one_at_a_time(lambda matrix: tuple(jnp.linalg.eigh(matrix, symmetrize_input=False)))


def _matmul(left: Array, right: Array) -> Array:
    """The product of complex matrices, by one real product."""
    return planar.to_kets(planar.from_kets(left) @ planar.operator(planar.from_kets(right)))


@jax.custom_jvp
def expi(hermitian: Array) -> Array:
    """`exp(iK)` for a stack of Hermitian matrices `K`."""
    values, vectors = eigh(hermitian)
    return _matmul(vectors * jnp.exp(1j * values)[..., None, :], adjoint(vectors))


@expi.defjvp
def _expi_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    values, vectors = eigh(primals[0])
    half = jnp.exp(0.5j * values)[..., None, :]
    left, right = vectors * half, adjoint(vectors * half.conj())
    # The divided difference (e^ia - e^ib) / (a - b) is i e^(ia/2) sinc((a - b) / 2) e^(ib/2).
    sinc = jnp.sinc((values[..., :, None] - values[..., None, :]) / (2 * np.pi))
    inner = _matmul(_matmul(adjoint(vectors), tangents[0]), vectors)
    return _matmul(left, right), _matmul(_matmul(left, 1j * sinc * inner), right)


def logi(unitary: np.ndarray) -> np.ndarray:
    """The Hermitian `K` of least norm with `exp(iK) = unitary`."""
    from scipy.linalg import schur

    triangle, vectors = schur(unitary, output="complex")
    return (vectors * np.angle(np.diagonal(triangle))) @ adjoint(vectors)


@cache
def _strings(qubits: int) -> np.ndarray:
    """All Pauli strings on a few qubits, shape `(4^qubits, 2^qubits, 2^qubits)`."""
    return reduce(np.kron, [PAULIS] * qubits)


def _groups(qubits: int) -> list[int]:
    """Qubits in groups of at most three, so that no table grows with the width."""
    return [len(group) for group in np.array_split(range(qubits), -(-qubits // 3))]


def from_paulis(coefficients: Array) -> Array:
    """`sum_a k_a P_a`, in the form of `planar`, for real coefficients `(m, 4^n)`.

    The strings are in the order IXYZ, with qubit 0 slowest.
    """
    count, qubits = len(coefficients), coefficients.shape[1].bit_length() // 2
    matrix, size, parts = coefficients, 1, 1
    for group in _groups(qubits):
        table = planar.operator(planar.from_matrices(_strings(group)))
        table = table.reshape(4**group, 2, 1 << group, 2, 1 << group)[:, :parts]
        matrix = matrix.reshape(count, 4**group, -1, size, parts, size)
        matrix = jnp.einsum("marjci,acldk->mrjldik", matrix, table)
        size, parts = size << group, 2
    return matrix.reshape(count, size, 2 * size)


def to_paulis(matrices: np.ndarray) -> np.ndarray:
    """The inverse of `from_paulis`, for Hermitian matrices `(m, d, d)`."""
    count, size = matrices.shape[:2]
    for group in _groups(size.bit_length() - 1):
        size >>= group
        matrices = matrices.reshape(count, -1, 1 << group, size, 1 << group, size)
        matrices = np.einsum("mrkilj,alk->mraij", matrices, _strings(group), optimize=True)
        matrices /= 1 << group
    return matrices.real.reshape(count, -1)
