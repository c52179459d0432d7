"""A network's gates as fixed gates and rotations whose angles are affine in its parameters.

One shift rule for each rotation, with the chain rule, then gives exact gradients. A `pauli_exp`
gate has no such form. Its angles are synthesised for each value of the parameters and join them as
further *variables*.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import MCXGate, get_standard_gate_name_mapping
from qiskit.quantum_info import SparsePauliOp, pauli_basis

from ketnet.devices import synthesis
from ketnet.devices.synthesis import Op, Qubits
from ketnet.errors import InputError
from ketnet.limits import require_memory
from ketnet.quantum.circuit import Circuit, Gate
from ketnet.quantum.states import adjoint

CAN_GATES = ("short", "thesis")
STANDARD_GATES = get_standard_gate_name_mapping()

#: For each synthesised gate, the positions of its Pauli coefficients among the parameters.
Synthesised = tuple[tuple[int, ...], ...]


class Lowered(NamedTuple):
    """A circuit as `Op`s."""

    ops: list[Op]
    qubits: int
    inputs: Qubits
    outputs: Qubits
    parameters: int = 0
    synthesised: Synthesised = ()


def lower(
    circuit: Circuit, parameters: int, can_gate: str = "short", cross: bool = False
) -> Lowered:
    """Rewrite a circuit as fixed gates and rotations.

    Args:
        circuit: The network's gates.
        parameters: The length of its parameter vector.
        can_gate: `short` for three CX gates in a CAN gate, `thesis` for six.
        cross: Let each short CAN gate also swap its qubits, which is free, as
            `SWAP = CAN(pi/2, pi/2, pi/2)`. A layer's qubits then pass through the next layer's
            on a line, and need no routing.
    """
    dense = [gate for gate in circuit.gates if gate.matrix is not None or gate.name == "pauli_exp"]
    require_memory(sum(2000 * 4 ** len(gate.qubits) for gate in dense), "synthesising the gates")
    wires = list(range(circuit.qubits))
    ops: list[Op] = []
    synthesised, count = [], parameters
    for (name, logical), run in groupby(circuit.gates, lambda gate: (gate.name, gate.qubits)):
        if name == "evolution":
            ops += _evolutions(tuple(wires[qubit] for qubit in logical), list(run))
            continue
        for gate in run:
            qubits = tuple(wires[qubit] for qubit in logical)
            if name == "pauli_exp":
                synthesised.append(tuple(gate.parameters))
                for op in synthesis.unitary(qubits, np.eye(1 << len(qubits), dtype=complex)[None]):
                    ops.append(op if op.angle is None else Op(op.name, op.qubits, 0.0, count, 1.0))
                    count += op.angle is not None
            elif name == "can" and can_gate == "short":
                ops += synthesis.can(qubits, [cross * np.pi / 2] * 3, gate.parameters)
                if cross:
                    wires[logical[0]], wires[logical[1]] = qubits[::-1]
            else:
                ops += _gate(gate, qubits)
    outputs = tuple(wires[qubit] for qubit in circuit.outputs)
    return Lowered(
        ops, circuit.qubits, tuple(circuit.inputs), outputs, parameters, tuple(synthesised)
    )


def variables(synthesised: Synthesised, parameters: Any) -> np.ndarray:
    """Parameter vectors, `(..., P)`, followed by the angles of the synthesised gates."""
    vectors = np.asarray(parameters, dtype=float).reshape(-1, parameters.shape[-1])
    columns = [vectors]
    for positions in synthesised:
        distinct, rows = np.unique(vectors[:, positions], axis=0, return_inverse=True)
        matrices = pauli_exponentials(distinct)
        qubits = tuple(range(len(positions).bit_length() // 2))
        columns.append(synthesis.angles_of(synthesis.unitary(qubits, matrices))[rows])
    return np.hstack(columns).reshape(*parameters.shape[:-1], -1)


def pauli_exponentials(coefficients: np.ndarray) -> np.ndarray:
    """`exp(i sum_a k_a P_a)` for each row of `coefficients`. Callbacks must not use JAX."""
    strings = pauli_basis(coefficients.shape[1].bit_length() // 2)
    values, vectors = np.linalg.eigh([SparsePauliOp(strings, k).to_matrix() for k in coefficients])
    return (vectors * np.exp(1j * values)[:, None]) @ adjoint(vectors)


def fixed_gate(name: str, width: int) -> Any:
    """Qiskit's gate of this name."""
    if name == "mcx":
        return MCXGate(width - 1)
    if name not in STANDARD_GATES:
        raise InputError(f"circuit: expected one of Qiskit's standard gates, got {name!r}")
    return STANDARD_GATES[name]


