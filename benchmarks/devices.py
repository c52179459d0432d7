"""Training under noise, against Aer and TensorCircuit-NG on the same circuit and noise.

    python benchmarks/devices.py            # speed
    python benchmarks/devices.py circuits   # two-qubit gates and identity costs
    python benchmarks/devices.py sizes      # other networks and costs on Noisy
    python benchmarks/devices.py rehearsal  # the shots that a rehearsal saves; takes minutes

The work is CAN 2-2 on 4 pairs on fake_casablanca. Each step is cost, gradient and Adam's update.
"""

import json
import sys
import tempfile
from functools import partial, reduce
from pathlib import Path

import numpy as np
from harness import best_time, duration, in_process, table, timed

BACKEND, EPOCHS, RATE, SHOTS = "fake_casablanca", 500, 0.05, 1024


def problem(seed=0, tests=4):
    import ketnet as kn

    train, test = kn.datasets.random_unitary(qubits=2, train=4, test=tests, seed=seed)
    return kn.CanDQNN([2, 2], seed=seed, start="thesis"), train, test


def fit_in_ketnet():
    """A whole fit, with transpilation and the identity cost, which the peer is spared."""
    import ketnet as kn

    kn.devices.backend(BACKEND)
    train, noisy, (net, data, _) = kn.train, kn.devices.Noisy, problem()

    def fit(epochs=EPOCHS):
        return train(net, data, epochs=epochs, learning_rate=RATE, device=noisy(BACKEND))

    cold, result = timed(fit)
    step = best_time(lambda: fit(10 * EPOCHS), 2) / (10 * EPOCHS)
    return {"fit": cold, "step": step, "losses": result.history["loss"][:EPOCHS].tolist()}


def free_circuit():
    """The transpiled circuit, and its `rz` angles as `offsets[pair] + slopes @ parameters`."""
    import ketnet as kn

    net, data, _ = problem()
    device = kn.devices.Noisy(BACKEND)

    def angles(vector):
        circuits = device.circuits(net.with_parameters(vector), data)
        return np.array([[x.params[0] for x in one.get_instructions("rz")] for one in circuits])

    offsets = angles(np.zeros(24))
    slopes = np.array([(angles(unit) - offsets)[0] for unit in np.eye(24)]).T.round(9)
    free = slopes.any(axis=1) | (offsets != offsets[0]).any(axis=0)
    return device.circuits(net, data)[0], free, offsets[:, free], slopes[free], net.parameters


def read_qubits(circuit):
    reads = {circuit.find_bit(x.clbits[0]).index: x for x in circuit.get_instructions("measure")}
    return [circuit.find_bit(reads[bit].qubits[0]).index for bit in range(4)]


def swap_signs(target, qubits):
    """The value of each true outcome after readout errors; bit `i` belongs to `qubits[i]`."""
    errors = [target["measure"][qubit,].error for qubit in qubits[::-1]]
    flips = reduce(np.kron, [[[1 - error, error], [error, 1 - error]] for error in errors])
    return flips @ [(-1) ** (bits & bits >> 2).bit_count() for bits in range(16)]


def write_for_peer(path):
    """Save the circuit as Kraus operators, each gate with its noise.

    Gates on one qubit join the next gate on it where no free angle lies between.
    """
    from qiskit.quantum_info import Kraus, Operator, SuperOp
    from qiskit_aer.noise.device import basic_device_gate_errors

    import ketnet as kn

    circuit, free, offsets, slopes, start = free_circuit()
    target = kn.devices.backend(BACKEND).target
    errors = {(name, at): x for name, at, x in basic_device_gate_errors(target=target)}
    steps, waiting, is_free = [], {}, iter(free)

    def flush(qubit):
        if qubit in waiting:
            steps.append(([qubit], waiting.pop(qubit)))

    for item in circuit.remove_final_measurements(inplace=False):
        qubits = tuple(circuit.find_bit(qubit).index for qubit in item.qubits)
        if item.name == "rz" and next(is_free):
            flush(qubits[0])
            steps.append((qubits, None))
            continue
        channel = SuperOp(Operator(item.operation))
        if (item.name, qubits) in errors:
            channel = channel.compose(SuperOp(errors[item.name, qubits]))
        for place, qubit in enumerate(qubits):
            if qubit in waiting:
                channel = channel.dot(waiting.pop(qubit), [place])
        if len(qubits) == 1:
            waiting[qubits[0]] = channel
        elif set(steps[-1][0]) == set(qubits):
            before, earlier = steps.pop()
            steps.append((qubits, channel.dot(earlier, [qubits.index(q) for q in before])))
        else:
            steps.append((qubits, channel))
    for qubit in list(waiting):
        flush(qubit)
    active, read = sorted({q for qubits, _ in steps for q in qubits}), read_qubits(circuit)
    np.savez(
        path,
        places=json.dumps([[active.index(q) for q in qubits[::-1]] for qubits, _ in steps]),
        read=[active.index(qubit) for qubit in read[::-1]],
        signs=swap_signs(target, read),
        offsets=offsets,
        slopes=slopes,
        start=start,
        **{f"kraus{at}": Kraus(x).data for at, (_, x) in enumerate(steps) if x is not None},
    )


