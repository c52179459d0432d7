"""ketnet's networks rebuilt in general simulators, as fast as we could make them.

The JAX peers run in double precision, with `vmap` over pairs and runs, `scan` over epochs and one
`jit` around all. Each comes with its `native` gates and `fused`, with a CAN or u gate as one
matrix. All take the fidelity straight from the state vector. Nothing here imports ketnet.

A problem is a dict of `kind`, `widths`, and arrays with a leading axis of runs: `parameters`,
`inputs`, `targets`, `weights` of the targets, and where they apply `generators` and `laplacian`.
"""

from functools import reduce
from itertools import pairwise, product

import numpy as np

PAULIS = np.array([np.eye(2), [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], np.diag([1, -1])])
GAMMA = -0.5
RATE = 0.05


def can_gates(widths):
    """(name, qubits) of each u and CAN gate, in the order of their angles."""
    first = 0
    for n, m in pairwise(widths):
        yield from (("u", [first + i]) for i in range(n))
        yield from (("can", [first + i, first + n + j]) for j in range(m) for i in range(n))
        first += n
    yield from (("u", [first + j]) for j in range(widths[-1]))


def gates(kind, widths, parameters, run, fused):
    """(name, qubits, angles or matrix) of each gate."""
    import jax
    import jax.numpy as jnp

    if kind == "can":
        angles = parameters.reshape(-1, 3)
        theta, phi, lam = angles.T[..., None, None]
        cos, sin = jnp.cos(theta / 2), jnp.sin(theta / 2)
        u = jnp.block(
            [
                [cos, -jnp.exp(1j * lam) * sin],
                [jnp.exp(1j * phi) * sin, jnp.exp(1j * (phi + lam)) * cos],
            ]
        )
        bell = np.array([[1, 0, 0, 1], [1, 0, 0, -1], [0, 1, 1, 0], [0, 1, -1, 0]]) / np.sqrt(2)
        signs = np.array([np.diag(bell @ np.kron(p, p) @ bell.T).real for p in PAULIS[1:]])
        can = jnp.einsum("gb,bi,bj->gij", jnp.exp(-0.5j * angles @ signs), bell, bell)
        for at, (name, qubits) in enumerate(can_gates(widths)):
            matrix = u[at] if name == "u" else can[at]
            yield ("matrix", qubits, matrix) if fused else (name, qubits, angles[at])
    elif kind == "unitary":
        first = used = 0
        for n, m in pairwise(widths):
            strings = np.array([reduce(np.kron, s) for s in product(PAULIS, repeat=n + 1)])
            coefficients = parameters[used : used + m * len(strings)].reshape(m, -1)
            for j, generator in enumerate(jnp.tensordot(coefficients, strings, 1)):
                qubits = [*range(first, first + n), first + n + j]
                yield "matrix", qubits, jax.scipy.linalg.expm(1j * generator)
            first, used = first + n, used + coefficients.size
    else:
        energies, bases = run["eigensystem"]
        phases = jnp.exp(-1j * parameters.reshape(-1, 2, 1) * energies)
        steps = jnp.einsum("gik,lgk,gjk->lgij", bases, phases, bases.conj())
        for matrix in steps.reshape(-1, *bases.shape[1:]):
            yield "matrix", list(range(max(widths))), matrix


def pennylane(qubits):
    """A function from a start vector and gates to the final vector."""
    import pennylane as qml

    @qml.qnode(qml.device("default.qubit", wires=qubits), interface="jax", diff_method="backprop")
    def simulate(start, listed):
        qml.StatePrep(start, wires=range(qubits), validate_norm=False)
        for name, wires, value in listed:
            if name == "matrix":
                qml.QubitUnitary(value, wires)
            elif name == "u":
                qml.U3(*value, wires)
            else:
                for gate, angle in zip((qml.IsingXX, qml.IsingYY, qml.IsingZZ), value, strict=True):
                    gate(angle, wires)
        return qml.state()

    return simulate


def tensorcircuit(qubits):
    """A function from a start vector and gates to the final vector."""
    import tensorcircuit as tc

    tc.set_backend("jax")
    tc.set_dtype("complex128")

    def simulate(start, listed):
        circuit = tc.Circuit(qubits, inputs=start)
        for name, wires, value in listed:
            if name == "matrix":
                circuit.any(*wires, unitary=value)
            elif name == "u":
                circuit.u(*wires, theta=value[0], phi=value[1], lbd=value[2])
            else:
                for gate, angle in zip((circuit.rxx, circuit.ryy, circuit.rzz), value, strict=True):
                    gate(*wires, theta=angle)
        return circuit.state()

    return simulate


