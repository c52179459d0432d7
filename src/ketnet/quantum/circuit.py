"""A network stated as gates. Export, noise and hardware all derive from this description."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Gate:
    """One gate. In its matrix, the first of `qubits` is the most significant.

    | name | parameters | matrix |
    |---|---|---|
    | `u` | theta, phi, lambda | Qiskit's `UGate` |
    | `can` | a, b, c | `RXX(a) RYY(b) RZZ(c)`, with `RXX(a) = exp(-i a XX / 2)` |
    | `rx`, `ry`, `rz`, `cx`, ... | as in Qiskit | Qiskit's standard gate of that name |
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
