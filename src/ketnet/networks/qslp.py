"""The quantum single layer perceptron of Macaluso, Clissa, Lodi and Sartori, with an activation."""

import math
from functools import partial
from typing import Any, Self

import jax
import numpy as np

from ketnet.errors import InputError, whole_number
from ketnet.limits import require_memory
from ketnet.networks.qslp_circuit import coherent_circuit
from ketnet.networks.qslp_neurons import General, Layers, Neurons, backend, firing
from ketnet.quantum.circuit import Circuit
from ketnet.quantum.random import Seed, dimension, generator
from ketnet.quantum.states import adjoint, as_array, as_states
from ketnet.quantum.tree import Tree, is_traced

MAX_COPIES = 255
MAX_DEPTH = 100


def _series(chance: Any, copies: int) -> Any:
    spread, total = 4 * chance * (1 - chance), 0.0
    for term in reversed(range((copies + 1) // 2)):
        total = total * spread + math.comb(2 * term, term) / 4**term
    return (1 - 2 * chance) * total


_vote = jax.custom_jvp(_series, nondiff_argnums=(1,))


@_vote.defjvp
def _vote_derivative(copies: int, primals: Any, tangents: Any) -> tuple[Any, Any]:
    (chance,), half = primals, copies // 2
    slope = -2 * copies * math.comb(2 * half, half) / 4**half * (4 * chance * (1 - chance)) ** half
    return _vote(chance, copies), slope * tangents[0]


def vote(chance: Any, copies: int) -> Any:
    """`<Z>` of the majority of `copies` qubits that each read 1 with probability `chance`.

    It is `1 - 2 P(Binomial(k, p) > k / 2) = (1 - 2p) sum_{i < k/2} C(2i, i) (p (1 - p))^i`.
    """
    return (_vote if is_traced(chance) else _series)(chance, copies)


def _odd(copies: Any) -> int:
    if whole_number(copies, "copies") % 2 == 0 or copies > MAX_COPIES:
        raise InputError(
            f"copies: expected an odd number up to {MAX_COPIES}, since a vote among an even "
            f"number of copies can tie; got {copies}"
        )
    return int(copies)


class QSLP(Tree):
    """`H` neurons behind a control register: `f(x) = scale sum_j beta_j^2 (1 - 2 sigma(p_j)) + b`.

    `p_j` is the probability that neuron j's first qubit reads 1, and `sigma` is the chance that
    the majority of `copies` such qubits does. It is an immutable pytree.

    Args:
        qubits: The qubits that hold one input.
        hidden_neurons: `H`.
        copies: An odd number. With 1 there is no activation, as in the published model.
        neurons: `general` rotations, or `layers` of gates.
        rank: For general neurons, the dimension of the subspace on which one fires: a power of
            two. The default, and the most, is half the input's dimension: any rotation.
        depth: The number of layers, for neurons of layers.
        real: Whether the neurons are real matrices.
        outputs: With `None`, one output whose `beta` comes from `H - 1` rotation angles and whose
            scale is 1, as published. With a number, that many outputs that share the neurons,
            each with its own `beta`, its own scale, and a sign for each neuron.
        seed: Draws the start.
    """

    kind = "qslp"
    leaves = ("parameters",)
    #: One real vector: the neurons in turn, the head, the bias.
    parameters: Any
    copies: int
    outputs: int
    _neurons: Any  # the pytree structure of the neurons
    _shapes: tuple[tuple[int, ...], ...]  # of their weights, and of the head

    def __init__(
        self,
        qubits: int,
        hidden_neurons: int = 2,
        copies: int = 1,
        *,
        neurons: str = "general",
        rank: int | None = None,
        depth: int = 1,
        real: bool = False,
        outputs: int | None = None,
        seed: Seed = None,
    ) -> None:
        size, count = dimension(qubits), whole_number(hidden_neurons, "hidden_neurons")
        columns = 1 if outputs is None else whole_number(outputs, "outputs")
        random, real = generator(seed), bool(real)
        room = partial(require_memory, job=f"a qSLP of {count} neurons on {qubits} qubits")
        if neurons == "general":
            rank = size // 2 if rank is None else whole_number(rank, "rank")
            if rank & (rank - 1):
                raise InputError(f"rank: expected a power of two (1, 2, 4, ...), got {rank}")
            rank = min(rank, size // 2)
            room(128 * count * (rank * size + columns))
            rows = random.standard_normal((count, rank, size, 2)).view(complex)[..., 0]
            hidden: Neurons = General.spanning(rows / np.sqrt(size), real)
        elif neurons == "layers":
            if whole_number(depth, "depth") > MAX_DEPTH:
                raise InputError(f"depth: expected at most {MAX_DEPTH} layers, got {depth}")
            room(128 * count * (int(depth) * size**2 + columns))
            angles = random.uniform(0, 2 * np.pi, (count, depth * qubits * (1 if real else 3)))
            hidden = Layers(weights=angles, qubits=int(qubits), depth=int(depth), real=real)
        else:
            raise InputError(f"neurons: expected 'general' or 'layers', got {neurons!r}")
        if outputs is None:
            head = _angles(random.dirichlet(np.ones(count)))
        else:
            head = random.standard_normal((count, columns)) / count
        self._set(**_packed(hidden, head, np.zeros(columns)), copies=_odd(copies))

    @classmethod
    def from_neurons(cls, unitaries: Any, probabilities: Any, copies: int = 1) -> Self:
        """The qSLP with the given neurons, shape `(H, d, d)`, and `beta_j^2`, shape `(H,)`.

        Only what the first qubit can reveal of each unitary is kept.
        """
        matrices, shares = (
            as_array(unitaries, "unitaries"),
            as_array(probabilities, "probabilities"),
        )
        count, size = matrices.shape[:2] if matrices.ndim == 3 else (0, 0)
        if matrices.shape != (count, size, size) or not count or size < 2 or size & (size - 1):
            raise InputError(
                f"unitaries: expected shape (H, d, d) with d = 2, 4, 8, ..., got {matrices.shape}"
            )
        errors = abs(matrices @ adjoint(matrices) - np.eye(size)).max(axis=(1, 2))
        if not (errors < 5e-3).all():
            raise InputError(f"unitaries: row {np.argmin(errors < 5e-3)} is not a unitary matrix")
        valid = shares.shape == (count,) and (shares.real >= 0).all() and not shares.imag.any()
        if not valid or not abs(shares.sum() - 1) < 5e-3:
            raise InputError(
                f"probabilities: expected {count} numbers of at least 0 that sum to 1, "
                f"got {probabilities!r}"
            )
        hidden = General.spanning(matrices[:, size // 2 :], real=not matrices.imag.any())
        start = cls(1, count, copies, seed=0)
        return start.with_parts(neurons=hidden, head=_angles(shares.real / shares.real.sum()))

    def __repr__(self) -> str:
        return f"QSLP({', '.join(f'{key}={value!r}' for key, value in self._settings().items())})"

    @property
    def qubits(self) -> int:
        """The qubits that hold one input."""
        return self.neurons.qubits

    def _part(self, index: int) -> Any:
        ends = [0, *np.cumsum([math.prod(shape) for shape in self._shapes]), None]
        return backend(self).asarray(self.parameters)[ends[index] : ends[index + 1]]

    @property
    def neurons(self) -> Neurons:
        """The hidden neurons."""
        return jax.tree.unflatten(self._neurons, [self._part(0).reshape(self._shapes[0])])

    @property
    def head(self) -> Any:
        """The control register's `H - 1` angles, or coefficients of shape `(H, outputs)`."""
        return self._part(1).reshape(self._shapes[1])

    @property
    def bias(self) -> Any:
        """`b`, shape `(outputs,)`."""
        return self._part(2)

    def with_parts(self, **parts: Any) -> Self:
        """The model with other `neurons`, another `head` or another `bias`, unchecked."""
        present = {"neurons": self.neurons, "head": self.head, "bias": self.bias}
        return self.replace(**_packed(**present | parts))

    def with_parameters(self, vector: Any) -> Self:
        """The same model with other parameters."""
        vector = backend(vector).array(vector, dtype=float)
        if vector.shape != self.parameters.shape:
            raise InputError(
                f"parameters: expected shape {self.parameters.shape}, got {vector.shape}"
            )
        return self.replace(parameters=vector)

    @property
    def coefficients(self) -> Any:
        """`scale beta_j^2` with its sign, shape `(H, outputs)`."""
        xp, head = backend(self), self.head
        if head.ndim == 2:
            return head
        reached = xp.concatenate([np.ones(1), xp.cumprod(xp.sin(head / 2) ** 2)])
        return (reached * xp.concatenate([xp.cos(head / 2) ** 2, np.ones(1)]))[:, None]

    @property
    def scale(self) -> Any:
        """What each output's `<Z>` is multiplied by, shape `(outputs,)`."""
        return abs(self.coefficients).sum(axis=0)

    def combine(self, chances: Any) -> Any:
        """`f`, shape `(n, outputs)`, from the neurons' `p_j`, shape `(n, H)`."""
        xp = backend(self, chances)
        return vote(xp.asarray(chances), self.copies) @ self.coefficients + self.bias

    def __call__(self, amplitudes: Any) -> Any:
        """`f` for kets of shape `(n, d)`: shape `(n,)`, or `(n, outputs)` if there are several."""
        if not is_traced(amplitudes):
            amplitudes = as_states(amplitudes, "amplitudes")
            amplitudes = amplitudes if amplitudes.imag.any() else amplitudes.real
        if amplitudes.shape[1:] != (1 << self.qubits,):
            raise InputError(
                f"amplitudes: expected kets of shape (n, {1 << self.qubits}), "
                f"got shape {amplitudes.shape}"
            )
        values = self.combine(firing(self.neurons.frames(), amplitudes))
        return values[:, 0] if self.outputs == 1 else values

    def expectation(self, amplitudes: Any) -> Any:
        """`<Z>` of the circuit's output qubit: `f` before the scale and the bias."""
        return self.with_parts(head=self._shares(), bias=0 * self.bias)(amplitudes)

    def _shares(self) -> Any:
        """Signed `beta_j^2`. An output of scale 0 weighs all neurons alike."""
        unset = self.scale == 0
        return (self.coefficients + unset) / (self.scale + unset * len(self.neurons))

    def shallow_circuits(self) -> list[tuple[Circuit, np.ndarray]]:
        """One small circuit for each neuron, with its parameters.

        `combine` turns the probabilities that their output qubits read 1 into `f`.
        """
        require_memory(64 * len(self.neurons) * 4**self.qubits, "the neurons' circuits")
        rows = self.neurons.weights
        return [(self.neurons.replace(weights=row[None]).circuit(0), row) for row in rows]

    def circuit(self, output: int | None = None) -> Circuit:
        """The coherent circuit of one output. Its inputs are the copies of the ket, in turn."""
        if output is None and self.outputs > 1:
            raise InputError(
                f"output: this qSLP has {self.outputs} outputs, each with its own coherent "
                "circuit; choose one by its index, or take the shallow form"
            )
        if whole_number(output or 0, "output", least=0) >= self.outputs:
            raise InputError(f"output: expected a number below {self.outputs}, got {output}")
        count = len(self.neurons)
        require_memory(64 * (count * 4**self.qubits + 4 * count**2), "the coherent circuit")
        neurons = [self.neurons.circuit(index) for index in range(count)]
        angle = self.neurons.weights.size if self.head.shape == (1,) else None
        return coherent_circuit(neurons, self._shares()[:, output or 0], self.copies, angle)

    def _settings(self) -> dict[str, Any]:
        shape = {key: value for key, value in vars(self.neurons).items() if key != "weights"}
        return {
            **shape,
            "hidden_neurons": len(self.neurons),
            "copies": self.copies,
            "neurons": type(self.neurons).__name__.lower(),
            "outputs": self.outputs if self.head.ndim == 2 else None,
        }

    def to_record(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Plain settings and arrays, for a model file."""
        return self._settings(), {"parameters": self.parameters}

    @classmethod
    def from_record(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """The model that `to_record` described."""
        return cls(**settings, seed=0).with_parameters(arrays["parameters"])


def _packed(neurons: Neurons, head: Any, bias: Any) -> dict[str, Any]:
    parts = (neurons.weights, head, bias)
    return {
        "parameters": backend(parts).concatenate([part.reshape(-1) for part in parts]),
        "outputs": len(bias),
        "_neurons": jax.tree.structure(neurons),
        "_shapes": (neurons.weights.shape, head.shape),
    }


def _angles(probabilities: np.ndarray) -> np.ndarray:
    """Angles with `beta_j = cos(a_j / 2) prod_{i < j} sin(a_i / 2)`; the last has no cosine."""
    later = np.cumsum(probabilities[::-1])[::-1][1:]
    return 2 * np.arctan2(np.sqrt(later), np.sqrt(probabilities[:-1]))