def fit_in_tensorcircuit(path):
    """Density matrices under `jit`, with `vmap` over the pairs and `scan` over the epochs."""
    import jax
    import jax.numpy as jnp
    import optax
    import tensorcircuit as tc

    tc.set_backend("jax")
    tc.set_dtype("complex128")
    saved, adam = dict(np.load(path)), optax.adam(RATE)
    places, read = json.loads(saved["places"].item()), saved["read"].tolist()
    qubits = 1 + max(map(max, places))

    def overlap(angles):
        circuit, angles = tc.DMCircuit(qubits), iter(angles)
        for at, place in enumerate(places):
            if f"kraus{at}" in saved:
                circuit.general_kraus([tc.gates.Gate(x) for x in saved[f"kraus{at}"]], *place)
            else:
                circuit.rz(*place, theta=next(angles))
        return circuit.expectation((np.diag(saved["signs"]).reshape([2] * 8) + 0j, read)).real

    def loss(parameters):
        return 1 - jax.vmap(overlap)(saved["offsets"] + saved["slopes"] @ parameters).mean()

    def step(carry, _):
        value, gradient = jax.value_and_grad(loss)(carry[0])
        change, state = adam.update(gradient, carry[1])
        return (carry[0] + change, state), value

    train = jax.jit(lambda start: jax.lax.scan(step, (start, adam.init(start)), None, EPOCHS)[1])
    cold, losses = timed(lambda: np.asarray(train(jnp.asarray(saved["start"]))))
    warm = best_time(lambda: np.asarray(train(jnp.asarray(saved["start"]))), 2)
    return {"fit": cold, "step": warm / EPOCHS, "losses": losses.tolist()}


def steps_in_aer():
    """One job of 196 bindings of one circuit, with only the noise that it needs."""
    import jax
    from qiskit.circuit import Parameter
    from qiskit_aer import AerSimulator

    import ketnet as kn

    bound, free, offsets, slopes, start = free_circuit()
    circuit, is_free, symbols = bound.copy_empty_like(), iter(free), []
    for item in bound:
        if item.name == "rz" and next(is_free):
            symbols.append(Parameter(f"x{len(symbols)}"))
            circuit.rz(symbols[-1], item.qubits)
        else:
            circuit.append(item)
    exact = circuit.remove_final_measurements(inplace=False)
    exact.save_probabilities(read_qubits(circuit))
    points = start + np.pi / 2 * np.vstack([np.zeros(24), np.eye(24), -np.eye(24)])
    angles = ((points @ slopes.T)[:, None] + offsets).reshape(-1, len(symbols))
    binds = [dict(zip(symbols, angles.T, strict=True))]

    net, data, _ = problem()
    sampler = kn.devices.Sampler(BACKEND, SHOTS)
    signs = swap_signs(sampler.backend.target, read_qubits(circuit))
    model = sampler.noise.model([circuit])
    simulators = [
        AerSimulator(method="density_matrix", noise_model=model, **options)
        for options in (
            {},
            {"max_parallel_experiments": 0},
            {"max_parallel_experiments": 0, "fusion_enable": False},
            {"max_parallel_experiments": 0, "fusion_threshold": 1, "fusion_max_qubit": 2},
        )
    ]

    def run(simulator, which, shots):
        return simulator.run(which, parameter_binds=binds, shots=shots).result()

    result = run(simulators[0], exact, 1)
    values = np.reshape([x.data.probabilities @ signs for x in result.results], (49, 4)).mean(1)
    probe = kn.devices.Noisy(BACKEND).probe(net, data.inputs, data.targets)
    ours = jax.grad(lambda x: probe.read(x, None, None, None).overlap.mean())(net).parameters
    np.testing.assert_allclose(ours, (values[1:25] - values[25:]) / 2, atol=1e-8)

    def fit(epochs):
        return kn.train(net, data, epochs=epochs, device=sampler, progress=False)

    fit(1)
    return {
        "exact": min(best_time(lambda x=x: run(x, exact, 1), 2) for x in simulators),
        "shots": min(best_time(lambda x=x: run(x, circuit, SHOTS), 2) for x in simulators),
        "sampler": best_time(lambda: fit(4), 2) / 4,
    }


