"""A layer with a two-qubit gate from every input qubit to every output qubit.

The gates form a grid, with a row for each input qubit and a column for each output qubit. A column
is a perceptron. A row is a matrix on one input qubit and all output qubits, so rows are the
cheaper way through a wide input. The first rows, the *head*, are taken column by column and the
others row by row, with the split that costs least.
"""

from collections.abc import Callable, Sequence
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from ketnet.networks.layers import MOVE, START, Layer, PerceptronLayer, Sizes
from ketnet.quantum import planar
from ketnet.quantum.shuffle import shuffle


def _fuse(gates: Array, start: int | None = None) -> Array:
    """Fuse chains of gates that share one qubit, the bond.

    `gates` has the axes (chain, gate, bond and qubit before, qubit and bond after), where a bond
    has size 4 since it carries the real-or-imaginary axis along. The result has no gate axis. If
    `start` is given, only that many entries of the first bond are kept.
    """
    if gates.shape[1] == 1:
        return gates[:, 0, :start]
    half = gates.shape[1] // 2
    first, second = _fuse(gates[:, :half], start), _fuse(gates[:, half:])
    fused = jnp.einsum("caikb,cbjld->caijkld", first, second)
    size = first.shape[2] * second.shape[2]
    return fused.reshape(len(gates), -1, size, size, 4)


class _Head(PerceptronLayer):
    leaves = ("gates",)
    gates: Array

    def perceptrons(self) -> Array:
        m, n = self.gates.shape[:2]
        chains = self.gates.transpose(0, 1, 4, 2, 3, 6, 7, 5).reshape(m, n, 4, 2, 2, 4)
        fused = _fuse(chains, start=2).reshape(m, 2 << n, 1 << n, 4)
        return fused.swapaxes(2, 3).reshape(m, 2 << n, -1)


class GridLayer(Layer):
    """The layer of `gates`, which are `planar` operators.

    Their axes are (output qubit, input qubit), then (real or imaginary, input, output) before the
    gate and the same after it.
    """

    leaves: ClassVar[tuple[str, ...]] = ("gates",)
    gates: Array

    def push(self, kets: Array) -> Array:
        count, split = len(kets), self._push_plan(len(kets))[1]
        kets = self._push_head(kets, split)
        for row in self._rows(split):
            kets = jnp.einsum("nisx,ixey->nsey", kets.reshape(count, 2, -1, kets.shape[-1]), row)
        return kets.reshape(count, -1, kets.shape[-1])

    def pull(self, kets: Array) -> Array:
        count, split = len(kets), self._pull_plan(len(kets))[1]
        kets = self._pull_rows(kets, split)
        pulled = self._head(split).pull(kets.reshape(-1, kets.shape[-1]))
        pulled = pulled.reshape(count, kets.shape[1], -1).swapaxes(1, 2)
        return pulled.reshape(count, self.sizes.discarded, -1)

    def project(self, kets: Array, targets: Array) -> Array:
        count, each = kets.shape[:2]
        split = self._project_plan(count, each)[1]
        pushed = self._push_head(kets.reshape(count * each, -1), split).swapaxes(1, 2)
        pushed = pushed.reshape(count, -1, *pushed.shape[2:])
        return planar.inner(pushed, self._pull_rows(targets, split).swapaxes(1, 2))

    def project_after(self, before: Layer, kets: Array, targets: Array) -> Array | None:
        """Meet inside a wide hidden layer, so that its whole state is never formed.

        The kets go forward through its first qubits, in both layers, and the targets backward
        through the others in this layer. The perceptrons of those others, the *tail*, act on the
        targets or on the result of the meeting, whichever makes the smaller arrays.
        """
        (inputs, hidden, _), outputs = before.sizes, self.sizes.outputs
        wide = hidden >= max(64, inputs**2, max(4, inputs) * outputs)
        if not (wide and isinstance(before, GridLayer)):
            return None
        split = len(before.gates) // 2 + 1
        first, tail = (
            GridLayer(gates=gates, sizes=Sizes(inputs, 1 << len(gates), inputs))
            for gates in jnp.split(before.gates, [split])
        )
        head = GridLayer(**vars(self._head(split)))  # which may split again
        pushed = head.push_many(first.push_many(kets).reshape(-1, 2 << split))
        meet = _tail_last if hidden <= inputs * outputs else _tail_first
        pushed = pushed.reshape(len(kets), inputs, -1, 2 * outputs)
        return meet(pushed, self._pull_rows(targets, split), tail)

    def _head(self, split: int, *, gates: bool = True) -> _Head:
        sizes = Sizes(1 << split, self.sizes.outputs, 1 << split)
        return _Head(gates=self.gates[:, :split] if gates else None, sizes=sizes)

    def _rows(self, split: int) -> Sequence[Array]:
        """The rows after the head, each with the axes `(input, 2 outputs)` before and after."""
        m, n = self.gates.shape[:2]
        if split == n:
            return ()
        chains = self.gates[:, split:].transpose(1, 0, 3, 2, 4, 7, 6, 5)
        rows = _fuse(chains.reshape(n - split, m, 4, 2, 2, 4)).swapaxes(3, 4)
        return jnp.unstack(rows.reshape(n - split, 2, 2 << m, 2, 2 << m))

    def _push_head(self, kets: Array, split: int) -> Array:
        """The axes are (ket, inputs of the other rows, discarded by the head, 2 outputs)."""
        parts = kets.reshape(len(kets), 2 << split, -1).swapaxes(1, 2)
        pushed = self._head(split).push_many(parts.reshape(-1, 2 << split))
        return pushed.reshape(*parts.shape[:2], *pushed.shape[1:])

    def _pull_rows(self, kets: Array, split: int) -> Array:
        """The axes are (ket, inputs of the rows, discarded by the rows, 2 outputs)."""
        kets = kets[:, None, None]
        for row in reversed(self._rows(split)):
            count, branches, _, size = kets.shape
            kets = jnp.einsum("nhsy,ixey->nihsex", kets, row).reshape(count, 2 * branches, -1, size)
        return kets

    def push_cost(self, count: int) -> float:
        return self._push_plan(count)[0]

    def pull_cost(self, count: int) -> float:
        return self._pull_plan(count)[0]

    def project_cost(self, count: int, kets: int) -> float:
        return self._project_plan(count, kets)[0]

    def _cheapest(self, cost: Callable[[_Head, int], float]) -> tuple[float, int]:
        """The least `cost(head, dimension of the other inputs)`, and its split."""
        inputs, outputs, _ = self.sizes
        width, row = inputs.bit_length() - 1, 16 * MOVE * outputs**2 + 4 * START
        return min(
            (cost(self._head(split, gates=False), inputs >> split) + (width - split) * row, split)
            for split in range(1, width + 1)
        )

    def _push_plan(self, count: int) -> tuple[float, int]:
        inputs, outputs, _ = self.sizes
        row = count * inputs * outputs * (2 * outputs + MOVE)
        return self._cheapest(
            lambda head, rest: head.push_many_cost(count * rest) + (rest.bit_length() - 1) * row
        )

    def _pull_plan(self, count: int) -> tuple[float, int]:
        shuffle = count * self.sizes.inputs**2 * MOVE
        return self._cheapest(
            lambda head, rest: (
                head.pull_cost(count * rest**2)
                + self._rows_cost(count, rest)
                + shuffle * (rest > 1)
            )
        )

    def _project_plan(self, count: int, kets: int) -> tuple[float, int]:
        amplitudes = count * kets * self.sizes.inputs * self.sizes.outputs
        return self._cheapest(
            lambda head, rest: (
                head.push_many_cost(count * kets * rest)
                + self._rows_cost(count, rest)
                + amplitudes * (rest + MOVE)
            )
        )

    def _rows_cost(self, count: int, rest: int) -> float:
        return count * (rest**2 - 1) * self.sizes.outputs * 2 * (self.sizes.outputs + MOVE)


