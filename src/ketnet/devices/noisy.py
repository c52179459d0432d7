"""A differentiable simulation of transpiled circuits under a device's noise."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from qiskit_aer.noise import NoiseModel

from ketnet.devices import blocks, contraction
from ketnet.devices.experiments import Experiment, through
from ketnet.devices.lowering import Synthesised, variables
from ketnet.devices.noise import Modelled
from ketnet.devices.probes import Batch, CircuitDevice
from ketnet.devices.tensors import contract, cut
from ketnet.errors import InputError, positive_number, whole_number
from ketnet.limits import require_memory
from ketnet.quantum.tree import Tree

#: The step of the central differences that stand in for the gradient of synthesised gates.
_EPSILON = 0.1
_MOST_SHOTS = 10**12
#: The Pauli components of |0><0| and |1><1|.
_PROJECTORS = np.array([[0.5, 0.5], [0, 0], [0, 0], [0.5, -0.5]])


class Noisy(CircuitDevice):
    """A simulated device with gate errors, relaxation and readout errors, and exact gradients.

    It evaluates the very circuits that [`Sampler`][ketnet.devices.sampler.Sampler] would run.
    Circuits are not scheduled, so idle qubits do not decay, as in Aer. The gates of a
    `UnitaryDQNN` are synthesised anew for each value, so its gradient is by central differences.

    Args:
        backend: A Qiskit backend or the name of a simulated one. It gives the gates, the couplings
            and, unless there is a `noise_model`, the errors. A `NoiseModel` alone runs on its own
            basis gates, with all qubits coupled.
        noise_model: Aer's `NoiseModel`, to use in place of the backend's calibration.
        shots: If given, each circuit's value is the mean of this many random shots. Gradients stay
            exact.
        scale: Multiplies the calibration's error rates.
        layout: The physical qubits to start on: the network's, then the targets'. By default the
            best ones by the calibration.
        can_gate: `short` for three CX gates in a CAN gate, or `thesis` for six.
        reuse_qubits: Reset discarded qubits and use them again.
        seed: The seed of the shots outside training, which has its own.
    """

    def __init__(
        self,
        backend: Any = None,
        noise_model: NoiseModel | None = None,
        shots: int | None = None,
        *,
        scale: float = 1.0,
        layout: Any = None,
        can_gate: str = "short",
        reuse_qubits: bool = False,
        seed: int = 0,
    ) -> None:
        if isinstance(backend, NoiseModel) and noise_model is None:
            backend, noise_model = None, backend
        if backend is None and noise_model is not None:
            backend = "aer"
        self.shots = None if shots is None else whole_number(shots, "shots")
        if self.shots and self.shots > _MOST_SHOTS:
            raise InputError(f"shots: expected at most {_MOST_SHOTS:,}, got {shots:,}")
        self.scale = 0.0 if scale == 0 else positive_number(scale, "scale")
        super().__init__(backend, noise_model, layout, can_gate, reuse_qubits, seed, self.scale)
        if isinstance(self.noise, Modelled):
            self.noise.require_representable()
            if scale != 1:
                raise InputError("scale: it multiplies a calibration's errors, not a noise_model's")

    @property
    def label(self) -> str:
        details = [
            f"simulated {self.hardware.name}",
            "own noise model" if isinstance(self.noise, Modelled) else "",
            f"errors scaled by {self.scale:g}" if self.scale != 1 else "",
            f"{self.shots:,} shots" if self.shots else "",
        ]
        return ", ".join(filter(None, details))

    @property
    def stochastic(self) -> bool:
        return self.shots is not None

    def shape_key(self) -> Hashable:
        return self.hardware, self.can_gate, self.reuse_qubits, self.shots

    def _load(self, experiment: Experiment) -> "Simulation":
        return Simulation.of(experiment, self)

    @staticmethod
    @jax.jit
    def _measure(parameters: Array, batches: list[Batch], key: Array) -> list[Array]:  # type: ignore[override]
        return [
            batch.program.measure(parameters, batch.picks, key, number)
            for number, batch in enumerate(batches)
        ]


class Simulation(Tree):
    """One experiment as tensors. Noise, states and constant angles are all in its leaves.

    Attributes:
        stages: Those of the network's blocks, padded alike: `(links + 1, blocks, 16, 16)`.
        offsets: With `indices` and `scales`, the angles of the links: `(links, blocks, 2)`.
        tensors: What the host has contracted.
        shots: The number of shots, or None.
        outcomes: For shots, the lower value of one shot, and the gap to the other.
    """

    leaves = ("stages", "offsets", "scales", "tensors", "outcomes")
    stages: Any
    offsets: Any
    scales: Any
    tensors: list[Any]
    shots: int | None
    outcomes: Any
    indices: tuple[int, ...]
    synthesised: Synthesised
    recipe: contraction.Recipe

    @classmethod
    def of(cls, experiment: Experiment, device: Noisy) -> "Simulation":
        """Apply the device's noise, and contract all that does not depend on the parameters."""
        template = experiment.template
        circuits = max(len(angles) for angles in experiment.states.values())
        read = tuple(bits for bits, _ in experiment.factors)
        plan = contraction.plan(template, read, 16 if circuits < 128 else 4096)
        needed = 24 * (plan.numbers[0] + circuits * plan.numbers[1])
        require_memory(
            needed, f"simulating {circuits} noisy circuits of {experiment.shape[1]} qubits"
        )

        stages = blocks.stage_matrices(plan.blocks, device.noise, experiment.offsets)
        tensors: list[Any] = [
            None if block.source == "network" else _known(block, matrices, cuts, experiment)
            for block, matrices, cuts in zip(plan.blocks, stages, plan.cuts, strict=True)
        ]
        for bits, table in experiment.factors:
            readouts = [device.noise.readout(template.measured[bit]) for bit in bits]
            tensors.append(through([_PROJECTORS @ readout for readout in readouts], table))
        for first, second, equation in plan.folding:
            pair = tensors[first], tensors[second]
            tensors.append(np.einsum(equation, *pair, optimize=pair[0].size * pair[1].size > 2**16))

        varying = [i for i, block in enumerate(plan.blocks) if block.source == "network"]
        length = max((len(plan.blocks[i].links) for i in varying), default=0)
        padded = np.tile(np.eye(16), (length + 1, len(varying), 1, 1))
        slots = np.full((length, len(varying), 2), blocks.STILL)
        for column, index in enumerate(varying):
            padded[: len(stages[index]), column] = stages[index]
            slots[: len(stages[index]) - 1, column] = plan.blocks[index].links
        return cls(
            stages=padded,
            offsets=np.append(experiment.offsets, 0)[slots],
            scales=np.append(experiment.scales, 0)[slots],
            indices=tuple(np.append(experiment.indices, 0)[slots].ravel().tolist()),
            tensors=[np.ascontiguousarray(tensors[index]) for index in plan.kept],
            shots=device.shots,
            outcomes=device.shots and _two_values(experiment),
            synthesised=experiment.synthesised,
            recipe=plan.recipe,
        )

    def measure(self, parameters: Array, picks: dict[str, Array], key: Array, stream: int) -> Array:
        """The circuits' values for parameter vectors `(H, P)`, shape `(H, circuits)`."""
        exact = partial(_synthesised if self.synthesised else Simulation.expect, self, picks)
        values = exact(parameters[0])[None] if len(parameters) == 1 else jax.vmap(exact)(parameters)
        if self.shots is None:
            return values
        low, gap = self.outcomes
        chance = lax.stop_gradient((values - low) / gap).clip(0, 1)
        hits = _binomial(jax.random.fold_in(key, stream), self.shots, chance)
        return low + gap * hits / self.shots + (values - lax.stop_gradient(values))

    def expect(self, picks: dict[str, Array], values: Array) -> Array:
        """The exact expectation of each circuit, for one vector of variables."""
        fused = None
        if self.indices:
            angles = (
                self.offsets + self.scales * values[np.reshape(self.indices, self.scales.shape)]
            )
            links = blocks.turn(self.stages[1:], jnp.cos(angles), jnp.sin(angles))
            fused, _ = lax.scan(lambda done, link: (link @ done, None), self.stages[0], links)
        known = [
            tensor if source == "constant" else tensor[picks[source]]
            for tensor, source in zip(self.tensors, self.recipe.sources, strict=True)
        ]
        return contract(self.recipe, fused, known)


