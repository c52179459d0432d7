"""Reordering the rows of an array by a fixed permutation.

JAX's gradient of indexing is a scatter, which is many times slower than indexing. That of a
permutation is just the inverse permutation, so this is a primitive that knows it.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ketnet.quantum.calls import apart


def shuffle(array: Array, rows: np.ndarray) -> Array:
    """`array[rows.ravel()]`, where `rows` names each row once."""
    # A primitive's parameters must be hashable.
    return _SHUFFLE.bind(array, order=rows.astype(np.int32).tobytes())


def _take(array: Array, order: bytes) -> Array:
    rows = np.frombuffer(order, np.int32)[:, None]
    axes = lax.GatherDimensionNumbers(tuple(range(1, array.ndim)), (0,), (0,))
    return lax.gather(array, rows, axes, (1, *array.shape[1:]), mode="promise_in_bounds")


def _take_apart(array: Array, order: bytes) -> Array:
    """Merged with a reshape, XLA's CPU code divides to find each entry, at 15 times the cost."""
    return apart(jax.jit(lambda x: _take(x, order))(array))


def _undo(cotangent: Array, _: Any, order: bytes) -> list[Array]:
    return [shuffle(cotangent, np.argsort(np.frombuffer(order, np.int32)))]


def _stacked(arrays: list[Array], axes: list[int], order: bytes) -> tuple[Array, int]:
    return _SHUFFLE.bind(jnp.moveaxis(arrays[0], axes[0], 1), order=order), 1


_SHUFFLE = Primitive("shuffle")
_SHUFFLE.def_impl(_take)
_SHUFFLE.def_abstract_eval(lambda array, order: array)
mlir.register_lowering(_SHUFFLE, mlir.lower_fun(_take, multiple_results=False))
mlir.register_lowering(_SHUFFLE, mlir.lower_fun(_take_apart, multiple_results=False), "cpu")
ad.deflinear2(_SHUFFLE, _undo)
batching.primitive_batchers[_SHUFFLE] = _stacked
