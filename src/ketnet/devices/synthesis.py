"""Unitaries and states as rotations and CX gates, in a pattern that depends on the width alone.

A fixed pattern is transpiled once and then serves every matrix, and no gate drops out where a
matrix happens to be simple. Functions take batches and return gates whose angles are arrays.
The first qubit is the most significant, and global phases are ignored.
"""

from typing import Any, NamedTuple

import numpy as np
from qiskit.synthesis import TwoQubitWeylDecomposition
from scipy.linalg import cossin, hadamard, schur

from ketnet.quantum.states import adjoint

Qubits = tuple[int, ...]

_QUARTER = np.pi / 2
_YY = np.fliplr(np.diag([-1, 1, 1, -1]))
_ZZ = np.array([1, -1, -1, 1])
_RX = np.array([[1, -1j], [-1j, 1]]) / np.sqrt(2)


class Op(NamedTuple):
    """A fixed gate by its Qiskit name, or an `ry` or `rz` by `angle + scale * values[variable]`."""

    name: str
    qubits: Qubits
    angle: Any = None
    variable: int | None = None
    scale: float = 0.0


def angles_of(ops: list[Op]) -> np.ndarray:
    """The angles of the rotations among `ops`, shape `(batch, rotations)`."""
    return np.stack([op.angle for op in ops if op.angle is not None], axis=-1)


def can(qubits: Qubits, angles: Any, indices: Any = None) -> list[Op]:
    """`RXX(a) RYY(b) RZZ(c)` in three CX gates. With `indices`, variables add to the angles."""
    first, second = qubits

    def turn(name: str, qubit: int, axis: int, sign: int) -> Op:
        variable = () if indices is None else (indices[axis], sign)
        return Op(name, (qubit,), sign * (angles[axis] + _QUARTER), *variable)

    return [
        Op("sdg", (second,)),
        Op("cx", (second, first)),
        turn("rz", first, 2, 1),
        turn("ry", second, 0, -1),
        Op("cx", (first, second)),
        turn("ry", second, 1, 1),
        Op("cx", (second, first)),
        Op("s", (first,)),
    ]


def state(qubits: Qubits, kets: np.ndarray) -> list[Op]:
    """Gates that turn |0> into each of `kets`, by the Schmidt decomposition of two halves."""
    if len(qubits) == 1:
        tilt = Op("ry", qubits, 2 * np.arctan2(abs(kets[:, 1]), abs(kets[:, 0])))
        if np.isrealobj(kets):  # Schmidt coefficients, which have no phase
            return [tilt]
        return [tilt, Op("rz", qubits, np.angle(kets[:, 1]) - np.angle(kets[:, 0]))]
    half = len(qubits) // 2
    top, bottom = qubits[:half], qubits[half:]
    left, values, right = np.linalg.svd(kets.astype(complex).reshape(len(kets), 1 << half, -1))
    copies = [Op("cx", pair) for pair in zip(top, bottom[-half:], strict=True)]
    return state(top, values) + copies + unitary(top, left) + unitary(bottom, right.mT)


def unitary(qubits: Qubits, matrices: np.ndarray) -> list[Op]:
    """The quantum Shannon decomposition: 3 CX gates for two qubits, 24 for three, 120 for four."""
    if len(qubits) == 1:
        column = matrices[:, :, 0] / np.sqrt(np.linalg.det(matrices).astype(complex))[:, None]
        upper, lower = np.angle(column).T
        tilt = 2 * np.arctan2(abs(column[:, 1]), abs(column[:, 0]))
        turns = ("rz", -upper - lower), ("ry", tilt), ("rz", lower - upper)
        return [Op(name, qubits, angle) for name, angle in turns]
    if len(qubits) == 2:
        before, angles, after = _cartan(matrices)
        return _local(qubits, before) + can(qubits, angles) + _local(qubits, after)
    half = matrices.shape[-1] // 2
    parts = [cossin(matrix, half, half, separate=True) for matrix in matrices]
    after, angles, before = (np.array(part) for part in zip(*parts, strict=True))
    middle = multiplexor("ry", qubits[0], qubits[1:], 2 * angles)
    return _selected(qubits, before) + middle + _selected(qubits, after)