def _known(
    block: blocks.Block, stages: np.ndarray, cuts: Any, experiment: Experiment
) -> np.ndarray:
    """A block that is constant, or that prepares states, in which case it has an axis over them."""
    if not block.links:
        return cut(stages[0], cuts)
    given = experiment.states[block.source]
    columns = np.cumsum(experiment.template.sources == block.source) - 1
    # Columns are carried as rows, and only those that are not cut, so a fresh pair is one vector.
    start = cut(stages[0], (False, False, *cuts[2:]))
    rows = start.reshape(16, -1).T
    for slots, stage in zip(np.array(block.links), stages[1:], strict=True):
        angles = np.where(slots == blocks.STILL, 0, given[:, columns[slots]])
        rows = blocks.turn(rows, np.cos(angles), -np.sin(angles)) @ stage.T
    tensor = rows.mT.reshape(len(given), *start.shape)
    return tensor[(slice(None), *(0 if ends else slice(None) for ends in cuts[:2]))]


def _two_values(experiment: Experiment) -> tuple[float, float]:
    """The lower of the two values that one shot can have, and the gap to the other."""
    values = np.unique(np.concatenate([table.ravel() for _, table in experiment.factors]))
    if len(values) != 2:
        raise InputError(
            f"observable: Noisy draws shots of observables with two values, got {len(values)}"
        )
    return values[0], values[1] - values[0]


