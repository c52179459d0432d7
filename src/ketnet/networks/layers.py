"""One layer of a network, as the Kraus operators `K_e` of its channel.

All arrays here are in the real form of `quantum.planar`. Costs count complex multiplications;
they only serve to choose between ways of getting the same result.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ketnet.errors import InputError
from ketnet.quantum import planar
from ketnet.quantum.circuit import Circuit
from ketnet.quantum.gates import gate_matrix
from ketnet.quantum.tree import Tree

#: What it costs to move one amplitude through memory, and to start one operation.
MOVE, START = 20, 2000


class Sizes(NamedTuple):
    """The dimensions of a layer's input, of its output, and of what it discards."""

    inputs: int
    outputs: int
    discarded: int


class Layer(Tree):
    """A channel. A subclass says how it carries kets forward; all else follows from that."""

    sizes: Sizes

    def push(self, kets: Array) -> Array:
        """`K_e |ket>` for every `e`: `(n, 2 inputs)` to `(n, discarded, 2 outputs)`."""
        raise NotImplementedError

    def push_cost(self, count: int) -> float:
        """The cost of pushing `count` kets."""
        inputs, outputs, discarded = self.sizes
        return count * outputs * discarded * (2 * inputs + MOVE)

    def columns(self) -> Array:
        """The Kraus operators' columns, `(inputs, discarded, 2 outputs)`."""
        return self.push(jnp.eye(self.sizes.inputs, 2 * self.sizes.inputs))

    def push_many(self, kets: Array) -> Array:
        """Like `push`, but through the Kraus operators where there are kets enough to pay."""
        if self.push_cost(len(kets)) <= self._kraus_cost(len(kets)):
            return self.push(kets)
        return jnp.tensordot(kets, planar.operator(self.columns(), axis=0), axes=1)

    def push_many_cost(self, count: int) -> float:
        """The cost of `push_many`."""
        return min(self.push_cost(count), self._kraus_cost(count))

    def pull(self, kets: Array) -> Array:
        """`K_e^dagger |ket>` for every `e`: `(n, 2 outputs)` to `(n, discarded, 2 inputs)`."""
        return jnp.einsum("ny,xey->nex", kets, planar.operator(self.columns(), axis=0))

    def pull_cost(self, count: int) -> float:
        """The cost of pulling `count` kets."""
        return self._kraus_cost(count)

    def project(self, kets: Array, targets: Array) -> Array:
        """Real and imaginary parts of `<target| K_e |ket>`, for several kets `(n, r, 2 inputs)`
        to each target `(n, 2 outputs)`. All of one target's amplitudes are in its row."""
        pushed = self.push_many(kets.reshape(-1, kets.shape[-1]))
        return planar.inner(pushed.reshape(len(kets), -1, pushed.shape[-1]), targets[:, None])

    def project_cost(self, count: int, kets: int) -> float:
        """The cost of `project` for `count` targets with so many `kets` each."""
        amplitudes = count * kets * self.sizes.discarded * self.sizes.outputs
        return self.push_many_cost(count * kets) + amplitudes * MOVE

    def project_after(self, before: "Layer", kets: Array, targets: Array) -> Array | None:
        """`project` for kets that pass `before` first, if the two layers have a shortcut."""
        return None

    def _kraus_cost(self, count: int) -> float:
        inputs, outputs, discarded = self.sizes
        entries = inputs * outputs * discarded
        return self.push_cost(inputs) + entries * (count + 2 * MOVE) + 3 * START


class PerceptronLayer(Layer):
    """A dissipative layer. Each output qubit starts in |0>, so a perceptron is two matrices."""

    def perceptrons(self) -> Array:
        """For each perceptron, the operators for its qubit ending in |0> and |1>, side by side.

        The shape is `(perceptrons, 2 inputs, 2 * 2 inputs)`.
        """
        raise NotImplementedError

    def push(self, kets: Array) -> Array:
        count, (inputs, outputs, _) = len(kets), self.sizes
        for perceptron in jnp.unstack(self.perceptrons()):
            kets = kets.reshape(-1, 2 * inputs) @ perceptron
        kets = kets.reshape(count, outputs, 2, inputs).transpose(0, 3, 2, 1)
        return kets.reshape(count, inputs, 2 * outputs)

    def push_cost(self, count: int) -> float:
        inputs, outputs, _ = self.sizes
        build = (outputs.bit_length() - 1) * (8 * MOVE * inputs**2 + START)
        return build + count * inputs * (2 * (outputs - 1) * inputs + outputs * MOVE)


class GateLayer(Layer):
    """Any circuit, gate by gate. A network gets these unless it brings a fused form."""

    leaves = ("parameters",)
    parameters: Any
    circuit: Circuit

    def __init__(self, circuit: Circuit, parameters: Any) -> None:
        for gate in circuit.gates:
            if len(set(gate.qubits) & set(range(circuit.qubits))) < len(gate.qubits):
                raise InputError(f"gate: expected qubits below {circuit.qubits}, got {gate.qubits}")
        inputs, outputs = len(circuit.inputs), len(circuit.outputs)
        sizes = Sizes(1 << inputs, 1 << outputs, 1 << (circuit.qubits - outputs))
        self._set(circuit=circuit, parameters=parameters, sizes=sizes)

    def push(self, kets: Array) -> Array:
        circuit, count = self.circuit, len(kets)
        # Axis k + 1 of the state holds qubit held[k].
        held = [*circuit.inputs, *(q for q in range(circuit.qubits) if q not in circuit.inputs)]
        ground = np.eye(1, 1 << (circuit.qubits - len(circuit.inputs)))
        state = (planar.to_kets(kets)[:, :, None] * ground).reshape(count, *[2] * circuit.qubits)

        def with_last(qubits: tuple[int, ...]) -> tuple[Array, list[int]]:
            order = [*(qubit for qubit in held if qubit not in qubits), *qubits]
            moved = state.transpose(0, *(held.index(qubit) + 1 for qubit in order))
            return moved.reshape(count, -1, 1 << len(qubits)), order

        for gate in circuit.gates:
            moved, held = with_last(gate.qubits)
            state = (moved @ gate_matrix(gate, self.parameters).T).reshape(state.shape)
        return planar.from_kets(with_last(circuit.outputs)[0])