def jax_trainer(simulator, problem, epochs, fused):
    """A function that trains all runs with Adam, and returns their losses `(runs, epochs)`."""
    import jax
    import jax.numpy as jnp
    import optax

    jax.config.update("jax_enable_x64", True)
    kind, widths = problem["kind"], problem["widths"]
    qubits = max(widths) if kind == "qaoa" else sum(widths)
    simulate, adam = simulator(qubits), optax.adam(RATE)
    runs = {name: value for name, value in problem.items() if name not in ("kind", "widths")}
    if kind == "qaoa":
        runs["eigensystem"] = tuple(np.linalg.eigh(runs.pop("generators")))
    starts = np.kron(runs.pop("inputs"), np.eye(1, 2 ** (qubits - widths[0])))
    runs = jax.device_put(runs | {"starts": starts})

    def loss(parameters, run):
        listed = list(gates(kind, widths, parameters, run, fused))
        states = jax.vmap(lambda start: simulate(start, listed))(run["starts"])
        states = states.reshape(len(states), -1, 2 ** widths[-1])
        amplitudes = jnp.einsum("neo,no->ne", states, run["targets"].conj())
        value = 1 - run["weights"] @ (amplitudes.real**2 + amplitudes.imag**2).sum(axis=1)
        if "laplacian" in run:
            outputs = jnp.einsum("nei,nej->nij", states, states.conj()).reshape(len(states), -1)
            value -= GAMMA * 2 * jnp.vdot(outputs, run["laplacian"] @ outputs).real
        return value

    def train(run):
        def step(carry, _):
            value, gradient = jax.value_and_grad(loss)(carry[0], run)
            change, state = adam.update(gradient, carry[1])
            return (carry[0] + change, state), value

        return jax.lax.scan(step, (run["parameters"], adam.init(run["parameters"])), None, epochs)[
            1
        ]

    if len(starts) > 1:
        compiled = jax.jit(jax.vmap(train))
    else:
        compiled = jax.jit(lambda runs: train(jax.tree.map(lambda x: x[0], runs))[None])
    return lambda: np.asarray(compiled(runs))


def qulacs_trainer(problem, epochs):
    """The same for one run of a CAN network in Qulacs, with its adjoint gradient."""
    from qulacs import ParametricQuantumCircuit, QuantumState

    widths = problem["widths"]
    qubits, (inputs,), (targets,) = sum(widths), problem["inputs"], problem["targets"]
    rotations = {"u": [(2, 3), (0, 2), (1, 3)], "can": [(0, 1), (1, 2), (2, 3)]}
    circuits, order = [], []
    for ket in inputs:
        # The gradient starts from |0>, so a gate prepares the input. Qubit 0 is Qulacs's last.
        circuit, order = ParametricQuantumCircuit(qubits), []
        prepare = np.linalg.qr(np.column_stack([ket, np.eye(len(ket))]))[0]
        circuit.add_dense_matrix_gate(list(range(qubits - widths[0], qubits)), prepare)
        for at, (name, wires) in enumerate(can_gates(widths)):
            for angle, pauli in rotations[name]:
                placed = [qubits - 1 - wire for wire in wires]
                circuit.add_parametric_multi_Pauli_rotation_gate(placed, [pauli] * len(wires), 0)
                order.append(3 * at + angle)
        circuits.append(circuit)
    state = QuantumState(qubits)

    def train():
        parameters, losses = problem["parameters"][0].copy(), []
        mean, square = np.zeros((2, len(order)))
        for epoch in range(1, epochs + 1):
            value, gradient = 1.0, np.zeros(len(order))
            for circuit, target, weight in zip(
                circuits, targets, problem["weights"][0], strict=True
            ):
                for at, angle in enumerate(parameters[order]):
                    circuit.set_parameter(at, -angle)
                state.set_zero_state()
                circuit.update_quantum_state(state)
                amplitudes = state.get_vector().reshape(-1, len(target)) @ target.conj()
                value -= weight * np.vdot(amplitudes, amplitudes).real
                state.load(np.outer(amplitudes, target).ravel())
                gradient[order] += 2 * weight * np.array(circuit.backprop_inner_product(state))
            mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
            scale = np.sqrt(square / (1 - 0.999**epoch)) + 1e-8
            parameters -= RATE * mean / (1 - 0.9**epoch) / scale
            losses.append(value)
        return np.array([losses])

    return train


#: Each makes the trainer for a problem and a number of epochs.
PEERS = {
    "PennyLane": lambda *job: jax_trainer(pennylane, *job, fused=False),
    "PennyLane, fused": lambda *job: jax_trainer(pennylane, *job, fused=True),
    "TensorCircuit-NG": lambda *job: jax_trainer(tensorcircuit, *job, fused=False),
    "TensorCircuit-NG, fused": lambda *job: jax_trainer(tensorcircuit, *job, fused=True),
    "Qulacs": qulacs_trainer,
}
