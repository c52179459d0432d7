"""The dissipative network of CAN gates.

A layer is a grid of gates with a row for each input qubit and a column for each output qubit. A
column is a perceptron. A row is a matrix on one input qubit and all output qubits, so rows are
the cheaper way through a wide input. The first rows are fused into columns and the rest taken
row by row, with the split that costs least.
"""

from collections.abc import Sequence
from functools import cache
from itertools import count, islice, pairwise
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from ketnet.networks.base import Network
from ketnet.networks.layers import MOVE, START, Layer, PerceptronLayer, Sizes
from ketnet.quantum import planar
from ketnet.quantum.circuit import Circuit, Gate, dissipative
from ketnet.quantum.gates import expansion


class CanDQNN(Network):
    """A dissipative network whose perceptrons are made of two-qubit gates.

    A layer applies `u(theta, phi, lambda)` to each input qubit and then, for each output qubit
    and within that each input qubit, `RXX(a) RYY(b) RZZ(c)`. A `u` on each qubit of the last
    layer ends the network. `parameters` holds the angles in that order, in radians.

    Args:
        widths: The number of qubits in each layer, from the input to the output.
        seed: The seed of the starting parameters.
        start: `"thesis"` draws all angles uniformly from 0 to 2 pi.
    """

    kind = "can"

    def parameter_count(self) -> int:
        return 3 * self.widths[-1] + 3 * sum(n * (1 + m) for n, m in pairwise(self.widths))

    def stages(self) -> Sequence[Circuit]:
        return _stages(self.widths)

    def layers(self) -> Sequence[Layer]:
        halves = self.parameters.reshape(-1, 3) / 2
        # A last row of zeros stands in for the u gates that most CAN gates do not have.
        halves = jnp.pad(halves, [(0, 1), (0, 0)])
        a, b, c = jnp.unstack(jnp.stack([jnp.cos(halves), jnp.sin(halves)], axis=-1), axis=1)
        products = (a[:, :, None, None] * b[:, None, :, None] * c[:, None, None, :]).reshape(-1, 8)
        before, can, after = products[_positions(self.widths)] @ _TERMS
        gates = before.reshape(-1, 8, 8) @ can.reshape(-1, 8, 8) @ after.reshape(-1, 8, 8)
        shapes = list(pairwise(self.widths))
        grids = jnp.split(gates, np.cumsum([n * m for n, m in shapes])[:-1])
        return [
            _Grid(gates=grid.reshape(m, n, *[2] * 6), sizes=sizes)
            for grid, (n, m), sizes in zip(grids, shapes, self.sizes(), strict=True)
        ]

    def identity(self) -> Self:
        carried = self.carried_qubits()
        parameters = np.zeros(self.parameter_count())
        for stage in self.stages():
            swaps = [(stage.inputs[i], stage.outputs[i]) for i in range(carried)]
            for gate in stage.gates:
                parameters[list(gate.parameters)] = np.pi / 2 if gate.qubits in swaps else 0
        return self.with_parameters(parameters)


@cache
def _stages(widths: tuple[int, ...]) -> tuple[Circuit, ...]:
    positions = count()

    def gate(name: str, *qubits: int) -> Gate:
        return Gate(name, qubits, tuple(islice(positions, 3)))

    stages = []
    for depth, (n, m) in enumerate(pairwise(widths), start=2):
        gates = [gate("u", i) for i in range(n)]
        gates += [gate("can", i, n + j) for j in range(m) for i in range(n)]
        gates += [gate("u", n + j) for j in range(m) if depth == len(widths)]
        stages.append(dissipative(n, m, gates))
    return tuple(stages)


