"""The quantum alternating operator ansatz."""

from collections.abc import Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ketnet.errors import InputError, whole_number
from ketnet.networks.base import Network, checked_widths
from ketnet.networks.layers import MOVE, Layer, Sizes
from ketnet.quantum import planar
from ketnet.quantum.circuit import Circuit, Gate
from ketnet.quantum.random import Seed, generator, random_hermitian
from ketnet.quantum.states import adjoint, as_array


class QAOA(Network):
    """`U = ... exp(-i tau_1 B) exp(-i t_1 A)` on as many qubits as the wider end has.

    The input enters on the first qubits, any others start in |0>, and the last qubits are the
    output. `parameters` is `t_1, tau_1, t_2, ...`. The generators are leaves of the pytree, so
    that new ones compile nothing, but they are constants: their gradient is zero.

    Args:
        widths: The number of input and of output qubits.
        layers: The number of `(t, tau)` pairs. The default gives `2^n_in 2^n_out` parameters.
        generators: The Hermitian matrices `(A, B)`; by default from the Gaussian unitary ensemble.
        seed: The seed of the generators and the starting parameters.
        start: `"thesis"` draws the parameters uniformly from -1 to 1.
    """

    kind = "qaoa"
    leaves = ("parameters", "generators", "energies", "bases")
    learning_rate = 0.02

    generators: Array
    energies: Array
    bases: Array
    depth: int

    def __init__(
        self,
        widths: Sequence[int],
        layers: int | None = None,
        generators: Sequence[Any] | None = None,
        *,
        seed: Seed = 0,
        start: str | None = None,
    ) -> None:
        widths, random = checked_widths(widths), generator(seed)
        if len(widths) != 2:
            raise InputError(
                f"widths: QAOA has no hidden layers, so expected two widths, got {list(widths)}; "
                "`layers` sets its depth"
            )
        self._set(
            depth=whole_number(2 ** (sum(widths) - 1) if layers is None else layers, "layers")
        )
        self._configure(widths, start)
        if generators is None:
            generators = [random_hermitian(max(widths), random) for _ in "AB"]
        pair = _checked_generators(generators, 1 << max(widths))
        energies, (a, b) = np.linalg.eigh(pair)
        # The changes of basis: into A's eigenbasis, from A's to B's, and out of B's.
        bases = planar.operator(planar.from_matrices(np.array([adjoint(a), adjoint(b) @ a, b])))
        arrays = self.draw(random), pair, energies, bases
        self._set(**dict(zip(self.leaves, jax.device_put(arrays), strict=True)))

    def parameter_count(self) -> int:
        return 2 * self.depth

    def draw(self, random: np.random.Generator) -> np.ndarray:
        return random.uniform(-1, 1, self.parameter_count())

    def sizes(self) -> list[Sizes]:
        n, m = self.widths
        return [Sizes(1 << n, 1 << m, 1 << max(0, n - m))]

    def memory(self, count: int = 1, *, mixed: bool = False, outputs: bool = False) -> int:
        size = 1 << max(self.widths)
        kets = size if mixed else min(count, 2 * size)
        own = 320 * size**2 + 160 * self.depth * size * kets
        return own + super().memory(count, mixed=mixed, outputs=outputs)

    def stages(self) -> Sequence[Circuit]:
        qubits, pair = tuple(range(max(self.widths))), list(np.asarray(self.generators))
        gates = [Gate("evolution", qubits, (k,), pair[k % 2]) for k in range(2 * self.depth)]
        n, m = self.widths
        return [Circuit(len(qubits), qubits[:n], qubits[-m:], tuple(gates))]

    def layers(self) -> Sequence[Layer]:
        energies, bases = lax.stop_gradient((self.energies, self.bases))
        if not self.training:  # weight decay on the whole pytree would shrink them
            bases /= jnp.linalg.norm(bases, axis=-1, keepdims=True)
        angles = self.parameters.reshape(-1, 2, 1) * energies
        return [_Alternation(angles=angles, bases=bases, sizes=self.sizes()[0])]

    def passing(self) -> np.ndarray:
        return np.zeros(self.parameter_count())

    def to_record(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings, arrays = super().to_record()
        return settings | {"layers": self.depth}, arrays | {"generators": np.array(self.generators)}

    @classmethod
    def from_record(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return super().from_record(settings | {"generators": arrays["generators"]}, arrays)


def _checked_generators(generators: Any, size: int) -> np.ndarray:
    pair = as_array(generators, "generators")
    if pair.shape != (2, size, size):
        raise InputError(f"generators: expected two {size} x {size} matrices, got {pair.shape}")
    for name, matrix in zip("AB", pair, strict=True):
        if not abs(matrix - adjoint(matrix)).max() <= 1e-6 * abs(matrix).max():
            raise InputError(f"generators: expected finite Hermitian matrices, but {name} is not")
    return (pair + adjoint(pair)) / 2


class _Alternation(Layer):
    """The whole ansatz: in each generator's eigenbasis its evolution is a phase per amplitude."""

    leaves = ("angles", "bases")
    angles: Array
    bases: Array

    def push(self, kets: Array) -> Array:
        (inputs, outputs, discarded), size = self.sizes, self.angles.shape[-1]
        enter, across, leave = self.bases
        # The loop goes back to A's basis after each pair, so that all its turns are alike.
        enter, leave = enter[:: size // inputs], across @ leave
        changes = across, across.T

        def turn(kets: Array, phases: Array) -> tuple[Array, None]:
            for (cosines, sines), change in zip(phases, changes, strict=True):
                kets = (cosines * kets - sines * planar.times_i(kets)) @ change
            return kets, None

        phases = jnp.tile(jnp.stack([jnp.cos(self.angles), jnp.sin(self.angles)], axis=2), 2)
        kets = lax.scan(turn, kets @ enter, phases)[0]
        kets = (kets @ leave).reshape(-1, 2, discarded, outputs)
        return kets.swapaxes(1, 2).reshape(-1, discarded, 2 * outputs)

    def push_cost(self, count: int) -> float:
        depth, _, size = self.angles.shape
        return 2 * depth * count * size * (size + MOVE)
