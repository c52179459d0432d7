"""Measurement circuits: state preparation, the network, and a swap test or a plain readout."""

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from ketnet.devices import synthesis
from ketnet.devices.lowering import Lowered, Synthesised, reuse, variables
from ketnet.devices.synthesis import Op, Qubits
from ketnet.devices.transpiling import Hardware, Template, template
from ketnet.errors import InputError
from ketnet.quantum.states import qubit_count

#: Classical bits, and a value for each of their outcomes, with one axis a bit.
Factor = tuple[Qubits, np.ndarray]

#: The overlap is the mean of `(-1)^(m . m')` over the two registers' bits (figure 4.3).
_SWAP_SIGNS = np.array([[1.0, 1.0], [1.0, -1.0]])


class Mixtures(NamedTuple):
    """States as mixtures of their eigenstates.

    Attributes:
        weights: Shape `(n, rank)`; for kets the rank is 1.
        ops: The gates that prepare the `n * rank` eigenstates.
    """

    weights: np.ndarray
    ops: list[Op]

    @classmethod
    def of(cls, states: np.ndarray) -> "Mixtures":
        """Decompose a checked batch of kets or density matrices."""
        weights, kets = np.ones((len(states), 1)), states
        if states.ndim == 3:
            values, vectors = np.linalg.eigh(states)
            values = np.where(values > 1e-12, values, 0)
            rank = np.count_nonzero(values, axis=1).max()
            weights, kets = values[:, -rank:], vectors.mT[:, -rank:].reshape(-1, states.shape[1])
        return cls(weights, synthesis.state(tuple(range(qubit_count(states))), kets + 0j))

    @property
    def qubits(self) -> int:
        """The width of the states."""
        return 1 + max(max(op.qubits) for op in self.ops)


class Arm(NamedTuple):
    """States, and the network that they pass through, if any."""

    states: Mixtures
    network: Lowered | None = None


@dataclass(frozen=True, eq=False)
class Experiment:
    """A template with the angles of its slots and the observable that is read.

    Attributes:
        template: The transpiled circuit.
        offsets: With `indices` and `scales`, a slot's angle is `offset + scale * variable[index]`.
        states: For `left` and `right`, the angles of their slots for each eigenstate.
        parameters: The length of the network's parameter vector.
        synthesised: The gates whose angles follow the parameters among the variables.
        factors: The observable, a product of diagonal factors.
        shape: The logical circuit, which does not depend on the qubits that were picked.
    """

    template: Template
    offsets: np.ndarray
    indices: np.ndarray
    scales: np.ndarray
    states: dict[str, np.ndarray]
    parameters: int
    synthesised: Synthesised
    factors: tuple[Factor, ...]
    shape: tuple[Any, ...]

    def angles(self, parameters: np.ndarray) -> np.ndarray:
        """The angles of all slots but the states', for parameter vectors of shape `(..., P)`."""
        return (
            self.offsets + self.scales * variables(self.synthesised, parameters)[..., self.indices]
        )

    def with_states(self, angles: np.ndarray, picks: dict[str, np.ndarray]) -> np.ndarray:
        """Add an axis over the picked eigenstates: `(..., slots)` to `(..., picks, slots)`."""
        filled = np.repeat(angles[..., None, :], len(picks["left"]), axis=-2)
        for side, rows in picks.items():
            filled[..., self.template.sources == side] = self.states[side][rows]
        return filled

    def circuits(
        self, parameters: Any, left: np.ndarray, right: np.ndarray
    ) -> list[QuantumCircuit]:
        """The bound circuits for row `i` of both arms, given the arms' weights."""
        circuits, angles = [], self.angles(np.asarray(parameters))
        for row, i, j in product(range(len(left)), range(left.shape[1]), range(right.shape[1])):
            if weight := float(left[row, i] * right[row, j]):
                picks = {"left": [row * left.shape[1] + i], "right": [row * right.shape[1] + j]}
                values = self.with_states(angles, {k: np.array(v) for k, v in picks.items()})[0]
                circuit = self.template.circuit.assign_parameters(values[self.template.order])
                circuit.metadata = {"pair": row, "weight": weight}
                circuits.append(circuit)
        return circuits


def build(
    hardware: Hardware, arms: list[Arm], reuse_qubits: bool, observable: np.ndarray | None = None
) -> Experiment:
    """The swap test of two arms' outputs (figure 4.4), or a diagonal `observable` on one arm's.

    In a swap test, classical bits `i` and `n + i` belong to output qubit `i` of `n`.
    """
    gates: list[tuple[Op, str | None]] = []
    outputs: list[int] = []
    states, width = {}, 0
    for side, (mixtures, network) in zip(("left", "right"), arms, strict=False):
        straight = tuple(range(mixtures.qubits))
        network = network or Lowered([], len(straight), straight, straight)
        if len(network.inputs) != len(straight):
            raise InputError(
                f"states: expected states of {len(network.inputs)} qubits, got {len(straight)}"
            )
        states[side] = synthesis.angles_of(mixtures.ops)
        for op in mixtures.ops:
            place = tuple(width + network.inputs[qubit] for qubit in op.qubits)
            gates.append((Op(op.name, place), None if op.angle is None else side))
        for op in network.ops:
            source = (
                None if op.angle is None else "network" if op.variable is not None else "constant"
            )
            moved = op._replace(qubits=tuple(width + q for q in op.qubits)) if width else op
            gates.append((moved, source))
        outputs += [width + qubit for qubit in network.outputs]
        width += network.qubits

    bits = len(outputs)
    if observable is None:
        pairs = [(bit, bits // 2 + bit) for bit in range(bits // 2)]
        factors = tuple((pair, _SWAP_SIGNS) for pair in pairs)
        for first, second in pairs:
            gates.append((Op("cx", (outputs[first], outputs[second])), None))
            gates.append((Op("h", (outputs[first],)), None))
    else:
        factors = ((tuple(range(bits)), observable.reshape((2,) * bits)),)  # type: ignore[assignment]

    pattern = [(op.name, op.qubits, source) for op, source in gates]
    if reuse_qubits:
        pattern, outputs, width = _reused(pattern, outputs)
    copies = sum(arm.network is not None for arm in arms)
    job = "the swap test of two copies of the network" if copies == 2 else "the circuit"
    hardware.require_width(width, job + ("" if reuse_qubits else ", without reuse_qubits,"))

    shape = (tuple(pattern), width, tuple(outputs))
    slots = [op for op, source in gates if source]
    return Experiment(
        template(hardware, *shape),
        np.array([op.angle or 0.0 for op in slots]),
        np.array([op.variable or 0 for op in slots]),
        np.array([op.scale for op in slots], dtype=float),
        states,
        arms[0].network.parameters if arms[0].network else 0,
        arms[0].network.synthesised if arms[0].network else (),
        factors,
        shape,
    )


def _reused(pattern: list[Any], outputs: list[int]) -> tuple[list[Any], list[int], int]:
    wires, resets = reuse([qubits for _, qubits, _ in pattern], (), tuple(outputs))
    moved: list[Any] = []
    for position, (name, qubits, source) in enumerate(pattern):
        moved += [("reset", (wire,), None) for wire in resets.get(position, ())]
        moved.append((name, tuple(wires[qubit] for qubit in qubits), source))
    return moved, [wires[qubit] for qubit in outputs], max(wires.values()) + 1


def through(matrices: list[np.ndarray], table: np.ndarray) -> np.ndarray:
    """Apply one matrix to each axis of a factor's table."""
    for matrix in matrices:
        table = np.tensordot(table, matrix, (0, 1))
    return table