def _positions(widths: tuple[int, ...]) -> np.ndarray:
    """For each CAN gate, which angle triples are the `u` before it, its own, and the `u` after."""
    rows = []
    for stage in _stages(widths):
        singles = {g.qubits[0]: g.parameters[0] // 3 for g in stage.gates if g.name == "u"}
        for gate in (gate for gate in stage.gates if gate.name == "can"):
            source, sink = gate.qubits
            before = singles[source] if sink == stage.outputs[0] else -1
            after = singles.get(sink, -1) if source == stage.inputs[-1] else -1
            rows.append((before, gate.parameters[0] // 3, after))
    return np.array(rows).T


_U = expansion("u").reshape(8, 2, 2)
_TERMS = planar.operator(
    planar.from_matrices(
        np.array(
            [np.kron(_U, np.eye(2)), expansion("can").reshape(8, 4, 4), np.kron(np.eye(2), _U)]
        )
    )
).reshape(3, 8, 64)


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


class _Columns(PerceptronLayer):
    """A grid taken column by column.

    `gates` has the axes (output qubit, input qubit), then (real or imaginary, input, output)
    before the gate and the same after it.
    """

    leaves = ("gates",)
    gates: Array

    def perceptrons(self) -> Array:
        m, n = self.gates.shape[:2]
        chains = self.gates.transpose(0, 1, 4, 2, 3, 6, 7, 5).reshape(m, n, 4, 2, 2, 4)
        return (
            _fuse(chains, start=2)
            .reshape(m, 2 << n, 1 << n, 4)
            .swapaxes(2, 3)
            .reshape(m, 2 << n, -1)
        )


class _Grid(Layer):
    """A layer of CAN gates, with `gates` as in `_Columns`."""

    leaves = ("gates",)
    gates: Array

    def _head(self, split: int, gates: Array | None = None) -> _Columns:
        return _Columns(gates=gates, sizes=Sizes(1 << split, self.sizes.outputs, 1 << split))

    def _parts(self, split: int) -> tuple[_Columns, Sequence[Array]]:
        """The first rows as perceptrons, and the others as `(input, 2 outputs)` twice over."""
        m, n = self.gates.shape[:2]
        head = self._head(split, self.gates[:, :split])
        if split == n:
            return head, ()
        chains = self.gates[:, split:].transpose(1, 0, 3, 2, 4, 7, 6, 5)
        rows = _fuse(chains.reshape(n - split, m, 4, 2, 2, 4)).swapaxes(3, 4)
        return head, jnp.unstack(rows.reshape(n - split, 2, 2 << m, 2, 2 << m))

    def _push_plan(self, kets: int) -> tuple[float, int]:
        inputs, outputs, _ = self.sizes
        width = inputs.bit_length() - 1
        row = self._row_cost() + kets * inputs * outputs * (2 * outputs + MOVE)
        return min(
            (self._head(k).push_many_cost(kets * (inputs >> k)) + (width - k) * row, k)
            for k in range(1, width + 1)
        )

    def _pull_plan(self, kets: int) -> tuple[float, int]:
        inputs, outputs, _ = self.sizes
        width = inputs.bit_length() - 1

        def cost(split: int) -> float:
            branches = kets * (inputs >> split) ** 2
            rows = (branches - kets) * outputs * (2 * outputs + 2 * MOVE)
            shuffle = kets * inputs**2 * MOVE * (split < width)
            head = self._head(split).pull_cost(branches)
            return head + (width - split) * self._row_cost() + rows + shuffle

        return min((cost(k), k) for k in range(1, width + 1))

    def _row_cost(self) -> float:
        return 16 * MOVE * self.sizes.outputs**2 + 4 * START

    def push_cost(self, count: int) -> float:
        return self._push_plan(count)[0]

    def pull_cost(self, count: int) -> float:
        return self._pull_plan(count)[0]

    def push(self, kets: Array) -> Array:
        total, size = len(kets), 2 * self.sizes.outputs
        head, rows = self._parts(self._push_plan(total)[1])
        kets = kets.reshape(total, 2 * head.sizes.inputs, -1).swapaxes(1, 2)
        kets = head.push_many(kets.reshape(-1, 2 * head.sizes.inputs))
        for row in rows:
            kets = jnp.einsum("nisx,ixey->nsey", kets.reshape(total, 2, -1, size), row)
        return kets.reshape(total, -1, size)

    def pull(self, kets: Array) -> Array:
        total, size = len(kets), 2 * self.sizes.outputs
        head, rows = self._parts(self._pull_plan(total)[1])
        kets = kets.reshape(total, 1, 1, size)
        for row in reversed(rows):
            branches = 2 * kets.shape[1]
            kets = jnp.einsum("nhsy,ixey->nihsex", kets, row).reshape(total, branches, -1, size)
        branches = kets.shape[1]
        kets = head.pull(kets.reshape(-1, size)).reshape(total, branches, -1)
        return kets.swapaxes(1, 2).reshape(total, self.sizes.discarded, -1)
