"""What all networks on quantum states have in common."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ketnet.errors import InputError, whole_number
from ketnet.limits import require_memory
from ketnet.networks import channel
from ketnet.networks.layers import GateLayer, Layer, Sizes
from ketnet.quantum import planar
from ketnet.quantum.circuit import Circuit, chain
from ketnet.quantum.random import Seed, generator
from ketnet.quantum.states import adjoint, as_array, as_states, batch_shape, is_single, qubit_count
from ketnet.quantum.tree import Tree, is_traced

MAX_LAYERS = 1000


class Network(Tree):
    """A quantum channel with parameters, as an immutable JAX pytree.

    A new ansatz sets `kind` and writes `stages`. It may add `layers` for speed, `draw` for a
    better start, and `passing` for the identity cost.

    Args:
        widths: The number of qubits in each layer, from the input to the output.
        seed: The seed of the starting parameters.
        start: How those are drawn; `starts` lists the ways, and the first is the default.
    """

    leaves: ClassVar[tuple[str, ...]] = ("parameters",)
    #: The network's name in model files.
    kind: ClassVar[str]
    kinds: ClassVar[dict[str, type["Network"]]] = {}
    starts: ClassVar[tuple[str, ...]] = ("thesis",)
    #: The step of the default optimiser.
    learning_rate: ClassVar[float] = 0.05

    parameters: Array
    widths: tuple[int, ...]
    start: str
    #: Set inside the training loop, where no more than a gradient in reverse mode is asked for.
    training: bool = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "kind" in vars(cls):
            Network.kinds[cls.kind] = cls

    def __init__(self, widths: Sequence[int], *, seed: Seed = 0, start: str | None = None) -> None:
        self._configure(widths, start)
        self._set(parameters=jax.device_put(self.draw(generator(seed))))

    def _configure(self, widths: Sequence[int], start: str | None) -> None:
        if start is not None and start not in self.starts:
            raise InputError(f"start: expected one of {', '.join(self.starts)}, got {start!r}")
        self._set(widths=checked_widths(widths), start=start or self.starts[0])
        require_memory(self.memory(), f"a {self._title()}")

    def stages(self) -> Sequence[Circuit]:
        """The gates of each layer. Their parameters are positions in `parameters`."""
        raise NotImplementedError

    def layers(self) -> Sequence[Layer]:
        """The layers in the form that is simulated."""
        return [GateLayer(stage, self.parameters) for stage in self.stages()]

    def sizes(self) -> list[Sizes]:
        """The dimensions of each layer."""
        return [Sizes(1 << n, 1 << m, 1 << n) for n, m in pairwise(self.widths)]

    def parameter_count(self) -> int:
        """The length of `parameters`."""
        return 1 + max(at for gate in self.circuit().gates for at in gate.parameters)

    def draw(self, random: np.random.Generator) -> np.ndarray:
        """Starting parameters."""
        return random.uniform(0, 2 * np.pi, self.parameter_count())

    def passing(self) -> np.ndarray:
        """The parameters at which each layer passes on as many qubits as it can, unchanged."""
        raise InputError(f"net: a {type(self).__name__} has no setting that passes its inputs on")

    def _opened(self, drawn: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """`drawn`, but with the layers of a deep network within `noise` of `passing`.

        Random layers each lose part of the input, and after a few no gradient is left. The last
        layer and those that narrow stay random: passing is a local optimum for them.
        """
        if self.start != "auto" or len(self.widths) < 4:
            return drawn
        opened = self.passing() + noise
        for stage, (n, m) in zip(self.stages()[:-1], pairwise(self.widths), strict=False):
            if n == m or min(n, m) >= self.widths[0]:
                span = slice(stage.gates[0].parameters[0], stage.gates[-1].parameters[-1] + 1)
                drawn[span] = opened[span]
        return drawn

    def identity(self) -> Self:
        """This network, set to pass its inputs on with every gate still applied."""
        if not self.widths[0] == self.widths[-1] == min(self.widths):
            raise InputError(
                f"net: a {self._title()} cannot pass its input on; that needs {self.widths[0]} "
                "qubits in the last layer and no fewer in between"
            )
        return self.with_parameters(self.passing())

    def memory(self, count: int = 1, *, mixed: bool = False, outputs: bool = False) -> int:
        """About how many bytes a training step on `count` states needs at the least.

        Args:
            count: The number of states.
            mixed: Whether they are density matrices.
            outputs: Whether the output matrices are formed, and not just overlaps with kets.
        """
        sizes = self.sizes()
        kept = count * (sizes[0].inputs ** (1 + mixed) + sizes[-1].outputs ** (1 + outputs))
        flight = channel.pair_bytes(sizes, mixed, pulled=not outputs)
        return 48 * kept + flight + channel.shared_bytes(sizes, mixed)

    def circuit(self) -> Circuit:
        """All gates of the network."""
        stages = self.stages()
        ends = [(len(stage.inputs), len(stage.outputs)) for stage in stages]
        if ends != list(pairwise(self.widths)):
            raise InputError(f"widths: the stages of a {self._title()} have the widths {ends}")
        return chain(stages)

    def with_parameters(self, vector: Any) -> Self:
        """A copy with another flat, real parameter vector."""
        if not is_traced(vector):
            vector = as_array(vector, "parameters")
            if vector.imag.any() or not np.isfinite(vector).all():
                raise InputError("parameters: expected finite real numbers")
            vector = jax.device_put(vector.real.copy())
        vector = jnp.asarray(vector)
        if vector.shape != (count := self.parameter_count(),):
            raise InputError(f"parameters: expected shape ({count},), got {vector.shape}")
        return self.replace(parameters=vector)

    def redrawn(self, seed: Seed) -> Self:
        """A copy with fresh starting parameters."""
        return self.replace(parameters=jax.device_put(self.draw(generator(seed))))

    def __call__(self, states: Any) -> Array:
        """The outputs `(n, d', d')` for kets `(n, d)` or density matrices `(n, d, d)`.

        A single ket `(d,)` gives a single matrix.
        """
        array: Any
        if is_traced(states):
            array = jnp.asarray(states, complex)
            batch = array.reshape(batch_shape(None, array.shape, "states"))
            single = is_single(None, array.shape)
        else:
            array = as_array(states, "states")
            single = is_single(states, array.shape)
            batch = as_states(array.reshape(batch_shape(states, array.shape, "states")))
        self.check_states(batch, "states", 0)
        needed = self.memory(len(batch), mixed=batch.ndim == 3, outputs=True)
        require_memory(needed, f"the outputs of a {self._title()} for {len(batch):,} states")
        return _apply(self, batch, single)

    def check_states(self, states: Any, name: str, layer: int) -> None:
        """Refuse a batch that does not fit the first (0) or last (-1) layer."""
        if qubit_count(states) != self.widths[layer]:
            raise InputError(
                f"{name}: the {'last' if layer else 'first'} layer of a {self._title()} has "
                f"{self.widths[layer]} qubits (length {1 << self.widths[layer]}), but the states "
                f"have {qubit_count(states)} (shape {states.shape})"
            )

    def kraus(self) -> Array:
        """Kraus operators `(k, d', d)` of the whole network, with `k` at most `d d'`."""
        sizes = self.sizes()
        count, needed = 1, 0
        for _, size, discarded in sizes:
            needed = max(needed, 64 * count * discarded * size * sizes[0].inputs)
            count = min(count * discarded, size * sizes[0].inputs)
        require_memory(needed, f"the Kraus operators of a {self._title()}")
        return _kraus(self)

    def to_record(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The settings and arrays that `from_record` needs."""
        settings = {"widths": list(self.widths), "start": self.start}
        return settings, {"parameters": np.asarray(self.parameters)}

    @classmethod
    def from_record(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """The network that `to_record` described."""
        return cls(**settings).with_parameters(arrays["parameters"])

    def _title(self) -> str:
        return f"{type(self).__name__} {'-'.join(map(str, self.widths))}"

    def __repr__(self) -> str:
        return f"<{self._title()} with {self.parameter_count()} parameters>"


def checked_widths(widths: Any) -> tuple[int, ...]:
    """Widths as a tuple of at least two whole numbers."""
    if isinstance(widths, str) or not hasattr(widths, "__len__") or len(widths) < 2:
        raise InputError(f"widths: expected at least two widths, like [2, 3, 2], got {widths!r}")
    if len(widths) > MAX_LAYERS:
        raise InputError(f"widths: expected at most {MAX_LAYERS} layers, got {len(widths)}")
    checked = tuple(whole_number(width, "widths") for width in widths)
    if max(checked) > 64:
        require_memory(16 << min(max(checked), 1000), f"a layer of {max(checked)} qubits")
    return checked


@jax.jit(static_argnums=2)
def _apply(net: Network, states: Array, single: bool) -> Array:
    matrices = planar.to_matrices(channel.outputs(net.layers(), planar.from_states(states)))
    return matrices[0] if single else matrices


@jax.jit
def _kraus(net: Network) -> Array:
    first, *rest = net.layers()
    columns, size = first.columns(), first.sizes.inputs
    for layer in rest:
        columns = layer.push_many(columns.reshape(-1, columns.shape[-1]))
        columns = columns.reshape(size, -1, columns.shape[-1])
        if columns.shape[1] > size * layer.sizes.outputs:
            # A unitary mix of Kraus operators is the same channel, and QR makes most of them 0.
            flat = planar.to_kets(columns).swapaxes(0, 1).reshape(columns.shape[1], -1)
            mix = jnp.linalg.qr(jax.lax.stop_gradient(flat))[0]
            fewer = (adjoint(mix) @ flat).reshape(-1, size, layer.sizes.outputs)
            columns = planar.from_kets(fewer.swapaxes(0, 1))
    return planar.to_matrices(columns.swapaxes(0, 1))
