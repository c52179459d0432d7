"""Carrying states through layers, one layer at a time and as kets for as long as that is cheaper.

All arrays here are in the real form of `quantum.planar`: a batch is kets `(n, 2d)` or density
matrices `(n, d, 2d)`.
"""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ketnet.limits import WORKING_BYTES
from ketnet.networks.layers import MOVE, START, Layer, Sizes
from ketnet.quantum import planar

_BYTES = 16 * 6  # for an amplitude: its copies in the forward and the backward pass
_CACHED_BYTES = 2**23


class _State(NamedTuple):
    """A batch as the columns of its density matrices, or as kets whose projectors sum to them."""

    rows: Array
    summands: bool

    def matrices(self) -> Array:
        return planar.projector_sum(self.rows) if self.summands else self.rows

    def compact(self) -> "_State":
        """In the form with fewer rows."""
        crowded = self.rows.shape[1] > self.rows.shape[2] // 2
        return _State(self.matrices(), False) if crowded else self


def outputs(layers: Sequence[Layer], states: Array) -> Array:
    """The density matrices that `layers` make of a batch."""
    footprint = pair_bytes([layer.sizes for layer in layers], states.ndim == 3, pulled=False)
    return _in_pieces(lambda x: _forward(layers, x).matrices(), footprint, layers, states)


def overlaps(layers: Sequence[Layer], states: Array, kets: Array) -> Array:
    """`<ket| output |ket>` for each state of a batch and its target ket."""
    footprint = pair_bytes([layer.sizes for layer in layers], states.ndim == 3, pulled=True)
    return _in_pieces(lambda x, y: _overlaps(layers, x, y), footprint, layers, states, kets)


def pair_bytes(sizes: Sequence[Sizes], mixed: bool, pulled: bool) -> int:
    """About how much memory one state needs in flight. A `pulled` target meets it a layer early."""
    rows = sizes[0].inputs if mixed else 1
    largest = kept = 0
    for layer in sizes[:-1] if pulled else sizes:
        largest = max(largest, rows * layer.discarded * layer.outputs)
        rows = min(rows * layer.discarded, layer.outputs)
        kept += rows * layer.outputs
    inputs, size, discarded = sizes[-1]
    last = discarded * min(inputs, rows * size) + rows * inputs if pulled else size**2
    return _BYTES * (largest + last) + 32 * kept


def shared_bytes(sizes: Sequence[Sizes], mixed: bool) -> int:
    """About how much memory the layers' own matrices need, whatever the number of states."""
    dense = sizes[:-1] if mixed else sizes[1:-1]
    return _BYTES * max((a * b * c for a, b, c in dense), default=0)


def _in_pieces(
    function: Callable[..., Array], footprint: int, layers: Sequence[Layer], *batches: Array
) -> Array:
    """Apply `function` to pieces of a batch that fit the cache if they can, and else the budget."""
    count = len(batches[0])
    # Every piece builds the layers' matrices anew, which takes many states to make up for.
    widest = max(layer.sizes.inputs for layer in layers)
    worthwhile = min(16 * widest, max(32, 4 * _CACHED_BYTES // footprint))
    most = max(1, min(WORKING_BYTES // footprint, max(_CACHED_BYTES // footprint, worthwhile)))
    if count <= min(4 * most, max(1, WORKING_BYTES // footprint)):
        return function(*batches)
    pieces = -(-count // most)
    size = -(-count // pieces)

    def cut(batch: Array) -> Array:
        padding = [(0, pieces * size - count)] + [(0, 0)] * (batch.ndim - 1)
        return jnp.pad(batch, padding).reshape(pieces, size, *batch.shape[1:])

    results = lax.map(jax.checkpoint(lambda piece: function(*piece)), list(map(cut, batches)))
    return results.reshape(-1, *results.shape[2:])[:count]


def _forward(layers: Sequence[Layer], states: Array) -> _State:
    state = _State(states[:, None], True) if states.ndim == 2 else _State(states, False)
    for _, alike in groupby(layers, key=jax.tree.structure):
        run = list(alike)
        state = state.compact()
        while run and state.summands and (state.rows.shape[1] == 1 or len(run) <= 2):
            state = _push(run.pop(0), state.rows)
            state = state.compact() if run else state
        if len(run) > 2:  # one compiled layer serves them all
            stack = jax.tree.map(lambda *leaves: jnp.stack(leaves), *run)
            rows = lax.scan(lambda x, layer: (_mix(layer, x), None), state.matrices(), stack)[0]
            state = _State(rows, False)
        else:
            for layer in run:
                state = _State(_mix(layer, state.rows), False)
    return state


def _push(layer: Layer, kets: Array) -> _State:
    pushed = layer.push_many(kets.reshape(-1, kets.shape[-1]))
    return _State(pushed.reshape(len(kets), -1, pushed.shape[-1]), True)


def _mix(layer: Layer, matrices: Array) -> Array:
    """`sum_e K_e rho K_e^dagger`, as the sum of `|K_e rho_j><K_e j|` over the columns `j`."""

    def apply(layer: Layer, matrices: Array) -> Array:
        columns = layer.columns()
        pushed = jnp.tensordot(matrices, planar.operator(columns, axis=0), axes=1)
        bras = columns.reshape(-1, columns.shape[-1])
        return planar.outer_sum(pushed.reshape(len(matrices), *bras.shape), bras)

    inputs, size, discarded = layer.sizes
    large = 16 * len(matrices) * inputs * size * discarded > _CACHED_BYTES
    function: Any = jax.checkpoint(apply) if large else apply
    return function(layer, matrices)


def _overlaps(layers: Sequence[Layer], states: Array, kets: Array) -> Array:
    if len(layers) == 2 and states.ndim == 2:
        amplitudes = layers[1].project_after(layers[0], states, kets)
        if amplitudes is not None:
            return (amplitudes**2).sum(axis=(1, 2))
    last, state = layers[-1], _forward(layers[:-1], states).compact()
    count, rows = state.rows.shape[:2]
    inputs, _, discarded = last.sizes
    pulling = last.pull_cost(count) + count * rows * discarded * (inputs + MOVE) + START
    if state.summands and last.project_cost(count, rows) <= pulling:
        return (last.project(state.rows, kets) ** 2).sum(axis=(1, 2))
    pulled = last.pull(kets)
    products = planar.inner(pulled, state.rows)
    return (products * (products if state.summands else pulled)).sum(axis=(1, 2))
