"""Carrying out a planned contraction in JAX. Long sweeps become loops, which compile quickly."""

from collections import defaultdict
from itertools import groupby
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ketnet.devices.contraction import Recipe, Step

#: A loop is worth its slower steps from this length on.
_LOOPED = 48


def cut(matrices: Any, cuts: tuple[bool, ...]) -> Any:
    """Give each wire of a block its own leg, and close those that end."""
    tensor = matrices.reshape(*matrices.shape[:-2], 4, 4, 4, 4)
    return tensor[(..., *(0 if ends else slice(None) for ends in cuts))]


def contract(recipe: Recipe, blocks: Any, known: list[Array]) -> Array:
    """Contract the network's `blocks`, `(n, 16, 16)`, with the tensors from the host."""
    count = len(recipe.cuts)
    tensors = dict(enumerate(known, count))
    whole = [not any(cuts) for cuts in recipe.cuts] + [x == "constant" for x in recipe.sources]

    def take(index: int) -> Array:
        return cut(blocks[index], recipe.cuts[index]) if index < count else tensors[index]

    def sweeps(numbered: tuple[int, Step]) -> bool:
        """Whether a step carries the latest result through one more tensor, and keeps its shape."""
        at, (first, second, equation) = numbered
        same = equation.index(",") == len(equation.partition("->")[2])
        return same and second < len(whole) <= first == at - 1 and whole[second]

    for sweep, group in groupby(enumerate(recipe.steps, len(whole)), sweeps):
        run = dict(group)
        if sweep and len(run) >= _LOOPED:
            tensors[max(run)] = _loop(tensors[min(run) - 1], [*run.values()], blocks, tensors)
        else:
            for at, (first, second, equation) in run.items():
                tensors[at] = jnp.einsum(equation, take(first), take(second))
    return tensors[max(tensors)]


def _loop(state: Array, steps: list[Step], blocks: Array, constants: dict[int, Array]) -> Array:
    """The steps as a scan, with one branch for each kind of step."""
    kinds: dict[tuple[str, bool], list[int]] = defaultdict(list)
    program = []
    for _, second, equation in steps:
        constant = second in constants
        members = kinds[equation, constant]
        program.append(
            ([*kinds].index((equation, constant)), len(members), second * (not constant))
        )
        members.append(second)

    def branch(equation: str, constant: bool) -> Any:
        if not constant:
            return lambda state, row, block: jnp.einsum(equation, state, block)
        stack = jnp.stack([constants[index] for index in kinds[equation, constant]])
        return lambda state, row, block: jnp.einsum(equation, state, stack[row])

    branches = [branch(*kind) for kind in kinds]

    @jax.checkpoint  # or every step would keep the operands of every branch
    def step(state: Array, given: tuple[Array, Array, Array]) -> tuple[Array, None]:
        return lax.switch(given[0], branches, state, *given[1:]), None

    kind, row, block = np.transpose(program)
    return lax.scan(step, state, (kind, row, blocks[block].reshape(-1, 4, 4, 4, 4)))[0]
