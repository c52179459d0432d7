"""Networks as Qiskit circuits, OpenQASM and drawings."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ketnet.devices.extra import require_qiskit
from ketnet.errors import InputError
from ketnet.limits import require_memory
from ketnet.quantum.circuit import Circuit, Gate

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

#: Gates that both `qelib1.inc` and `stdgates.inc` define, so that every reader knows them.
_PORTABLE = ["rz", "ry", "rx", "u3", "cx", "cz", "ccx", "h", "x", "y", "z", "s", "sdg", "t", "tdg"]


def to_qiskit(
    net: Any,
    parameters: Any = None,
    *,
    reuse_qubits: bool = False,
    elementary: bool = False,
    **options: Any,
) -> QuantumCircuit:
    """A network as a Qiskit circuit, without measurements.

    `metadata["inputs"]` and `metadata["outputs"]` list qubits in Qiskit's order, least
    significant first. So after `prepare_state(x, inputs)`, this circuit leaves `net(x)` on
    the output qubits. All other qubits start in |0>.

    Args:
        net: A network, a fitted estimator, or a bare `Circuit`.
        parameters: The parameter vector, if it is not the network's own.
        reuse_qubits: Reset discarded qubits and use them again, so that a deep network needs only
            the qubits of two neighbouring layers.
        elementary: Use only rotations, CX and other gates that every OpenQASM reader knows.
        options: Passed to the network's `circuit` method, such as a qSLP's `output`.
    """
    require_qiskit()
    from qiskit import QuantumCircuit, transpile

    from ketnet.devices import lowering

    if not isinstance(net, Circuit) and not hasattr(net, "circuit"):
        raise InputError(f"net: expected a network or a fitted model, got {type(net).__name__}")
    circuit = net if isinstance(net, Circuit) else net.circuit(**options)
    vector = np.asarray(getattr(net, "parameters", ()) if parameters is None else parameters, float)
    needed = max((max(gate.parameters, default=-1) + 1 for gate in circuit.gates), default=0)
    if vector.ndim != 1 or len(vector) < needed or not np.isfinite(vector).all():
        raise InputError(f"parameters: expected {needed} finite numbers, got shape {vector.shape}")
    if reuse_qubits:
        circuit = _reused(circuit)

    def placed(qubits: tuple[int, ...]) -> list[int]:
        return [circuit.qubits - 1 - qubit for qubit in qubits]

    result = QuantumCircuit(circuit.qubits, name=getattr(net, "kind", "ketnet"))
    if elementary:
        lowered = lowering.lower(circuit, len(vector))
        values = lowering.variables(lowered.synthesised, vector) if len(vector) else vector
        for name, qubits, angle, index, scale in lowered.ops:
            if angle is None:
                result.append(lowering.fixed_gate(name, len(qubits)), placed(qubits))
            else:
                angle = angle if index is None else angle + scale * values[index]
                getattr(result, name)(float(angle), placed(qubits))
        basis = [*_PORTABLE, "reset"]
        result = transpile(
            result, basis_gates=basis, optimization_level=0, qubits_initially_zero=False
        )
    else:
        for gate in circuit.gates:
            _append(result, gate, vector[list(gate.parameters)], placed(gate.qubits))
    result.metadata = {
        "inputs": placed(circuit.inputs)[::-1],
        "outputs": placed(circuit.outputs)[::-1],
    }
    return result


def to_qasm(circuit: QuantumCircuit, version: int = 2) -> str:
    """An elementary circuit of `to_qiskit` as OpenQASM 2 or 3, with its qubits in comments."""
    from qiskit import qasm2, qasm3

    # Constants such as pi/2 would be rounded to, within 1e-9.
    text = qasm3.dumps(circuit, disable_constants=True) if version == 3 else qasm2.dumps(circuit)
    first, rest = text.split("\n", 1)
    notes = [f"// {name}: {qubits}" for name, qubits in circuit.metadata.items()]
    return "\n".join([first, *notes, "// (least significant first)", rest.rstrip(), ""])


def _append(result: QuantumCircuit, gate: Gate, angles: np.ndarray, qubits: list[int]) -> None:
    from ketnet.devices import lowering

    if gate.name == "can":
        for name, angle in zip(("rxx", "ryy", "rzz"), angles, strict=True):
            getattr(result, name)(angle, *qubits)
    elif gate.name in ("unitary", "evolution", "pauli_exp"):
        from scipy.linalg import expm

        size = 16 * 4 ** len(qubits)
        require_memory(size * (len(result) + 8), f"a circuit with gates on {len(qubits)} qubits")
        if gate.name == "pauli_exp":
            matrix = lowering.pauli_exponentials(angles[None])[0]
        else:
            matrix = expm(-1j * angles[0] * gate.matrix) if len(angles) else gate.matrix
        result.unitary(matrix, qubits[::-1], label="exp(-itH)" if len(angles) == 1 else "U")
    else:
        standard = lowering.fixed_gate(gate.name, len(qubits))
        result.append(standard.base_class(*angles) if len(angles) else standard, qubits)


def _reused(circuit: Circuit) -> Circuit:
    from ketnet.devices.lowering import reuse

    wires, resets = reuse([gate.qubits for gate in circuit.gates], circuit.inputs, circuit.outputs)
    gates = []
    for position, gate in enumerate(circuit.gates):
        gates += [Gate("reset", (wire,)) for wire in resets.get(position, ())]
        gates.append(replace(gate, qubits=tuple(wires[qubit] for qubit in gate.qubits)))
    inputs, outputs = (tuple(map(wires.get, ends)) for ends in (circuit.inputs, circuit.outputs))
    return Circuit(max(wires.values()) + 1, inputs, outputs, tuple(gates))  # type: ignore[arg-type]
