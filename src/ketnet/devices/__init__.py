"""Where a cost is evaluated: exactly, under simulated noise, or from shots.

All but `Device`, `DeviceError` and `Exact` need the extra `qiskit`.
"""

import importlib
from typing import Any

from ketnet.errors import DeviceError

_NAMES = {
    "Device": "base",
    "Exact": "exact",
    "Noisy": "noisy",
    "Sampler": "sampler",
    "backend": "backends",
    "depolarising": "noise",
}

__all__ = ["DeviceError", *_NAMES]


def __getattr__(name: str) -> Any:
    if name not in _NAMES:
        raise AttributeError(f"module 'ketnet.devices' has no attribute {name!r}")
    if _NAMES[name] not in ("base", "exact"):
        importlib.import_module("ketnet.devices.extra").require_qiskit()
    return getattr(importlib.import_module(f"ketnet.devices.{_NAMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
