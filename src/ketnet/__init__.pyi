from . import datasets, devices, files, graph, plots, studies
from .data.pairs import StatePairs
from .devices.export import to_qiskit
from .errors import DeviceError, InputError, TrainingError
from .estimators import QSLPClassifier, QSLPRegressor
from .networks.base import Network
from .networks.can import CanDQNN
from .networks.qaoa import QAOA
from .networks.qslp import QSLP
from .networks.unitary import UnitaryDQNN
from .quantum.circuit import Circuit, Gate
from .quantum.distances import fidelity, hilbert_schmidt
from .quantum.random import random_density_matrices, random_states, random_unitary
from .storage.models import load, save
from .studies import sweep
from .training.optimizers import QuantumBackprop
from .training.scores import fidelities, identity_fidelity, mean_fidelity
from .training.task import Fit, Task
from .training.train import train, train_many

__version__: str

__all__ = [
    "QAOA",
    "QSLP",
    "CanDQNN",
    "Circuit",
    "DeviceError",
    "Fit",
    "Gate",
    "InputError",
    "Network",
    "QSLPClassifier",
    "QSLPRegressor",
    "QuantumBackprop",
    "StatePairs",
    "Task",
    "TrainingError",
    "UnitaryDQNN",
    "datasets",
    "devices",
    "fidelities",
    "fidelity",
    "files",
    "graph",
    "hilbert_schmidt",
    "identity_fidelity",
    "load",
    "mean_fidelity",
    "plots",
    "random_density_matrices",
    "random_states",
    "random_unitary",
    "save",
    "studies",
    "sweep",
    "to_qiskit",
    "train",
    "train_many",
]
