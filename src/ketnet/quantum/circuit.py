"""A network stated as gates. Export, noise and hardware all derive from this description."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Gate:
    """One gate. In its matrix, the first of `qubits` is the most significant.

    | name | parameters | matrix |
    |---|---|---|
    | `u` | theta, phi, lambda | Qiskit's `UGate` |
    | `can` | a, b, c | `RXX(a) RYY(b) RZZ(c)`, with `RXX(a) = exp(-i a XX / 2)` |
    | `rx`, `ry`, `rz`, `rxx`, `ryy`, `rzz` | the angle | Qiskit's gate of that name |
    | `x`, `y`, `z`, `h`, `cx`, `cz`, `swap` | none | Qiskit's gate of that name |
    | `evolution` | t | `exp(-i t H)` for the Hermitian `matrix` H |
    | `pauli_exp` | one for each Pauli string | `exp(i sum_a k_a P_a)`, in the order IXYZ |
    | `unitary` | none | `matrix` |

    Attributes:
        name: The kind of gate.
        qubits: The qubits that it acts on.
        parameters: The positions of its angles in the network's parameter vector.
        matrix: A constant matrix, for the kinds that take one.
    """

    name: str
    qubits: tuple[int, ...]
    parameters: tuple[int, ...] | range = ()
    matrix: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Circuit:
    """Gates in time order.

    The state enters on `inputs` and leaves on `outputs`, most significant qubit first. All other
    qubits start in |0> and are discarded after their last gate.
    """

    qubits: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    gates: tuple[Gate, ...]


def chain(stages: Sequence[Circuit]) -> Circuit:
    """Join circuits so that the outputs of each are the inputs of the next."""
    whole = stages[0]
    for stage in stages[1:]:
        fresh = [qubit for qubit in range(stage.qubits) if qubit not in stage.inputs]
        place = dict(zip(stage.inputs, whole.outputs, strict=True))
        place |= {qubit: whole.qubits + offset for offset, qubit in enumerate(fresh)}
        gates = [replace(g, qubits=tuple(place[q] for q in g.qubits)) for g in stage.gates]
        outputs = tuple(place[qubit] for qubit in stage.outputs)
        whole = Circuit(whole.qubits + len(fresh), whole.inputs, outputs, (*whole.gates, *gates))
    return whole


def dissipative(inputs: int, outputs: int, gates: Iterable[Gate]) -> Circuit:
    """A layer on its input qubits `0, 1, ...`, followed by its output qubits."""
    qubits = tuple(range(inputs + outputs))
    return Circuit(len(qubits), qubits[:inputs], qubits[inputs:], tuple(gates))