def unitary_up_to_phases(qubits: Qubits, matrix: np.ndarray) -> tuple[list[Op], np.ndarray]:
    """Gates `G` and `phases` with `matrix = diag(exp(i phases)) G`. Two qubits need only 2 CX.

    The criterion is that of Shende, Markov and Bullock, Phys. Rev. A 69, 062321.
    """
    if len(qubits) == 2:
        gamma = np.diagonal(matrix @ _YY @ matrix.T @ _YY) / np.sqrt(np.linalg.det(matrix) + 0j)
        phases = _ZZ * np.arctan2(gamma.sum().imag, (gamma @ _ZZ).real) / 2
        before, (xx, yy, zz), after = _cartan((np.exp(-1j * phases)[:, None] * matrix)[None])
        if abs(zz[0]) < 1e-12:  # near a local gate, rounding can spoil the criterion
            cx, h = Op("cx", qubits), Op("h", qubits[:1])
            core = [cx, h, Op("rz", qubits[:1], xx), h, Op("rz", qubits[1:], yy), cx]
            return _local(qubits, adjoint(_RX) @ before) + core + _local(
                qubits, after @ _RX
            ), phases
    return unitary(qubits, matrix[None]), np.zeros(len(matrix))


def diagonal(qubits: Qubits, phases: np.ndarray) -> list[Op]:
    """`diag(exp(i phases))`. The angles are linear in the phases."""
    if not qubits:
        return []
    zero, one = phases[:, 0::2], phases[:, 1::2]
    last = multiplexor("rz", qubits[-1], qubits[:-1], one - zero)
    return diagonal(qubits[:-1], (zero + one) / 2) + last


def multiplexor(name: str, target: int, controls: Qubits, angles: np.ndarray) -> list[Op]:
    """Rotate `target` by `angles[:, j]` where the controls read `j`, along a Gray code."""
    if not controls:
        return [Op(name, (target,), angles[:, 0])]
    size = angles.shape[1]
    walsh = angles @ hadamard(size) / size
    code = [step ^ (step >> 1) for step in range(size)]
    ops = []
    for here, there in zip(code, [*code[1:], 0], strict=True):
        control = controls[-(here ^ there).bit_length()]
        ops += [Op(name, (target,), walsh[:, here]), Op("cx", (control, target))]
    return ops


def _cartan(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The local gates before a CAN gate, its three angles, and the local gates after it."""
    parts = [TwoQubitWeylDecomposition(matrix, fidelity=None) for matrix in matrices]
    before = np.array([(part.K2l, part.K2r) for part in parts])
    after = np.array([(part.K1l, part.K1r) for part in parts])
    return before, -2 * np.array([(part.a, part.b, part.c) for part in parts]).T, after


def _local(qubits: Qubits, pairs: np.ndarray) -> list[Op]:
    return unitary(qubits[:1], pairs[:, 0]) + unitary(qubits[1:], pairs[:, 1])


def _selected(qubits: Qubits, pairs: np.ndarray) -> list[Op]:
    """`pairs[:, j]` on the other qubits where the first reads `j`."""
    forms = [schur(zero @ adjoint(one), output="complex") for zero, one in pairs]
    phases = np.array([np.angle(np.diagonal(values)) for values, _ in forms])
    after = np.array([vectors for _, vectors in forms])
    before = np.exp(0.5j * phases)[:, :, None] * (adjoint(after) @ pairs[:, 1])
    rest = qubits[1:]
    return (
        unitary(rest, before) + multiplexor("rz", qubits[0], rest, -phases) + unitary(rest, after)
    )
