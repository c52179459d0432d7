"""Hashes that tell whether two fits are the same."""

import hashlib
import re
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optax


def digest(*trees: object) -> str:
    """A hash of arrays and plain values. Last digits, which differ between machines, drop out."""
    total = hashlib.sha256()
    for leaf in jax.tree.leaves(trees):
        array = np.asarray(leaf)
        with np.errstate(over="ignore"):  # the sum turns -0 into 0
            total.update((array.round(6) + 0.0 if array.dtype.kind in "fc" else array).tobytes())
    return total.hexdigest()


def behaviour(function: Callable[..., Any], *arguments: Any) -> str:
    """A hash of what a function computes now.

    A user's function may read a variable that has changed since it was compiled, so being the same
    object is not enough to share a compilation.
    """
    traced = jax.make_jaxpr(lambda *x: function(*x))(*arguments)  # a new function is traced anew
    constants = jax.tree.leaves(as_numbers(traced.consts))
    text = re.sub("0x[0-9a-f]+", "", str(traced))
    return digest(text, [np.asarray(constant).tobytes() for constant in constants])


#: A pytree with its random keys as plain arrays, which NumPy can stack and save.
as_numbers = optax.tree_utils.tree_unwrap_random_key_data