def speed():
    with tempfile.TemporaryDirectory() as folder:
        write_for_peer(path := Path(folder, "circuit.npz"))
        ours = in_process(__file__, "fit_in_ketnet")
        peer = in_process(__file__, "fit_in_tensorcircuit", path)
    np.testing.assert_allclose(ours["losses"][:100], peer["losses"][:100], atol=1e-6)
    aer = in_process(__file__, "steps_in_aer")
    rows = [
        ("Noisy step", ours["step"], "Aer, shift rule", aer["exact"]),
        ("Noisy step", ours["step"], "TensorCircuit-NG", peer["step"]),
        (f"{EPOCHS} epochs with compilation", ours["fit"], "TensorCircuit-NG", peer["fit"]),
        ("Sampler step", aer["sampler"], "Aer alone", aer["shots"]),
    ]
    table(
        ["work", "ketnet", "peer", "its time", "peer / ketnet"],
        [(work, duration(a), name, duration(b), f"{b / a:,.2f}") for work, a, name, b in rows],
    )


def circuits():
    import ketnet as kn

    can, _, test = problem(tests=100)
    rows = []
    for name in (BACKEND, "fake_kyiv", "fake_torino"):
        device = kn.devices.Noisy(name)
        for net in (can, kn.QAOA([2, 2], seed=0)):
            gates = sum(len(x.qubits) == 2 for x in device.circuits(net, test)[0])
            rows.append([name, net.kind, gates, f"{kn.identity_fidelity(net, test, device):.3f}"])
    table(["backend", "network", "two-qubit gates", "identity cost"], rows)


def sizes():
    """The first epoch, with transpilation and compilation, and a later step, on fake_guadalupe."""
    import ketnet as kn

    def pairs(qubits, count=4, draw=kn.random_states):
        return {"data": kn.StatePairs(*(draw(qubits, count, seed=seed) for seed in (0, 1)))}

    graph = {"data": kn.datasets.connected_clusters(seed=0)[0], "strategy": kn.graph.Constant()}
    cases = [
        (kn.CanDQNN, [2, 3, 2], "4 pairs", pairs(2), 1000),
        (kn.CanDQNN, [4, 4], "4 pairs", pairs(4), 500),
        (kn.CanDQNN, [2, 2], "1,000 pairs", pairs(2, 1000), 500),
        (kn.CanDQNN, [2, 2], "4 mixed pairs", pairs(2, draw=kn.random_density_matrices), 1000),
        (kn.CanDQNN, [3, 1], "8 vertices, graph cost", graph, 1000),
        (kn.QAOA, [2, 2], "4 pairs", pairs(2), 1000),
        (kn.QAOA, [3, 3], "4 pairs", pairs(3), 200),
        (kn.UnitaryDQNN, [2, 2], "4 pairs", pairs(2), 10),
    ]
    device, rows = kn.devices.Noisy("fake_guadalupe"), []
    for kind, widths, words, options, epochs in cases:
        fit = partial(kn.train, kind(widths, seed=0), device=device, progress=False, **options)
        cold, warm, long = (timed(partial(fit, epochs=n))[0] for n in (1, 1, 1 + epochs))
        name = f"{kind.__name__} {'-'.join(map(str, widths))}"
        rows.append([name, words, duration(cold), duration((long - warm) / epochs)])
    table(["network", "data", "first epoch", "step"], rows)


def rehearsal(*seeds):
    """Train on the sampler from scratch, and from a rehearsal whose error rates are 30 % off.

    The settings from scratch did best on seeds 5 to 44, with Gaussian noise in place of shots.
    """
    import optax

    import ketnet as kn
    from ketnet.devices import Noisy, Sampler

    truth, rows = Noisy(BACKEND), []
    afresh = {"epochs": 100, "optimizer": optax.adam(optax.cosine_decay_schedule(0.4, 100), b1=0.7)}
    for seed in map(int, seeds or range(5)):
        net, data, test = problem(seed, tests=20)
        goal = kn.identity_fidelity(net, test, truth) - 0.05
        wrong = Noisy(BACKEND, scale=1.3 if seed % 2 else 0.7)
        rehearsed = kn.train(net, data, epochs=EPOCHS, device=wrong, restarts=8).network
        row = [seed, goal + 0.05]
        for start, options in ((net, afresh), (rehearsed, {"epochs": 2, "learning_rate": 0.01})):
            device, spent = Sampler(BACKEND, SHOTS, seed=seed), []

            def note(fit, device=device, spent=spent, test=test, goal=goal):
                if kn.mean_fidelity(fit.network, test, truth) >= goal:
                    spent.append(device.shots_spent)

            fit = kn.train(start, data, device=device, callback=note, seed=seed, **options)
            final = kn.mean_fidelity(fit.network, test, truth)
            row += [final, device.shots_spent, min(spent, default=np.inf)]
        rows.append(row)
    rows.append(["median", *np.median(rows, axis=0)[1:]])
    columns = ["test fidelity", "shots in all", "shots until within 0.05"]
    table(
        ["seed", "identity cost", *columns, *(f"rehearsed: {name}" for name in columns)],
        [[row[0], *(f"{x:.3f}" if x < 1 else f"{x:,.0f}" for x in row[1:])] for row in rows],
    )


if __name__ == "__main__":
    name, *arguments = sys.argv[1:] or ["speed"]
    if (result := globals()[name](*arguments)) is not None:
        print(json.dumps(result))