def _tail_first(pushed: Array, pulled: Array, tail: Layer) -> Array:
    """The amplitudes from `pushed`, with the axes (ket, inputs of the tail, discarded, 2 outputs),
    and `pulled`, with the axes (ket, outputs of the tail, discarded, 2 outputs)."""
    count, (inputs, rest, _), outputs = len(pushed), tail.sizes, pushed.shape[-1] // 2
    pulled = pulled.reshape(count, rest, rest, 2, outputs).transpose(0, 2, 4, 3, 1)
    pulled = Layer.pull(tail, pulled.reshape(-1, 2 * rest))
    pulled = pulled.reshape(count, rest, outputs, inputs, 2, inputs).transpose(0, 1, 3, 5, 4, 2)
    pulled = pulled.reshape(count, -1, inputs, 2 * outputs)
    return planar.inner(*sorted([pulled, pushed.swapaxes(1, 2)], key=lambda x: -x.size))


def _tail_last(pushed: Array, pulled: Array, tail: Layer) -> Array:
    """The same amplitudes as `_tail_first` gives, in another order."""
    count, (inputs, rest, _), size = len(pushed), tail.sizes, pushed.shape[-1]
    bras = planar.operator(pulled.swapaxes(1, 2)).reshape(count, -1, size)
    met = jnp.einsum("nkx,nrx->nkr", pushed.reshape(count, -1, size), bras).reshape(-1, 2 * rest)
    met = shuffle(met, np.arange(len(met)).reshape(count, inputs, -1).swapaxes(1, 2))
    kraus = tail.columns().reshape(inputs, inputs, 2, rest).transpose(0, 3, 2, 1)
    operator = planar.operator(kraus.reshape(inputs, rest, -1))
    return jnp.tensordot(met.reshape(count, -1, inputs, 2 * rest), operator)
