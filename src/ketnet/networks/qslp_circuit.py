"""The qSLP as one coherent circuit: control register, forks, neurons and majority vote."""

from dataclasses import replace

import numpy as np

from ketnet.quantum.circuit import Circuit, Gate


def coherent_circuit(
    neurons: list[Circuit], coefficients: np.ndarray, copies: int, angle: int | None
) -> Circuit:
    """The circuit whose output qubit has `<Z> = sum_j coefficients[j] (1 - 2 sigma(p_j))`.

    The qubits are, in order: the control register, the copies of the input, the spare register,
    a flag (for more than two neurons) and the counter of votes (for more than one copy).

    Args:
        neurons: One circuit for each neuron, read on its qubit 0.
        coefficients: Signed `beta_j^2`, whose magnitudes sum to 1.
        copies: The number of copies of the input.
        angle: The position of the control qubit's `RY` angle among the parameters, if it has one.
    """
    count, width = len(neurons), neurons[0].qubits
    threshold = (copies + 1) // 2
    sizes = [(count - 1).bit_length(), *[width] * copies, width * (count > 1), int(count > 2)]
    sizes.append((threshold - 1).bit_length() + 1 if copies > 1 else 0)
    ends = np.cumsum(sizes).tolist()
    control, *data, spare, flag, counter = (
        tuple(range(end - size, end)) for size, end in zip(sizes, ends, strict=True)
    )

    def neuron(index: int, register: tuple[int, ...]) -> list[Gate]:
        flip = [Gate("x", (0,))] * int(coefficients[index] < 0)  # 1 - 2 sigma(1 - p) changes sign
        gates = (*neurons[index].gates, *flip)
        return [replace(gate, qubits=tuple(register[q] for q in gate.qubits)) for gate in gates]

    def forked(switch: int, register: tuple[int, ...], inner: list[Gate]) -> list[Gate]:
        swaps = [Gate("cswap", (switch, *pair)) for pair in zip(register, spare, strict=True)]
        return swaps + inner + swaps

    gates = _superposition(control, np.sqrt(abs(coefficients)), angle)
    if count <= 2:
        for register in data:
            first = neuron(0, register)
            gates += forked(control[0], register, first + neuron(1, spare)) if control else first
    else:
        # Neuron j always acts on the spare register, which holds the input only in branch j.
        for index in range(count):
            zeros = _load(control, ~index)
            mark = [*zeros, Gate("mcx", control + flag), *zeros]
            forks = [forked(flag[0], register, neuron(index, spare)) for register in data]
            gates += mark + [gate for fork in forks for gate in fork] + mark
    if counter:
        gates += _vote([register[0] for register in data], counter, threshold)
    inputs = tuple(register[qubit] for register in data for qubit in neurons[0].inputs)
    return Circuit(ends[-1], inputs, ((counter or data[0])[0],), tuple(gates))


def _superposition(control: tuple[int, ...], beta: np.ndarray, angle: int | None) -> list[Gate]:
    """Gates that turn |0> into `sum_j beta_j |j>`."""
    if angle is not None:
        return [Gate("ry", control, (angle,))]
    if not control:
        return []
    normal = np.pad(beta, (0, (1 << len(control)) - len(beta)))
    normal[0] += 1
    reflection = np.outer(normal, normal) / normal[0] - np.eye(len(normal))
    return [Gate("unitary", control, matrix=reflection.astype(complex))]


def _load(register: tuple[int, ...], value: int) -> list[Gate]:
    """X gates on the qubits whose bit of `value` is set."""
    return [Gate("x", (qubit,)) for bit, qubit in enumerate(register[::-1]) if value >> bit & 1]


def _vote(voters: list[int], counter: tuple[int, ...], threshold: int) -> list[Gate]:
    """Count the ones from a start at which `threshold` of them carry into the top qubit."""
    gates = _load(counter, (1 << (len(counter) - 1)) - threshold)
    for voter in voters:
        for place, qubit in enumerate(counter):
            lower = counter[place + 1 :]
            gates.append(Gate("mcx" if lower else "cx", (voter, *lower, qubit)))
    return gates
