"""The dissipative network whose perceptrons are general unitaries."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ketnet.errors import InputError
from ketnet.networks.base import Network
from ketnet.networks.layers import PerceptronLayer
from ketnet.quantum import planar
from ketnet.quantum.circuit import Circuit, Gate, dissipative
from ketnet.quantum.exponential import exp_skew
from ketnet.quantum.linalg import expi, from_paulis, logi, to_paulis
from ketnet.quantum.random import random_unitary
from ketnet.quantum.states import adjoint, as_array

_SERIES = 64  # up to this input dimension, training takes exponentials by their series


class UnitaryDQNN(Network):
    """A dissipative network with the perceptrons `exp(i sum_a k_a P_a)`, over all Pauli strings.

    A perceptron acts on all input qubits of its layer and then one output qubit. `parameters`
    holds the `k_a` by layer, perceptron and Pauli string (IXYZ, qubit 0 slowest).

    Args:
        widths: The number of qubits in each layer, from the input to the output.
        seed: The seed of the starting parameters.
        start: `"small"` starts near the identity, from where gradient descent does best. `"auto"`
            does too, but with two or more hidden layers it starts those that can close to passing
            their input on. `"haar"` draws Haar-random perceptrons, the usual start for
            backpropagation. `"thesis"` draws the coefficients uniformly from 0 to 2 pi.
    """

    kind = "unitary"
    starts = ("auto", "small", "haar", "thesis")
    learning_rate = 0.01

    @classmethod
    def from_perceptrons(cls, layers: Sequence[Sequence[Any]]) -> Self:
        """The network with the given unitaries; `layers[l][j]` is perceptron `j` of layer `l`."""
        if not len(layers) or not all(map(len, layers)):
            raise InputError("layers: expected one or more layers of one or more matrices each")
        matrices = [[as_array(matrix, "layers") for matrix in layer] for layer in layers]
        widths = [max(1, matrices[0][0].size.bit_length() // 2 - 1), *map(len, layers)]
        for depth, layer in enumerate(matrices):
            size = 2 << widths[depth]
            for index, matrix in enumerate(layer):
                name = f"layers[{depth}][{index}]"
                if matrix.shape != (size, size):
                    raise InputError(f"{name}: expected shape {(size, size)}, got {matrix.shape}")
                if not (error := abs(adjoint(matrix) @ matrix - np.eye(size)).max()) < 1e-2:
                    raise InputError(f"{name}: expected a unitary, but U'U - 1 reaches {error:.3g}")
        return cls(widths).with_parameters(coefficients(matrices))

    @property
    def perceptrons(self) -> list[Array]:
        """The unitaries of each layer, `(perceptrons, 2d, 2d)` for an input of dimension `d`."""
        return _perceptrons(self)

    def parameter_count(self) -> int:
        return sum(m * 4 ** (n + 1) for n, m in pairwise(self.widths))

    def draw(self, random: np.random.Generator) -> np.ndarray:
        shapes = list(pairwise(self.widths))
        if self.start == "haar":
            return coefficients(
                [[random_unitary(n + 1, random) for _ in range(m)] for n, m in shapes]
            )
        if self.start == "thesis":
            return super().draw(random)
        small = np.concatenate(
            [random.normal(0, 0.5 / 2 ** (n + 1), m * 4 ** (n + 1)) for n, m in shapes]
        )
        return self._opened(small, noise=small)

    def memory(self, count: int = 1, *, mixed: bool = False, outputs: bool = False) -> int:
        sizes = self.sizes()
        # A target is pulled back through the Kraus operators of the last layer.
        kraus = 96 * int(np.prod(sizes[-1], dtype=object)) if len(sizes) > 1 or mixed else 0
        own = 400 * self.parameter_count() + kraus
        return own + super().memory(count, mixed=mixed, outputs=outputs)

    def stages(self) -> Sequence[Circuit]:
        stages, first = [], 0
        for n, m in pairwise(self.widths):
            spans = np.arange(m + 1) * 4 ** (n + 1) + first
            gates = [
                Gate("pauli_exp", (*range(n), n + j), range(spans[j], spans[j + 1]))
                for j in range(m)
            ]
            stages.append(dissipative(n, m, gates))
            first = spans[-1]
        return stages

    def layers(self) -> Sequence["_Exponentials"]:
        shapes = [(m, 4 ** (n + 1)) for n, m in pairwise(self.widths)]
        parts = jnp.split(self.parameters, np.cumsum([m * size for m, size in shapes])[:-1])
        return [
            _Exponentials(coefficients=part.reshape(shape), sizes=sizes, training=self.training)
            for part, shape, sizes in zip(parts, shapes, self.sizes(), strict=True)
        ]

    def passing(self) -> np.ndarray:
        layers = [np.zeros((m, 4 ** (n + 1))) for n, m in pairwise(self.widths)]
        for layer, (n, m) in zip(layers, pairwise(self.widths), strict=True):
            for j in range(min(n, m)):  # a swap is exp(i pi/4 (II - XX - YY - ZZ))
                layer[j, np.arange(4) * (4 ** (n - j) + 1)] = np.array([1, -1, -1, -1]) * np.pi / 4
        return np.concatenate(layers, axis=None)


def coefficients(layers: Sequence[Any]) -> np.ndarray:
    """The parameter vector of a network with the given perceptrons."""
    generators = [np.array([logi(np.asarray(matrix)) for matrix in layer]) for layer in layers]
    return np.concatenate([to_paulis(layer).ravel() for layer in generators])


class MatrixLayer(PerceptronLayer):
    """A layer given by its perceptrons' matrices."""

    leaves: ClassVar[tuple[str, ...]] = ("unitaries",)
    unitaries: Array

    def matrices(self) -> Array:
        """The unitaries, in the form of `planar`."""
        return self.unitaries

    def perceptrons(self) -> Array:
        size = self.sizes.inputs
        blocks = self.matrices().reshape(-1, size, 2, 2, size, 2)[:, :, 0]
        blocks = blocks.transpose(0, 1, 4, 2, 3).reshape(-1, size, 2, 2 * size)
        return planar.operator(blocks, axis=1).reshape(len(blocks), 2 * size, -1)


class _Exponentials(MatrixLayer):
    leaves = ("coefficients",)
    coefficients: Array
    training: bool

    def matrices(self) -> Array:
        generators = from_paulis(self.coefficients)
        if self.training and self.sizes.inputs <= _SERIES:
            return exp_skew(planar.times_i(generators))
        return planar.from_matrices(expi(planar.to_matrices(generators)))


@jax.jit
def _perceptrons(net: UnitaryDQNN) -> list[Array]:
    return [planar.to_matrices(layer.matrices()) for layer in net.layers()]
