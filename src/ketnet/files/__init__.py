"""Readers and writers of the files that users bring. Each loads on first use."""

import importlib
from typing import Any

_NAMES = {
    "read_states": "states",
    "write_states": "states",
    "read_graph": "graphs",
    "read_pairs": "pairs",
    "read_table": "tables",
}

__all__ = [*_NAMES]


def __getattr__(name: str) -> Any:
    if name in _NAMES:
        return getattr(importlib.import_module(f"{__name__}.{_NAMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
