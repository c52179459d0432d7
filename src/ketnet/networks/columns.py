"""A wide layer of CAN gates, taken perceptron by perceptron and a few gates at a time.

A CAN gate keeps the parity of its qubits, so half of any product of them is zero and is left out.
A target is met halfway through the perceptrons. From there on each one takes a qubit from the
state instead of adding one, so the state never holds more than half of the output qubits.
"""

from itertools import chain
from math import inf

import jax.numpy as jnp
import numpy as np
from jax import Array

from ketnet.networks.grid import GridLayer
from ketnet.networks.layers import MOVE, START
from ketnet.networks.register import Chain, Legs, Register, tables
from ketnet.quantum import planar

# The order of the amplitudes is part of the program, so a larger state would slow compiling.
_MOST_AMPLITUDES = 2**18
# A chain does little to each amplitude, so it takes twice as long on more than the cache holds.
_CACHED_AMPLITUDES = 2**15


class ColumnLayer(GridLayer):
    """A `GridLayer` that also has its gates one by one, each as the four entries of a `Chain`.

    Attributes:
        entries: The u gates on the inputs and then each perceptron, `(1 + outputs, inputs, 4)`.
        closing: The u gates on the outputs, `(outputs, 4)`, or None before the last layer.
    """

    leaves = ("gates", "entries", "closing")
    entries: Array
    closing: Array | None

    def push(self, kets: Array) -> Array:
        if super().push_cost(len(kets)) <= self._push_cost(len(kets)):
            return super().push(kets)
        n, m = self._widths()
        register = Register.of(kets, _inputs(n, 0))
        register = register.through(chain(*self._columns(), self._closing()))
        return register.kets(_inputs(n, m + 1), self._ends())

    def project(self, kets: Array, targets: Array) -> Array:
        (count, each), (n, m) = kets.shape[:2], self._widths()
        if super().project_cost(count, each) <= self._project_cost(count, each):
            return super().project(kets, targets)
        half, columns = m // 2, self._columns()
        inputs, early, late = _inputs(n, half + 1), _outputs(m, n)[:half], _outputs(m, n)[half:]
        register = Register.of(kets.reshape(count * each, -1), _inputs(n, 0))
        pushed = register.through(chain(*columns[: half + 1])).kets([], [*early, *inputs])
        register = Register.of(targets * np.repeat([1, -1], 1 << m), self._ends())
        bras = planar.operator(register.through(self._closing()).kets(early, late))
        met = jnp.einsum("nxy,nkxi->nkyi", bras, pushed.reshape(count, each, 2 << half, -1))
        register = Register.of(met.reshape(count * each, -1), [*late, *inputs])
        register = register.through(chain(*map(reversed, columns[half + 1 :])))
        return register.rows.T.reshape(count, each, -1)

    def push_cost(self, count: int) -> float:
        return min(super().push_cost(count), self._push_cost(count))

    def project_cost(self, count: int, kets: int) -> float:
        return min(super().project_cost(count, kets), self._project_cost(count, kets))

    def _push_cost(self, count: int) -> float:
        inputs, outputs, _ = self.sizes
        return self._cost(count, 2 * outputs, outputs, closed=count * inputs * outputs)

    def _project_cost(self, count: int, kets: int) -> float:
        m = self._widths()[1]
        late = 1 << (m - m // 2)
        met = late + (1 << m // 2)
        meeting = count * kets * self.sizes.inputs * self.sizes.outputs
        return meeting + self._cost(count * kets, 2 * met - 2, late, closed=count << m)

    def _cost(self, count: int, passed: int, most: int, closed: int) -> float:
        """For `count` kets that grow to `most` times their size, and `passed` times in all the
        columns together. The closing gates act on `closed` amplitudes."""
        (n, m), inputs = self._widths(), self.sizes.inputs
        if inputs * most > _MOST_AMPLITUDES:
            return inf
        closing = 0 if self.closing is None else m
        work = count * inputs * (passed * 5 * n + most * MOVE) + closed * 9 * closing
        chains = (m + 1) * len(_runs(n)) + len(_runs(closing))
        return work * (1 + (count * inputs * most > _CACHED_AMPLITUDES)) + 8 * START * chains

    def _widths(self) -> tuple[int, int]:
        return self.entries.shape[1], len(self.entries) - 1

    def _ends(self) -> Legs:
        n, m = self._widths()
        return _outputs(m, n if self.closing is None else n + 1)

    def _columns(self) -> list[list[Chain]]:
        n, m = self._widths()
        columns: list[list[Chain]] = [[] for _ in range(m + 1)]
        for run in _runs(n):
            for at, table in enumerate(tables(self.entries[:, run])):
                bond = [_outputs(m, row)[at - 1] for row in (run.start, run.stop) if at and row]
                columns[at].append(Chain(table, _inputs(n, at)[run], _inputs(n, at + 1)[run], bond))
        return columns

    def _closing(self) -> list[Chain]:
        if self.closing is None:
            return []
        n, m = self._widths()
        return [
            Chain(tables(self.closing[None, run])[0], _outputs(m, n)[run], self._ends()[run])
            for run in _runs(m)
        ]


def _inputs(count: int, columns: int) -> Legs:
    """The input qubits after so many `columns`, of which the u gates are the first."""
    return [("input", qubit, columns) for qubit in range(count)]


def _outputs(count: int, rows: int) -> Legs:
    """The output qubits after so many `rows`, of which the u gates are the last."""
    return [("output", qubit, rows) for qubit in range(count)]


def _runs(count: int) -> list[slice]:
    """`count` gates in chains of about three. A first chain is cheaper, so it may have four."""
    parts = np.array_split(np.arange(count), max(1, (count + 1) // 3))
    return [slice(int(part[0]), int(part[-1]) + 1) for part in parts if len(part)]
