"""Where a cost is evaluated: exactly, under simulated noise, or from shots.

All but `Device` and `Exact` need the extra `qiskit`.
"""

from typing import Any

import lazy_loader

from ketnet.devices.extra import require_qiskit

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name in __all__ and name not in ("Device", "Exact"):
        require_qiskit()
    return _load(name)
