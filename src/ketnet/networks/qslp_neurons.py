"""The hidden neurons of a qSLP.

A neuron `G` is seen only through `p = |P G x|^2`, where `P` projects onto "the first qubit reads
1". So all that a simulation needs is the non-zero rows of `P G`, the neuron's *frame*.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ketnet.quantum.circuit import Circuit, Gate
from ketnet.quantum.states import adjoint
from ketnet.quantum.tree import Tree, is_traced

_UNROLLED_RANK = 4


def backend(*values: Any) -> Any:
    """JAX under a transformation, and otherwise NumPy, which has nothing to compile."""
    return jnp if is_traced(*values) else np


class Neurons(Tree):
    """`H` neurons of one shape. `weights` has one row for each.

    Attributes:
        qubits: The qubits of one input.
        real: Whether the neurons are real matrices.
    """

    leaves = ("weights",)
    weights: Any
    qubits: int
    real: bool

    def __len__(self) -> int:
        return len(self.weights)

    def frames(self) -> Any:
        """Orthonormal rows, shape `(rank, H, d)`, with `p_j = sum_i |frames[i, j] . x|^2`."""
        raise NotImplementedError

    def circuit(self, index: int) -> Circuit:
        """One neuron, read on qubit 0. Its angles are positions in the flattened `weights`."""
        raise NotImplementedError


def firing(frames: Any, amplitudes: Any) -> Any:
    """`p_j` for each row, shape `(n, H)`. Amplitudes that the rows leave off are zero."""
    xp, frames = backend(frames, amplitudes), frames[..., : amplitudes.shape[1]]
    if np.iscomplexobj(frames) and not np.iscomplexobj(amplitudes):
        frames = xp.concatenate([frames.real, frames.imag])  # real products are faster
    overlaps = amplitudes @ frames.reshape(-1, frames.shape[-1]).T
    squares = (overlaps * overlaps.conj()).real
    if len(frames) > _UNROLLED_RANK:
        return squares.reshape(len(amplitudes), len(frames), -1).sum(axis=1)
    return sum(xp.split(squares, len(frames), axis=1))


class General(Neurons):
    """Neurons that fire on any subspace of dimension `rank`.

    With `rank = d / 2` they are all the rotations of the data qubits. With a lower rank, a neuron
    rotates the data and then flips one more qubit, which is read, if they lie in the subspace.
    `weights` holds what is added to the last rows of the identity to span the subspace.
    """

    rank: int

    @classmethod
    def spanning(cls, rows: np.ndarray, real: bool) -> "General":
        """The neurons whose frames span `rows`, of shape `(H, rank, d)`."""
        count, rank, size = rows.shape
        shifts = rows - np.eye(rank, size, size - rank)
        parts = shifts.real if real else np.stack([shifts.real, shifts.imag], axis=-1)
        qubits = size.bit_length() - 1
        return cls(weights=parts.reshape(count, -1), qubits=qubits, rank=rank, real=real)

    def frames(self) -> Any:
        xp, size = backend(self.weights), 1 << self.qubits
        parts = xp.asarray(self.weights).reshape(len(self), self.rank, size, -1)
        shifts = parts[..., 0] if self.real else parts[..., 0] + 1j * parts[..., 1]
        rows = shifts + np.eye(self.rank, size, size - self.rank)
        if self.rank <= _UNROLLED_RANK:
            return _gram_schmidt(rows.swapaxes(0, 1), xp)
        columns = rows.swapaxes(1, 2)
        # A batched factorisation can hang inside JAX; one matrix at a time does not.
        basis = np.linalg.qr(columns)[0] if xp is np else jax.lax.map(jnp.linalg.qr, columns)[0]
        return basis.transpose(2, 0, 1)

    def circuit(self, index: int) -> Circuit:
        frame = self.replace(weights=self.weights[index : index + 1]).frames()[:, 0]
        others = adjoint(np.linalg.qr(adjoint(frame), mode="complete")[0])[self.rank :]
        matrix = np.concatenate([others, frame]).astype(complex)
        if self.real and np.linalg.det(matrix).real < 0:
            matrix[0] *= -1  # a proper rotation takes fewer gates
        controls = self.qubits - self.rank.bit_length() + 1
        extra = int(controls > 1)
        data = tuple(range(extra, extra + self.qubits))
        gates = [Gate("unitary", data, matrix=matrix), Gate("mcx", (*data[:controls], 0))]
        return Circuit(self.qubits + extra, data, (0,), tuple(gates[: 1 + extra]))


def _gram_schmidt(rows: Any, xp: Any) -> Any:
    basis: list[Any] = []
    for row in rows:
        for earlier in basis:
            row = row - earlier * (earlier.conj() * row).sum(axis=-1, keepdims=True)
        basis.append(row / xp.sqrt((row * row.conj()).real.sum(axis=-1, keepdims=True)))
    return xp.stack(basis)


class Layers(Neurons):
    """Neurons of `depth` layers: a rotation of each qubit, then a ladder of CNOT gates.

    A rotation is `RY(theta)` if `real`, and otherwise `RZ(omega) RY(theta) RZ(phi)`. A row of
    `weights` is ordered by layer, qubit, then `(phi, theta, omega)`. The ladder has a CNOT from
    each qubit to the next, and starts at the far end so that qubit 0 soon depends on all others.
    """

    depth: int

    @property
    def _ladder(self) -> list[tuple[int, int]]:
        return [(qubit, qubit + 1) for qubit in reversed(range(self.qubits - 1))]

    def frames(self) -> Any:
        xp, size = backend(self.weights), 1 << self.qubits
        angles = xp.asarray(self.weights).reshape(len(self), self.depth, self.qubits, -1)
        # Qubit 0 is no CNOT's target, so of the last layer only its own rotation can be seen.
        last = _rotations(angles[:, -1, 0], xp)[:, 1, None, :, None]
        frames = (last * np.eye(size // 2)[:, None]).reshape(len(self), size // 2, size)
        if self.depth == 1:
            return frames.swapaxes(0, 1)
        rotations = _rotations(angles[:, :-1], xp)
        layers = rotations[:, :, 0]
        for qubit in range(1, self.qubits):
            product = layers[..., :, None, :, None] * rotations[:, :, qubit, None, :, None, :]
            layers = product.reshape(len(self), self.depth - 1, 2 << qubit, 2 << qubit)
        order = np.arange(size)
        for control, target in reversed(self._ladder):
            order ^= (order >> (self.qubits - 1 - control) & 1) << (self.qubits - 1 - target)
        for layer in reversed(range(self.depth - 1)):
            frames = frames @ layers[:, layer, order]
        return frames.swapaxes(0, 1)

    def circuit(self, index: int) -> Circuit:
        position = index * self.weights.shape[1]
        gates = []
        for _ in range(self.depth):
            for qubit in range(self.qubits):
                for name in ("ry",) if self.real else ("rz", "ry", "rz"):
                    gates.append(Gate(name, (qubit,), (position,)))
                    position += 1
            gates += [Gate("cx", pair) for pair in self._ladder]
        return Circuit(self.qubits, tuple(range(self.qubits)), (0,), tuple(gates))


def _rotations(angles: Any, xp: Any) -> Any:
    """`(..., 2, 2)` matrices from `(..., 1)` or `(..., 3)` angles."""
    half = angles[..., None, None] / 2
    theta = half[..., angles.shape[-1] // 2, :, :]
    turn = xp.cos(theta) * np.eye(2) + xp.sin(theta) * np.array([[0, -1], [1, 0]])
    if angles.shape[-1] == 1:
        return turn
    signs = np.array([-1, 1])
    return turn * xp.exp(1j * (half[..., 0, :, :] * signs + half[..., 2, :, :] * signs[:, None]))
