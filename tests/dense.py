"""A slow, obvious simulator in NumPy that shares no code with the engine."""

from functools import reduce
from itertools import pairwise, product
from pathlib import Path

import numpy as np
from scipy.linalg import expm, sqrtm

PAULIS = [np.eye(2), np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])]


def reference(name):
    """The arrays of a file in tests/reference."""
    with np.load(Path(__file__).parent / "reference" / f"{name}.npz") as file:
        return dict(file)


def perceptrons(values, prefix="U"):
    """The matrices `prefix_l_j` of a reference file, by layer."""
    widths = values["widths"][1:]
    return [[values[f"{prefix}_{k}_{j}"] for j in range(m)] for k, m in enumerate(widths)]


def projectors(states):
    states = np.asarray(states)
    return states if states.ndim == 3 else np.array([np.outer(x, x.conj()) for x in states])


def embed(gate, qubits, total):
    """`gate` on the given qubits, as a matrix on all of them."""
    order = [*qubits, *(q for q in range(total) if q not in qubits)]
    full = np.kron(gate, np.eye(2 ** (total - len(qubits)))).reshape([2] * 2 * total)
    back = np.argsort(order)
    return full.transpose(*back, *(back + total)).reshape(2**total, -1)


def u(theta, phi, lam):
    c, s = np.cos(theta / 2), np.sin(theta / 2)
    return np.array(
        [[c, -np.exp(1j * lam) * s], [np.exp(1j * phi) * s, np.exp(1j * (phi + lam)) * c]]
    )


def can(angles):
    return expm(-0.5j * sum(a * np.kron(p, p) for a, p in zip(angles, PAULIS[1:], strict=True)))


def through(rho, gates, total, outputs):
    """Add qubits in |0>, apply (matrix, qubits) gates, and keep the last `outputs` qubits."""
    ground = np.eye(2**total // len(rho))[0]
    rho = np.kron(rho, np.outer(ground, ground))
    for gate, qubits in gates:
        full = embed(gate, qubits, total)
        rho = full @ rho @ full.conj().T
    rest = 2 ** (total - outputs)
    return np.trace(rho.reshape(rest, 2**outputs, rest, 2**outputs), axis1=0, axis2=2)


def outputs(net, states, parameters=None):
    """What `net(states)` should be, for any of the three networks."""
    values = iter(np.asarray(net.parameters if parameters is None else parameters))

    def take(count):
        return [next(values) for _ in range(count)]

    layers = []
    for n, m in pairwise(net.widths):
        if net.kind == "qaoa":
            pair, qubits = np.asarray(net.generators), range(max(n, m))
            gates = [(expm(-1j * t * pair[k % 2]), qubits) for k, t in enumerate(values)]
        elif net.kind == "can":
            gates = [(u(*take(3)), [i]) for i in range(n)]
            gates += [(can(take(3)), [i, n + j]) for j in range(m) for i in range(n)]
        else:
            strings = [reduce(np.kron, string) for string in product(PAULIS, repeat=n + 1)]
            gates = [
                (expm(1j * np.tensordot(take(len(strings)), strings, 1)), [*range(n), n + j])
                for j in range(m)
            ]
        layers.append((gates, max(n, m) if net.kind == "qaoa" else n + m, m))
    if net.kind == "can":
        layers.append(([(u(*take(3)), [j]) for j in range(m)], m, m))
    return np.array(
        [reduce(lambda x, layer: through(x, *layer), layers, rho) for rho in projectors(states)]
    )


def fidelity(rho, sigma):
    """Of two density matrices of full rank."""
    root = sqrtm(rho)
    return np.trace(sqrtm(root @ sigma @ root)).real ** 2


def gradient(function, point, step=1e-4):
    """Central differences of fourth order."""

    def slope(direction):
        values = [function(point + k * step * direction) for k in (-2, -1, 1, 2)]
        return np.dot([1, -8, 8, -1], values) / (12 * step)

    return np.array([slope(direction) for direction in np.eye(len(point))])
