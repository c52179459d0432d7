"""Fast training of quantum neural networks.

Importing this package switches JAX to double precision. Names load on first use, so the import
itself does not load JAX.
"""

import importlib
import os
import sys
from typing import Any

__version__ = "0.1.0"

if "jax" in sys.modules:
    sys.modules["jax"].config.update("jax_enable_x64", True)
else:
    os.environ["JAX_ENABLE_X64"] = "1"

_MODULES = {
    "datasets": "data.datasets",
    "devices": "devices",
    "files": "files",
    "graph": "training.graph",
    "plots": "report.plots",
    "studies": "studies",
}

_NAMES = {
    "InputError": "errors",
    "TrainingError": "errors",
    "fidelity": "quantum.distances",
    "hilbert_schmidt": "quantum.distances",
    "random_states": "quantum.random",
    "random_density_matrices": "quantum.random",
    "random_unitary": "quantum.random",
    "StatePairs": "data.pairs",
    "Network": "networks.base",
    "Gate": "quantum.circuit",
    "Circuit": "quantum.circuit",
    "CanDQNN": "networks.can",
    "UnitaryDQNN": "networks.unitary",
    "QAOA": "networks.qaoa",
    "QSLP": "networks.qslp",
    "save": "storage.models",
    "load": "storage.models",
    "to_qiskit": "devices.export",
    "train": "training.train",
    "train_many": "training.train",
    "Task": "training.task",
    "Fit": "training.task",
    "QuantumBackprop": "training.optimizers",
    "fidelities": "training.scores",
    "mean_fidelity": "training.scores",
    "identity_fidelity": "training.scores",
    "QSLPClassifier": "estimators",
    "QSLPRegressor": "estimators",
    "sweep": "studies",
}

__all__ = [*_NAMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"ketnet.{_MODULES[name]}")
    if name in _NAMES:
        return getattr(importlib.import_module(f"ketnet.{_NAMES[name]}"), name)
    raise AttributeError(f"module 'ketnet' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
