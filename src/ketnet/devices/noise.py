"""The errors of a device: from its calibration, from a `NoiseModel`, or depolarising."""

from collections.abc import Iterable
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Delay
from qiskit.providers import QubitProperties
from qiskit.transpiler import InstructionProperties, Target
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error
from qiskit_aer.noise.device import basic_device_gate_errors

from ketnet.devices.lowering import STANDARD_GATES
from ketnet.devices.synthesis import Qubits
from ketnet.devices.transpiling import instructions
from ketnet.errors import InputError

_CX_PROBABILITY, _SX_PROBABILITY = 3.14e-2, 1.18e-3
_depolarising = lru_cache(maxsize=256)(depolarizing_error)


def depolarising(scale: float = 1.0) -> NoiseModel:
    """The noise of the thesis's appendix D, which pairs it with `fake_melbourne`'s couplings.

    After a gate, its qubits are completely mixed with probability `scale * p`, where `p` is
    0.0314 for a two-qubit gate, 0.00118 for `sx` and `x`, and 0 for `rz`. Readout is perfect.
    """
    if not isinstance(scale, Real) or not 0 <= float(scale) * _CX_PROBABILITY <= 1:
        raise InputError(f"scale: expected a number from 0 to 31.8, got {scale!r}")
    model = NoiseModel()
    model.add_all_qubit_quantum_error(_depolarising(scale * _SX_PROBABILITY, 1), ["sx", "x"])
    model.add_all_qubit_quantum_error(
        _depolarising(scale * _CX_PROBABILITY, 2), ["cx", "cz", "ecr"]
    )
    return model


class Noise:
    """The error that follows each instruction."""

    def after(self, name: str, qubits: Qubits) -> Any:
        """Aer's `QuantumError` for an instruction on physical qubits, or None."""
        raise NotImplementedError

    def readout(self, qubit: int) -> np.ndarray:
        """The probability of each reading (column) given each true value (row)."""
        raise NotImplementedError

    def model(self, circuits: Iterable[QuantumCircuit]) -> NoiseModel:
        """A model for Aer that covers these circuits."""
        raise NotImplementedError

    def fingerprint(self) -> str:
        """Text that tells this noise from other noise on the same backend, in any process."""
        return ""


class Calibration(Noise):
    """The errors of `NoiseModel.from_backend`, built only for the gates that are used.

    `scale` multiplies the error of each gate and readout, and the rates of relaxation.
    """

    def __init__(self, target: Target, scale: float = 1.0) -> None:
        self.target, self.scale = target, scale
        self._relaxation = [(qubit.t1, qubit.t2) for qubit in target.qubit_properties or ()]

    def after(self, name: str, qubits: Qubits) -> Any:
        known = self.target[name].get(qubits)
        if known is None or name == "measure":
            return None
        times = tuple(self._relaxation[qubit] for qubit in qubits if self._relaxation)
        duration, error = (self.scale * (value or 0) for value in (known.duration, known.error))
        return _calibrated(name, duration, error, times)

    def readout(self, qubit: int) -> np.ndarray:
        known = self.target["measure"].get((qubit,))
        error = min(1.0, self.scale * (getattr(known, "error", None) or 0))
        return np.array([[1 - error, error], [error, 1 - error]])

    def model(self, circuits: Iterable[QuantumCircuit]) -> NoiseModel:
        used = {(item.name, place) for one in circuits for item, place in instructions(one)}
        model = NoiseModel(basis_gates=sorted({name for name, _ in used}))
        for name, qubits in sorted(used):
            if name == "measure":
                model.add_readout_error(ReadoutError(self.readout(qubits[0])), qubits)
            elif (error := self.after(name, qubits)) is not None:
                model.add_quantum_error(error, name, qubits)
        return model


@lru_cache(maxsize=4096)
def _calibrated(name: str, duration: float, error: float, times: tuple[Any, ...]) -> Any:
    gate = STANDARD_GATES[name]
    properties = [QubitProperties(t1, t2) for t1, t2 in times] or None
    target = Target(num_qubits=gate.num_qubits, qubit_properties=properties)
    place = tuple(range(gate.num_qubits))
    target.add_instruction(gate, {place: InstructionProperties(duration, error)})
    errors = basic_device_gate_errors(target=target, thermal_relaxation=bool(times))
    return errors[0][2] if errors else None


class Modelled(Noise):
    """The errors of a `NoiseModel`. Aer has no public way to look one up, hence its fields."""

    def __init__(self, model: NoiseModel, target: Target) -> None:
        if not isinstance(model, NoiseModel):
            raise InputError(f"noise_model: expected Aer's NoiseModel, got {type(model).__name__}")
        for width in (1, 2):
            noisy = [name for name in model.noise_instructions if _gate_width(name) == width]
            if noisy and not set(noisy) & set(target.operation_names):
                native = [name for name in target.operation_names if _gate_width(name) == width]
                raise InputError(
                    f"noise_model: its errors on {', '.join(noisy)} would never apply, because "
                    f"the backend runs {', '.join(sorted(native))}"
                )
        self._model = model

    def require_representable(self) -> None:
        """Refuse a model that is more than a channel for each gate and a flip for each bit."""
        model = self._model
        # Circuits hold no delays, so the pass that `from_backend` adds for them has no effect.
        if any(getattr(step, "_ops", None) != (Delay,) for step in model._custom_noise_passes):
            fault = "a custom noise pass"
        elif any(len(qubits) > 1 for qubits in model._local_readout_errors):
            fault = "a readout error that is correlated between qubits"
        elif labels := set(model.noise_instructions) - {*STANDARD_GATES, *model.basis_gates}:
            fault = f"errors on the labelled gates {sorted(labels)}"
        else:
            return
        raise InputError(f"noise_model: Noisy cannot represent {fault}; Sampler runs it in Aer")

    def after(self, name: str, qubits: Qubits) -> Any:
        default = self._model._default_quantum_errors.get(name)
        return self._model._local_quantum_errors.get(name, {}).get(qubits, default)

    def readout(self, qubit: int) -> np.ndarray:
        default = self._model._default_readout_error
        error = self._model._local_readout_errors.get((qubit,), default)
        return np.eye(2) if error is None else np.asarray(error.probabilities)

    def model(self, circuits: Iterable[QuantumCircuit]) -> NoiseModel:
        return self._model

    def fingerprint(self) -> str:
        errors = self._model.to_dict(serializable=True)["errors"]
        return repr([{**error, "id": None} for error in errors])


def _gate_width(name: str) -> int:
    is_gate = name in STANDARD_GATES and name not in ("measure", "reset", "delay", "id")
    return STANDARD_GATES[name].num_qubits if is_gate else 0


def uncoupled_target(model: NoiseModel | None) -> Target:
    """A device that couples all qubits and runs the gates of `model`, or IBM's."""
    names = model.basis_gates if isinstance(model, NoiseModel) else ["rz", "sx", "x", "cx"]
    gates = [name for name in names if _gate_width(name) in (1, 2)]
    return Target.from_configuration([*gates, "measure", "reset"])
