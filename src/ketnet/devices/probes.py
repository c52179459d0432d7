"""What the noisy simulation and the sampler share: from costs to circuits, and back."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator

from ketnet.devices.backends import as_backend
from ketnet.devices.base import Device, Edges, Probe, Readings
from ketnet.devices.experiments import Arm, Experiment, Mixtures, build
from ketnet.devices.lowering import CAN_GATES, Lowered, lower
from ketnet.devices.noise import Calibration, Modelled, Noise, uncoupled_target
from ketnet.devices.transpiling import Hardware
from ketnet.errors import InputError, whole_number
from ketnet.quantum.circuit import Circuit
from ketnet.quantum.states import as_states, kets_if_pure, purities
from ketnet.quantum.tree import Tree, is_traced

if TYPE_CHECKING:
    from ketnet.data.pairs import StatePairs
    from ketnet.networks.base import Network


class Batch(NamedTuple):
    """The circuits of one experiment for some rows, each row a mixture of circuits.

    Attributes:
        program: The experiment, in the form that the device runs.
        picks: For `left` and `right`, the eigenstate that each circuit prepares.
        weights: Shape `(rows, circuits of a row)`. A circuit of weight 0 need not be run.
    """

    program: Any
    picks: dict[str, Any]
    weights: Any


#: Measures batches for parameter vectors `(H, P)` and a key: one `(H, circuits)` array a batch.
Measure = Callable[[Array, list[Batch], Array], list[Array]]


def _batch(program: Any, *arms: tuple[Any, Any]) -> Batch:
    """Every combination of eigenstates, for arms given as (weights of all states, rows)."""
    xp = jnp if is_traced(arms) else np
    ranks = [weights.shape[1] for weights, _ in arms]
    picks, product = {}, 1
    members = np.indices(ranks).reshape(len(arms), -1)
    for side, (weights, rows), member in zip(("left", "right"), arms, members, strict=False):
        picks[side] = (xp.asarray(rows)[:, None] * weights.shape[1] + member).ravel()
        product = product * xp.asarray(weights)[xp.asarray(rows)][:, member]
    return Batch(program, picks, product)


def _mixed(measure: Measure, parameters: Array, batches: list[Batch], key: Array) -> list[Array]:
    """The value of each row of each batch, shape `(H, rows)`."""
    return [
        (values.reshape(len(values), *batch.weights.shape) * batch.weights).sum(axis=-1)
        for values, batch in zip(measure(parameters, batches, key), batches, strict=True)
    ]


class SwapTests(Probe):
    """Overlaps by swap tests: of an output with its target, and of two outputs (the `twins`)."""

    leaves = ("overlap", "twins", "inputs", "targets", "target_purities")
    overlap: Any
    twins: Any
    inputs: Any
    targets: Any
    target_purities: Any
    measure: Measure
    vectors = 1

    def batches(self, rows: Any, edges: Edges | None) -> list[Batch]:
        """The overlaps; then the purities of all outputs, and the edges, where they are needed."""
        everyone = np.arange(len(self.inputs))
        rows = everyone if rows is None else rows
        batches = [_batch(self.overlap, (self.inputs, rows), (self.targets, rows))]
        if edges is None and self.target_purities is None:
            return batches
        if self.twins is None:
            raise InputError("edges: this probe was made without graph=True")
        purity = _batch(self.twins, (self.inputs, everyone), (self.inputs, everyone))
        if not is_traced(rows, edges, self):  # shots cost money, so skip what nothing reads
            wanted = [] if self.target_purities is None else [np.asarray(rows)]
            if edges is not None:
                wanted += [np.asarray(ends)[np.asarray(edges.weights) != 0] for ends in edges[:2]]
            needed = np.isin(everyone, np.concatenate(wanted))
            purity = purity._replace(weights=purity.weights * needed[:, None])
        if edges is None:
            return [*batches, purity]
        across = _batch(self.twins, (self.inputs, edges.left), (self.inputs, edges.right))
        across = across._replace(weights=across.weights * (edges.weights != 0)[:, None])
        return [*batches, purity, across]

    def read(self, net: Network, rows: Array | None, edges: Edges | None, key: Array) -> Readings:
        values = _mixed(self.measure, net.parameters[None], self.batches(rows, edges), key)
        overlap, *twins = (value[0] for value in values)
        purity, fidelity, graph_cost = None, overlap, None
        if self.target_purities is not None:
            chosen: Any = slice(None) if rows is None else rows
            purity = twins[0][chosen]
            # No circuit measures Uhlmann's fidelity. The superfidelity equals it for one qubit or
            # a pure state, and otherwise bounds it from above.
            mixedness = (1 - purity) * (1 - jnp.asarray(self.target_purities)[chosen])
            fidelity = overlap + jnp.sqrt(jax.lax.stop_gradient(mixedness).clip(0))
            fidelity = fidelity.clip(max=1)
        if edges is not None:
            distances = twins[0][edges.left] + twins[0][edges.right] - 2 * twins[1]
            graph_cost = 2 * (edges.weights * distances).sum()
        return Readings(overlap, purity, fidelity, graph_cost)


class Meter(Tree):
    """A diagonal observable of one circuit, on given states and for several parameter vectors."""

    leaves = ("program", "states")
    program: Any
    states: Any
    measure: Measure
    vectors: int

    def batches(self, rows: Any, edges: None = None) -> list[Batch]:
        """The circuits of one parameter vector."""
        rows = np.arange(len(self.states)) if rows is None else rows
        return [_batch(self.program, (self.states, rows))]

    def read(self, parameters: Array, rows: Array | None, key: Array) -> Array:
        """The expectations for parameters `(H, P)`, differentiably, shape `(rows, H)`."""
        return _mixed(self.measure, parameters, self.batches(rows), key)[0].T


class CircuitDevice(Device):
    """A device that runs transpiled circuits. Subclasses say how they are loaded and measured."""

    _measure: Measure

    def __init__(
        self,
        backend: Any,
        noise_model: Any,
        layout: Any,
        can_gate: str,
        reuse_qubits: bool,
        seed: int,
        scale: float = 1.0,
    ) -> None:
        backend = as_backend(backend)
        if can_gate not in CAN_GATES:
            raise InputError(f"can_gate: expected one of {', '.join(CAN_GATES)}, got {can_gate!r}")
        if isinstance(backend, AerSimulator) and noise_model is None:
            noise_model = backend.options.noise_model
        uncoupled = isinstance(backend, AerSimulator) and not backend.coupling_map
        target = uncoupled_target(noise_model) if uncoupled else backend.target
        self.hardware = Hardware.of(backend.name, target, layout)
        self.noise: Noise = (
            Calibration(target, scale) if noise_model is None else Modelled(noise_model, target)
        )
        self.can_gate, self.reuse_qubits = can_gate, bool(reuse_qubits)
        self.seed = whole_number(seed, "seed", least=0)
        self._keys = 0

    def _load(self, experiment: Experiment) -> Any:
        raise NotImplementedError

    def next_key(self) -> Array:
        self._keys += 1
        return jax.random.fold_in(jax.random.key(self.seed), self._keys)

    def probe(
        self, net: Network, inputs: np.ndarray, targets: np.ndarray, graph: bool = False
    ) -> SwapTests:
        through, given = self._arms(net, inputs, targets)
        mixed = targets.ndim == 3
        return SwapTests(
            twins=self._load(self._build(through, through)) if graph or mixed else None,
            overlap=self._load(self._build(through, given)),
            inputs=through.states.weights,
            targets=given.states.weights,
            target_purities=purities(targets) if mixed else None,
            measure=self._measure,
        )

    def meter(self, circuit: Circuit, states: Any, observable: Any, parameters: Any) -> Meter:
        """Prepare the measurement of a diagonal observable on a circuit's outputs.

        Args:
            circuit: The gates.
            states: The states on its inputs.
            observable: The diagonal, with the first output qubit most significant.
            parameters: Parameter vectors of the shape `(H, P)` that will be read.
        """
        diagonal = np.asarray(observable, dtype=float)
        if diagonal.shape != (size := 1 << len(circuit.outputs),):
            raise InputError(f"observable: expected shape ({size},), got {diagonal.shape}")
        vectors, count = np.shape(parameters)
        arm = Arm(Mixtures.of(as_states(states)), self._lower(circuit, count))
        program = self._load(build(self.hardware, [arm], self.reuse_qubits, diagonal))
        return Meter(
            program=program, states=arm.states.weights, measure=self._measure, vectors=vectors
        )

    def circuits(self, net: Network, data: StatePairs) -> list[QuantumCircuit]:
        """The bound, transpiled and measured circuits of the labelled pairs, in their order.

        Classical bits `i` and `n + i` are the swap test of output qubit `i` of `n`. A pure pair has
        one circuit, and a mixed pair one for each two eigenstates; `metadata` has their `pair`
        and `weight`.
        """
        arms = self._arms(net, *_labelled(data))
        return self._build(*arms).circuits(net.parameters, *(arm.states.weights for arm in arms))

    def hilbert_schmidt(self, net: Network, data: StatePairs) -> np.ndarray:
        """The distance of each labelled output from its target, from three swap tests (4.7)."""
        output, target = self._arms(net, *_labelled(data))
        rows = np.arange(len(data.labelled))
        batches = [
            _batch(self._load(self._build(*arms)), *((arm.states.weights, rows) for arm in arms))
            for arms in ((output, output), (output, target), (target, target))
        ]
        own, across, other = _mixed(self._measure, net.parameters[None], batches, self.next_key())
        return np.asarray(own - 2 * across + other)[0]

    def _lower(self, circuit: Circuit, count: int) -> Lowered:
        if not self.reuse_qubits:
            self.hardware.require_width(circuit.qubits, "the network alone, without reuse_qubits,")
        return lower(circuit, count, self.can_gate, cross=True)

    def _arms(self, net: Network, inputs: np.ndarray, targets: np.ndarray) -> tuple[Arm, Arm]:
        circuit = net.circuit()
        if targets.shape[1] != 1 << len(circuit.outputs):
            raise InputError(
                f"targets: expected length {1 << len(circuit.outputs)}, got {targets.shape[1]}"
            )
        if not self.reuse_qubits:
            width = circuit.qubits + len(circuit.outputs)
            self.hardware.require_width(width, "the circuit, without reuse_qubits,")
        network = self._lower(circuit, len(net.parameters))
        return Arm(Mixtures.of(inputs), network), Arm(Mixtures.of(targets))

    def _build(self, left: Arm, right: Arm) -> Experiment:
        return build(self.hardware, [left, right], self.reuse_qubits)


def _labelled(data: StatePairs) -> tuple[np.ndarray, np.ndarray]:
    if data.targets is None:
        raise InputError("data: expected pairs with targets, got inputs alone")
    return kets_if_pure(data.inputs[data.labelled]), kets_if_pure(data.targets)