def reuse(
    places: Sequence[Qubits], inputs: Qubits, outputs: Qubits
) -> tuple[dict[int, int], dict[int, list[int]]]:
    """Put fresh qubits on the wires of discarded ones.

    Args:
        places: The qubits of each gate, in time order.
        inputs: Qubits that are there from the start.
        outputs: Qubits that stay to the end.

    Returns:
        The wire of each qubit, and for a gate's position the wires to reset before it.
    """
    last = {qubit: position for position, place in enumerate(places) for qubit in place}
    wires = {qubit: wire for wire, qubit in enumerate(inputs)}
    free: list[int] = []
    resets: dict[int, list[int]] = {}
    for position, place in enumerate([*places, outputs]):
        for qubit in place:
            if qubit in wires:
                continue
            if free and position < len(places):
                resets.setdefault(position, []).append(free[0])
                wires[qubit] = free.pop(0)
            else:
                wires[qubit] = max(wires.values(), default=-1) + 1
        free += [wires[q] for q in place if q not in outputs and last[q] == position]
    return wires, resets


def _gate(gate: Gate, qubits: Qubits) -> list[Op]:
    if gate.name == "unitary":
        return _constants(synthesis.unitary(qubits, np.asarray(gate.matrix, dtype=complex)[None]))
    if gate.name == "can":
        ops = []
        for name, index in zip(("rxx", "ryy", "rzz"), gate.parameters, strict=True):
            # A free angle of 0 keeps the transpiler from merging neighbouring CX gates.
            ops += [*_gate(Gate(name, qubits, (index,)), qubits), Op("rz", qubits[1:], 0.0)]
        return ops
    if gate.name == "u":
        theta, phi, lam = gate.parameters
        turns = ("rz", lam), ("ry", theta), ("rz", phi)
        return [Op(name, qubits, 0.0, index, 1.0) for name, index in turns]
    if not gate.parameters:
        return [Op(gate.name, qubits)]
    return [
        op._replace(
            qubits=tuple(qubits[q] for q in op.qubits),
            variable=None if op.variable is None else gate.parameters[op.variable],
        )
        for op in _standard(gate.name)
    ]


@cache
def _standard(name: str) -> list[Op]:
    """A standard gate with parameters, from Qiskit's own rules."""
    gate = fixed_gate(name, 0)
    circuit = QuantumCircuit(gate.num_qubits)
    circuit.append(gate, circuit.qubits)
    basis = ["rz", "ry", "cx", "h", "s", "sdg", "sx", "sxdg"]
    ops = []
    for item in transpile(circuit, basis_gates=basis, optimization_level=0):
        op = Op(item.name, tuple(circuit.find_bit(qubit).index for qubit in item.qubits))
        if not item.params:
            ops.append(op)
        elif not item.is_parameterized():
            ops.append(op._replace(angle=float(item.params[0])))
        else:
            angle = item.params[0]
            offset = float(angle.bind(dict.fromkeys(angle.parameters, 0.0)))
            for index, parameter in enumerate(gate.params):
                if parameter in angle.parameters:
                    ops.append(Op(*op[:2], offset, index, float(angle.gradient(parameter))))
                    offset = 0.0
    return ops


def _evolutions(qubits: Qubits, gates: list[Gate]) -> list[Op]:
    """Each `exp(-i t H)` as a diagonal in the eigenbasis of `H`, with merged changes of basis.

    A change of basis is synthesised only up to phases, which the next diagonal makes up, and it
    takes over the closing CX of the diagonal before it.
    """
    size = 1 << len(qubits)
    closing = np.arange(size) ^ (np.arange(size) >= max(size // 2, 1)) * (size > 2)
    eigh = _remembered(np.linalg.eigh)

    @_remembered
    def step(generator: np.ndarray, owed: np.ndarray) -> list[Op]:
        energies, basis = eigh(generator)
        change, phases = synthesis.unitary_up_to_phases(qubits, adjoint(basis) @ owed)
        turns = synthesis.diagonal(qubits, np.stack([phases, -energies]))
        return _constants(change) + [
            op if op.angle is None else Op(*op[:2], op.angle[0], 0, op.angle[1])
            for op in (turns[:-1] if size > 2 else turns)
        ]

    ops, owed = [], np.eye(size, dtype=complex)
    for gate in gates:
        generator = np.asarray(gate.matrix, dtype=complex)
        index = gate.parameters[0]
        ops += [
            op if op.variable is None else op._replace(variable=index)
            for op in step(generator, owed)
        ]
        owed = eigh(generator)[1][:, closing]
    return ops + _constants(synthesis.unitary(qubits, owed[None]))


def _remembered(function: Callable[..., Any]) -> Callable[..., Any]:
    """Cache a function of arrays by their contents."""
    known: dict[tuple[bytes, ...], Any] = {}

    def lookup(*arrays: np.ndarray) -> Any:
        key = tuple(array.tobytes() for array in arrays)
        if key not in known:
            known[key] = function(*arrays)
        return known[key]

    return lookup


def _constants(ops: list[Op]) -> list[Op]:
    """The gates of a batch of one, with plain numbers as angles."""
    return [op if op.angle is None else op._replace(angle=op.angle.item()) for op in ops]
