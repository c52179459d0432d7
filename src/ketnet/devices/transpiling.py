"""Transpiling a pattern of gates once, with every angle free, onto the best qubits."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache
from math import log
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.transpiler import Target, TranspilerError, generate_preset_pass_manager

from ketnet.devices.lowering import fixed_gate
from ketnet.devices.synthesis import Qubits
from ketnet.errors import InputError

#: For each gate its name, its qubits and, for a rotation, where its angle comes from.
Pattern = tuple[tuple[str, Qubits, str | None], ...]

SOURCES = ("constant", "network", "left", "right")
_TRIALS = 8


@dataclass(frozen=True)
class Hardware:
    """A backend's gates and calibration. Equal ones share their transpiled circuits."""

    name: str
    layout: Qubits | None
    fingerprint: str
    target: Target = field(compare=False, repr=False)

    @classmethod
    def of(cls, name: str, target: Target, layout: Any = None) -> "Hardware":
        """Check a layout against the target, and take note of the calibration."""
        if layout is not None:
            array, count = np.asarray(layout), target.num_qubits or 1000
            valid = array.ndim == 1 and array.dtype.kind in "iu" and len(set(layout)) == len(array)
            if not valid or array.min() < 0 or array.max() >= count:
                raise InputError(
                    f"layout: expected distinct qubits from 0 to {count - 1}, got {layout!r}"
                )
            layout = tuple(array.tolist())
        errors = [
            (gate, qubits, getattr(known, "error", None))
            for gate, places in target.items()
            for qubits, known in places.items()
        ]
        digest = hashlib.sha256(repr(sorted(map(repr, errors))).encode())
        return cls(name, layout, digest.hexdigest(), target)

    def require_width(self, qubits: int, job: str) -> None:
        """Refuse a circuit that does not fit."""
        room = self.target.num_qubits if self.layout is None else len(self.layout)
        if room and qubits > room:
            holder = self.name if self.layout is None else "the layout"
            raise InputError(f"{job} needs {qubits} qubits, but {holder} has {room}")

    def require_working(self, circuit: QuantumCircuit) -> None:
        """Refuse a circuit with a gate that the calibration reports as always failing."""
        for item, qubits in instructions(circuit):
            if _error(self.target, item.name, qubits) >= 1:
                raise InputError(
                    f"the circuit needs {item.name} on qubits {list(qubits)}, which {self.name} "
                    "reports as broken; choose another layout or backend"
                )


@dataclass(frozen=True, eq=False)
class Template:
    """A transpiled circuit in which each rotation of the pattern is an `rz` with its own *slot*.

    Attributes:
        circuit: The circuit. Element `i` of its parameter vector is slot `i`.
        sources: For each slot, where its angle comes from.
        order: The slots in the order of `circuit.parameters`.
        measured: For each classical bit, the physical qubit that is read into it.
    """

    circuit: QuantumCircuit
    sources: np.ndarray
    order: np.ndarray
    measured: Qubits


@lru_cache(maxsize=64)
def template(hardware: Hardware, pattern: Pattern, qubits: int, measured: Qubits) -> Template:
    """The best of several transpilations, by the chance that no gate or readout fails."""
    sources = np.array([source for _, _, source in pattern if source])
    slots = iter(ParameterVector("angle", len(sources)))
    circuit = QuantumCircuit(qubits, len(measured), name="ketnet")
    for name, place, source in pattern:
        if not source:
            circuit.append(fixed_gate(name, len(place)), place)
        elif name == "rz":
            circuit.rz(next(slots), place)
        else:
            circuit.sx(place)
            circuit.rz(next(slots), place)
            circuit.sxdg(place)
    circuit.measure(measured, range(len(measured)))

    target = hardware.target
    layout = hardware.layout and list(hardware.layout[:qubits])
    trials = _TRIALS if target.build_coupling_map() and len(pattern) < 2000 else 1
    try:
        candidates = [
            generate_preset_pass_manager(
                2, target=target, initial_layout=layout, seed_transpiler=seed
            ).run(circuit)
            for seed in range(trials)
        ]
    except TranspilerError as error:
        raise InputError(f"{hardware.name} cannot run this circuit: {error.message}") from None
    best = min(candidates, key=lambda candidate: _risk(candidate, target))
    reads = {
        best.find_bit(item.clbits[0]).index: best.find_bit(item.qubits[0]).index
        for item in best
        if item.name == "measure"
    }
    order = np.array([parameter.index for parameter in best.parameters], dtype=int)
    return Template(best, sources, order, tuple(reads[bit] for bit in range(len(measured))))


def instructions(circuit: QuantumCircuit) -> list[tuple[Any, Qubits]]:
    """Each instruction but barriers, with its qubits as numbers."""
    numbers = {qubit: number for number, qubit in enumerate(circuit.qubits)}
    return [
        (item, tuple(numbers[qubit] for qubit in item.qubits))
        for item in circuit
        if item.name != "barrier"
    ]


def _error(target: Target, name: str, qubits: Qubits) -> float:
    return getattr(target[name].get(qubits), "error", None) or 0


def _risk(circuit: QuantumCircuit, target: Target) -> float:
    """Minus the logarithm of the chance of no error. Without a calibration, it counts CX gates."""
    risk = 0.0
    for item, qubits in instructions(circuit):
        error = _error(target, item.name, qubits) or 1e-9 * (len(qubits) - 1)
        risk -= log(max(1 - error, 1e-9))
    return risk