def _binomial(key: Array, shots: int, chance: Array) -> Array:
    """Binomial draws. JAX's own take seconds to compile, so a few are drawn by inversion.

    The counts within `4 sqrt(shots)` of the mean hold all but 3e-14 of the probability.
    """
    reach = int(4 * shots**0.5) + 1
    if chance.size * reach > 2**14:
        return jax.random.binomial(key, shots, chance)
    odds = jax.scipy.special.logit(chance.clip(1e-16, 1 - 1e-16))[..., None]
    counts = (jnp.round(shots * chance) - reach).clip(0)[..., None] + np.arange(2 * reach + 1)
    ratios = jnp.log((shots + 1 - counts).clip(0) / counts.clip(1)) + odds
    below = jax.nn.softmax(ratios.cumsum(axis=-1)).cumsum(axis=-1)
    return counts[..., 0] + (below < jax.random.uniform(key, odds.shape)).sum(axis=-1)


def _at(simulation: Simulation, picks: dict[str, Array], vectors: Array) -> Array:
    """The expectations for several parameter vectors, whose gates the host synthesises."""
    synthesise = partial(variables, simulation.synthesised)
    shape = (len(vectors), synthesise(np.zeros(vectors.shape[1])).size)
    result = jax.ShapeDtypeStruct(shape, float)
    values = jax.pure_callback(synthesise, result, vectors, vmap_method="expand_dims")
    return lax.map(partial(simulation.expect, picks), values)


@jax.custom_jvp
def _synthesised(simulation: Simulation, picks: dict[str, Array], parameters: Array) -> Array:
    return _at(simulation, picks, parameters[None])[0]


@_synthesised.defjvp
def _central_differences(primals: Any, tangents: Any) -> tuple[Array, Array]:
    simulation, picks, parameters = primals
    steps = _EPSILON * np.eye(len(parameters))
    values = _at(simulation, picks, parameters + np.vstack([0 * steps[:1], steps, -steps]))
    up, down = jnp.split(values[1:], 2)
    return values[0], tangents[2] @ ((up - down) / (2 * _EPSILON))
