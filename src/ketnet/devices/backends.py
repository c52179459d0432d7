"""Finding a Qiskit backend by name, and telling simulated ones from real ones."""

from functools import cache
from typing import Any

from qiskit.primitives import StatevectorSampler
from qiskit.providers import BackendV2
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2 as AerSamplerV2

from ketnet.devices.ibm import real_backend
from ketnet.errors import InputError


def backend(name: str, *, real: bool = False) -> BackendV2:
    """A backend by name.

    Args:
        name: A snapshot of an IBM device, as `fake_casablanca`, `casablanca` or
            `FakeCasablancaV2`; or `aer`, which has no noise and couples all qubits.
        real: Ask IBM for the real device, through the account that Qiskit has saved. Without
            this, nothing is ever contacted.
    """
    if real and name.lower().startswith(("aer", "fake")):
        raise InputError(f"backend: {name!r} is simulated, but a real device was asked for")
    if real:
        return real_backend(name)
    if name.lower() == "aer":
        return AerSimulator()
    key = _plain(name)
    if key not in _snapshots():
        hint = "; a real device needs real=True (--real)" if key.startswith("ibm") else ""
        known = ", ".join(sorted(kind.backend_name for kind in _snapshots().values()))
        raise InputError(f"backend: {name!r} is unknown{hint}. Expected one of aer, {known}")
    return _snapshot(key)


def as_backend(value: Any) -> BackendV2:
    """`value` if it is a backend, or the simulated one of that name."""
    if isinstance(value, str):
        return backend(value)
    if not isinstance(value, BackendV2):
        raise InputError(
            f"backend: expected a Qiskit backend or its name, got {type(value).__name__}"
        )
    return value


def runs_locally(device: BackendV2, sampler: Any) -> bool:
    """Whether shots would be simulated, given a user's own sampler or None."""
    if sampler is None:
        if not _is_simulated(device) and getattr(device, "service", None) is None:
            raise InputError(
                f"sampler: {device.name} is not IBM's, so pass its provider's SamplerV2"
            )
        return _is_simulated(device)
    if not hasattr(sampler, "run"):
        raise InputError(f"sampler: expected a SamplerV2, got {type(sampler).__name__}")
    if isinstance(sampler, StatevectorSampler | AerSamplerV2):
        return True
    own = getattr(sampler, "backend", None)
    own = (own() if callable(own) else own) or device
    if not _is_simulated(own) and own.name != device.name:
        raise InputError(f"sampler: expected one on {device.name}, got one on {own.name}")
    return _is_simulated(own)


def _is_simulated(device: BackendV2) -> bool:
    """Whether a backend is known to be a local simulator. Any other may cost money."""
    if isinstance(device, AerSimulator | GenericBackendV2 | BasicSimulator):
        return True
    from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

    return isinstance(device, FakeBackendV2)


def _plain(name: str) -> str:
    return name.lower().replace("_", "").removeprefix("fake").removesuffix("v2")


@cache
def _snapshots() -> dict[str, Any]:
    from qiskit_ibm_runtime import fake_provider

    kinds = [kind for kind in vars(fake_provider).values() if hasattr(kind, "backend_name")]
    return {_plain(kind.backend_name): kind for kind in kinds}


@cache
def _snapshot(key: str) -> BackendV2:
    return _snapshots()[key]()
