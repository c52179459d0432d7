"""The matrices of the gates that a `Circuit` may hold."""

from functools import reduce

import jax.numpy as jnp
import numpy as np
from jax import Array

from ketnet.errors import InputError
from ketnet.quantum import planar
from ketnet.quantum.circuit import Gate
from ketnet.quantum.linalg import PAULIS, expi, from_paulis

_I, _X, _Y, _Z = PAULIS
_XX, _YY, _ZZ = (np.kron(pauli, pauli) for pauli in (_X, _Y, _Z))

#: Gates that are products of rotations `exp(-i angle P / 2)`, up to a phase. Each factor is the
#: position of its angle and its Pauli string, in time order.
ROTATIONS = {
    "rx": [(0, _X)],
    "ry": [(0, _Y)],
    "rz": [(0, _Z)],
    "rxx": [(0, _XX)],
    "ryy": [(0, _YY)],
    "rzz": [(0, _ZZ)],
    "u": [(2, _Z), (0, _Y), (1, _Z)],
    "can": [(0, _XX), (1, _YY), (2, _ZZ)],
}

_CONSTANTS = {
    "x": _X,
    "y": _Y,
    "z": _Z,
    "h": (_X + _Z) / np.sqrt(2),
    "cx": np.eye(4)[[0, 1, 3, 2]],
    "cz": np.diag([1.0, 1, 1, -1]),
    "swap": np.eye(4)[[0, 2, 1, 3]],
}


def expansion(name: str) -> np.ndarray:
    """A rotation gate's matrix as a sum over the products of its half angles' cosines and sines.

    Entry `[p, q, ...]` multiplies the cosine (0) or sine (1) of half the first, second, ... angle.
    """
    factors = ROTATIONS[name]
    unit = np.eye(len(factors[0][1]))
    terms = [
        reduce(np.matmul, [-1j * pauli if sines[at] else unit for at, pauli in reversed(factors)])
        for sines in np.ndindex(*[2] * len(factors))
    ]
    return np.reshape(terms, (*[2] * len(factors), *unit.shape)).astype(complex)


def gate_matrix(gate: Gate, parameters: Array) -> Array:
    """The matrix of `gate`, up to a phase, for the network's `parameters`."""
    matrix = _matrix(gate, jnp.asarray(parameters)[np.array(gate.parameters, dtype=int)])
    if matrix.shape != (1 << len(gate.qubits),) * 2:
        raise InputError(
            f"gate: {gate.name} has shape {matrix.shape}, not the qubits {gate.qubits}"
        )
    return matrix


def _matrix(gate: Gate, angles: Array) -> Array:
    if gate.name in ROTATIONS:
        if len(angles) != (count := len(ROTATIONS[gate.name])):
            raise InputError(
                f"gate: expected {count} parameters for {gate.name}, got {len(angles)}"
            )
        matrix = jnp.asarray(expansion(gate.name))
        for half in angles / 2:
            matrix = jnp.cos(half) * matrix[0] + jnp.sin(half) * matrix[1]
        return matrix
    if gate.name == "evolution":
        return expi(-angles[0] * jnp.asarray(gate.matrix))
    if gate.name == "pauli_exp":
        return expi(planar.to_matrices(from_paulis(angles[None])))[0]
    if gate.name == "unitary" or gate.name in _CONSTANTS:
        constant = np.asarray(_CONSTANTS.get(gate.name, gate.matrix), dtype=complex)
        if not np.allclose(constant @ constant.conj().T, np.eye(len(constant))):
            raise InputError(f"gate: expected a unitary matrix on the qubits {gate.qubits}")
        return jnp.asarray(constant)
    known = ", ".join([*ROTATIONS, *_CONSTANTS, "evolution", "pauli_exp", "unitary"])
    raise InputError(f"gate: expected one of {known}, got {gate.name!r}")
