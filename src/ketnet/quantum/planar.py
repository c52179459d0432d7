"""Complex linear algebra in real arrays, whose matrix products XLA runs about three times as fast.

A ket of length `d` is the real vector `(real parts, imaginary parts)` of length `2d`. A matrix is
the stack of its columns, `(d, 2d)`. An *operator* is the real matrix `(2d, 2d')` with
`ket @ operator` the image of `ket`; its transpose is the operator of the adjoint.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def _numpy(array: Any) -> Any:
    return np if isinstance(array, np.ndarray) else jnp


def from_kets(kets: Any) -> Any:
    """Complex `(..., d)` as real `(..., 2d)`."""
    return _numpy(kets).concatenate([kets.real, kets.imag], axis=-1)


def from_matrices(matrices: Any) -> Any:
    """Complex `(..., d', d)` as real `(..., d, 2d')`."""
    return from_kets(matrices.swapaxes(-1, -2))


def from_states(states: Any) -> Any:
    """A batch of kets or of density matrices."""
    return from_kets(states) if states.ndim == 2 else from_matrices(states)


def to_kets(kets: Any) -> Any:
    """The inverse of `from_kets`."""
    real, imaginary = _numpy(kets).split(kets, 2, axis=-1)
    return real + 1j * imaginary


def to_matrices(columns: Any) -> Any:
    """The inverse of `from_matrices`."""
    return to_kets(columns).swapaxes(-1, -2)


def times_i(kets: Any) -> Any:
    """Each ket multiplied by the imaginary unit."""
    half = kets.shape[-1] // 2
    return _numpy(kets).concatenate([-kets[..., half:], kets[..., :half]], axis=-1)


def operator(columns: Any, axis: int = -2) -> Any:
    """The operator of a matrix whose columns are stacked along `axis`."""
    return _numpy(columns).concatenate([columns, times_i(columns)], axis=axis)


def inner(kets: Array, bras: Array) -> Array:
    """`<bras[n, r]|kets[n, k]>` as `(n, k, 2r)`. The last axis of each may span several kets."""
    embedded = operator(bras, axis=1)
    return jnp.einsum("nkx,nrx->nkr", *(x.reshape(*x.shape[:2], -1) for x in (kets, embedded)))


def outer_sum(kets: Array, bras: Array) -> Array:
    """The matrices `sum_k |kets[n, k]><bras[n, k]|`; one set of `bras` may serve all `n`."""
    return _joined(jnp.einsum("nkx,nky->nyx" if bras.ndim == 3 else "nkx,ky->nyx", kets, bras))


def projector_sum(kets: Array) -> Array:
    """`outer_sum(kets, kets)`, whose gradient takes one product instead of two."""
    return _joined(_gram(kets))


def _joined(parts: Array) -> Array:
    size = parts.shape[-1] // 2
    return parts[:, :size] - times_i(parts[:, size:])


@jax.custom_jvp
def _gram(rows: Array) -> Array:
    return jnp.einsum("nkx,nky->nyx", rows, rows)


@_gram.defjvp
def _gram_slope(point: tuple[Array], change: tuple[Array]) -> tuple[Array, Array]:
    half = jnp.einsum("nkx,nky->nyx", *point, *change)
    return _gram(*point), half + half.mT
