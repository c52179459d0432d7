"""The dissipative network of CAN gates."""

from collections.abc import Sequence
from functools import cache
from itertools import count, islice, pairwise

import jax.numpy as jnp
import numpy as np
from jax import Array

from ketnet.networks.base import Network
from ketnet.networks.columns import ColumnLayer
from ketnet.networks.grid import GridLayer
from ketnet.networks.layers import Layer
from ketnet.quantum import planar
from ketnet.quantum.circuit import Circuit, Gate, dissipative
from ketnet.quantum.gates import expansion

# The fewest qubits in a layer and its input at which a `ColumnLayer` is considered.
_WIDE = 7


class CanDQNN(Network):
    """A dissipative network whose perceptrons are made of two-qubit gates.

    A layer applies `u(theta, phi, lambda)` to each input qubit and then, for each output qubit
    and within that each input qubit, `RXX(a) RYY(b) RZZ(c)`. A `u` on each qubit of the last
    layer ends the network. `parameters` holds the angles in that order, in radians.

    Args:
        widths: The number of qubits in each layer, from the input to the output.
        seed: The seed of the starting parameters.
        start: `"thesis"` draws all angles uniformly from 0 to 2 pi. `"auto"` does too, but with
            two or more hidden layers it starts those that can close to passing their input on.
    """

    kind = "can"
    starts = ("auto", "thesis")

    def parameter_count(self) -> int:
        return 3 * self.widths[-1] + 3 * sum(n * (1 + m) for n, m in pairwise(self.widths))

    def memory(self, count: int = 1, *, mixed: bool = False, outputs: bool = False) -> int:
        fused = sum(256 * max(pair) * 4 ** min(pair) for pair in pairwise(self.widths))
        return fused + super().memory(count, mixed=mixed, outputs=outputs)

    def stages(self) -> Sequence[Circuit]:
        return _stages(self.widths)

    def layers(self) -> Sequence[Layer]:
        halves = self.parameters.reshape(-1, 3) / 2
        # A last row of zeros stands in for the u gates that most CAN gates do not have.
        halves = jnp.pad(halves, [(0, 1), (0, 0)])
        a, b, c = jnp.unstack(jnp.stack([jnp.cos(halves), jnp.sin(halves)], axis=-1), axis=1)
        products = (a[:, :, None, None] * b[:, None, :, None] * c[:, None, None, :]).reshape(-1, 8)
        shapes, stages = list(pairwise(self.widths)), self.stages()
        # A first layer of many inputs seldom needs its grid, and built apart that costs nothing.
        apart = self.widths[0] >= 5
        parts = [stages[:1], stages[1:]] if apart and len(stages) > 1 else [stages]
        grids = [grid for part in parts for grid in _grids(part, products)]
        layers = [
            GridLayer(gates=grid.reshape(m, n, *[2] * 6), sizes=sizes)
            for grid, (n, m), sizes in zip(grids, shapes, self.sizes(), strict=True)
        ]
        return self._with_columns(layers, products) if max(map(sum, shapes)) >= _WIDE else layers

    def _with_columns(self, layers: Sequence[GridLayer], products: Array) -> Sequence[Layer]:
        """`layers`, the wide ones also with their single gates."""
        terms = np.array([_ENTRIES[gate.name] for stage in self.stages() for gate in stage.gates])
        entries = planar.to_kets((products[:-1, :, None] * terms).sum(axis=1))
        shapes, result = list(pairwise(self.widths)), list(layers)
        *parts, closing = jnp.split(entries, np.cumsum([n * (1 + m) for n, m in shapes]))
        for at, (n, m) in enumerate(shapes):
            if n + m >= _WIDE:
                own = closing if at == len(shapes) - 1 else None
                columns = parts[at].reshape(1 + m, n, 4)
                result[at] = ColumnLayer(**vars(layers[at]), entries=columns, closing=own)
        return result

    def draw(self, random: np.random.Generator) -> np.ndarray:
        drawn = super().draw(random)
        return self._opened(drawn, noise=(drawn - np.pi) / 6)

    def passing(self) -> np.ndarray:
        parameters = np.zeros(self.parameter_count())
        for stage in self.stages():
            swaps = set(zip(stage.inputs, stage.outputs, strict=False))
            for gate in stage.gates:
                parameters[list(gate.parameters)] = np.pi / 2 if gate.qubits in swaps else 0
        return parameters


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


def _grids(stages: Sequence[Circuit], products: Array) -> Sequence[Array]:
    """Each stage's CAN gates as operators, with the u gates next to them multiplied in."""
    positions = _positions(stages).ravel()
    # For a few gates, a product with zeros and ones is quicker than indexing.
    few = len(products) <= 32
    chosen = np.eye(len(products))[positions] @ products if few else products[positions]
    before, can, after = (
        (part @ terms).reshape(-1, 8, 8)
        for part, terms in zip(jnp.split(chosen, 3), _TERMS, strict=True)
    )
    counts = [len(stage.inputs) * len(stage.outputs) for stage in stages]
    return jnp.split(before @ can @ after, np.cumsum(counts)[:-1])


def _positions(stages: Sequence[Circuit]) -> np.ndarray:
    """For each CAN gate, which angle triples are the `u` before it, its own, and the `u` after."""
    rows = []
    for stage in stages:
        singles = {g.qubits[0]: g.parameters[0] // 3 for g in stage.gates if g.name == "u"}
        for gate in (gate for gate in stage.gates if gate.name == "can"):
            source, sink = gate.qubits
            before = singles[source] if sink == stage.outputs[0] else -1
            after = singles.get(sink, -1) if source == stage.inputs[-1] else -1
            rows.append((before, gate.parameters[0] // 3, after))
    return np.array(rows).T


_U, _CAN = expansion("u").reshape(8, 2, 2), expansion("can").reshape(8, 4, 4)
_ENTRIES = {
    "u": planar.from_kets(_U.mT.reshape(8, 4)),
    "can": planar.from_kets(_CAN[:, [0, 3, 1, 2], [0, 0, 1, 1]]),
}
_TERMS = planar.operator(
    planar.from_matrices(np.array([np.kron(_U, np.eye(2)), _CAN, np.kron(np.eye(2), _U)]))
).reshape(3, 8, 64)
