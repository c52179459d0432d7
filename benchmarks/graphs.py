"""How well the graph strategies learn.

    python benchmarks/graphs.py table     # every strategy on the thesis's data
    python benchmarks/graphs.py auto      # Auto against the better of Ignore and Propagate
    python benchmarks/graphs.py guesses   # the guessed targets against a harmonic solve

Every figure is a mean fidelity on the unlabelled vertices, unless it says otherwise.
"""

import argparse
from functools import partial

import networkx as nx
import numpy as np
from harness import table
from scipy.sparse import csgraph, linalg

import ketnet as kn
from ketnet.quantum.states import density_matrices

NETWORKS = {"unitary": kn.UnitaryDQNN, "CAN": kn.CanDQNN, "QAOA": kn.QAOA}
THESIS = {
    "clusters": (kn.datasets.connected_clusters, -0.5),
    "line": (kn.datasets.connected_line, -1.0),
}


def scores(networks, draws, strategy):
    """The mean fidelities of each draw after training, unlabelled first and labelled second."""
    tasks = [
        kn.Task(net, train, strategy=strategy, epochs=500, learning_rate=0.05, seed=seed)
        for seed, (net, (train, _)) in enumerate(zip(networks, draws, strict=True))
    ]
    fits = kn.train_many(tasks)
    hidden = [kn.mean_fidelity(f.network, test) for f, (_, test) in zip(fits, draws, strict=True)]
    return np.array([hidden, [fit.history["train_fidelity"][-1] for fit in fits]])


def strategy_table(count):
    """3-1 networks on 8 vertices, with `count` draws for each of 2 to 7 labels."""
    unlabelled, labelled, largest_error = [], [], 0
    for kind, network in NETWORKS.items():
        for name, (make, gamma) in THESIS.items():
            draws = [make(8, 2 + seed % 6, seed) for seed in range(6 * count)]
            whole = [(make(8, 8, seed)[0], test) for seed, (_, test) in enumerate(draws)]
            nets = [network([3, 1], seed=10**6 + i, start="thesis") for i in range(len(draws))]
            strategies = [
                kn.graph.Ignore(),
                kn.graph.Constant(gamma),
                kn.graph.Delayed(250),
                kn.graph.Alternating(5),
                kn.graph.Propagate(),
                kn.graph.Auto(),
            ]
            results = [scores(nets, draws, strategy) for strategy in strategies]
            results = np.array([*results, scores(nets, whole, kn.graph.Ignore())])
            hidden, seen = results.mean(axis=2).T
            ratio = (1 - hidden[4]) / (1 - hidden[:4].max())
            unlabelled.append([f"{kind}, {name}", *(f"{x:.3f}" for x in hidden), f"{ratio:.2f}"])
            labelled.append([f"{kind}, {name}", *(f"{x:.3f}" for x in seen)])
            largest_error = max(largest_error, results[:, 0].std(axis=1).max() / len(draws) ** 0.5)
    columns = ["Ignore", "Constant", "Delayed", "Alternating", "Propagate", "Auto", "all labels"]
    table(["unlabelled", *columns, "error ratio"], unlabelled)
    table(["labelled", *columns], labelled)
    print(f"Standard errors on the unlabelled vertices: at most {largest_error:.3f}")


def hidden_unitary(labelled, seed, vertices=40):
    """The inputs determine the targets, and the edges join the most similar targets."""
    pairs, _ = kn.datasets.random_unitary(2, vertices, seed=seed)
    graph = kn.graph.nearest_neighbour_graph(pairs.targets, 4)
    return kn.datasets.on_graph(graph, pairs.targets, labelled, seed, inputs=pairs.inputs)


def small_world(labelled, seed):
    """Smooth targets on a rewired ring, with random inputs."""
    graph = nx.connected_watts_strogatz_graph(24, 4, 0.15, seed=seed)
    return kn.datasets.on_graph(graph, None, labelled, seed, qubits=3)


def scale_free(labelled, seed):
    """Smooth targets on a tree with hubs. Each input is its target, blurred and scrambled."""
    graph = nx.barabasi_albert_graph(24, 1, seed=seed)
    targets = kn.datasets.on_graph(graph, None, 24, seed, qubits=1)[0].targets
    blurred = np.kron(targets, [1, 0]) + 0.5 * kn.random_states(2, 24, 10**6 + seed)
    inputs = blurred @ kn.random_unitary(2, seed) / np.linalg.norm(blurred, axis=1, keepdims=True)
    return kn.datasets.on_graph(graph, targets, labelled, seed, inputs=inputs)


def auto_table(count):
    """The loss from letting Auto choose, with `count` draws for each number of labels."""
    cases = [
        (name, partial(make, 8), kind, [3, 1], [4, 5, 6, 7])
        for name, (make, _) in THESIS.items()
        for kind in NETWORKS
    ] + [
        (name, make, kind, widths, [4, 6, 8, 12])
        for name, make, widths in [
            ("hidden unitary", hidden_unitary, [2, 2]),
            ("small world", small_world, [3, 1]),
            ("scale-free", scale_free, [2, 1]),
        ]
        for kind in ("unitary", "CAN")
    ]
    strategies = kn.graph.Ignore(), kn.graph.Propagate(), kn.graph.Auto()
    rows = []
    for name, make, kind, widths, labels in cases:
        draws = [make(labels[seed // count], seed) for seed in range(4 * count)]
        nets = [NETWORKS[kind](widths, seed=10**6 + i) for i in range(len(draws))]
        results = np.array([scores(nets, draws, strategy)[0] for strategy in strategies])
        by_labels = results.reshape(3, 4, count).mean(axis=2)
        regrets = by_labels[:2].max(axis=0) - by_labels[2]
        hindsight = np.mean(results[:2].max(axis=0) - results[2])
        figures = [*by_labels.mean(axis=1), regrets.mean(), regrets.max(), hindsight]
        rows.append([f"{name}, {kind}", *(f"{x:.3f}" for x in figures)])
    columns = ["Ignore", "Propagate", "Auto", "regret", "worst label count", "draw by draw"]
    table(["data, network", *columns], rows)


def harmonic(data):
    """The leading eigenvectors of the harmonic extension, for a connected graph."""
    rows = csgraph.laplacian(data.graph.adjacency()).tocsr()[data.unlabelled]
    pull = -rows[:, data.labelled] @ density_matrices(data.targets).reshape(-1, 4)
    field = [linalg.cg(rows[:, data.unlabelled], column, rtol=1e-9)[0] for column in pull.T]
    return np.linalg.eigh(np.transpose(field).reshape(-1, 2, 2))[1][:, :, -1]


def guess_table(count):
    """The fidelity of the guesses themselves, before any training."""
    states = kn.random_states(1, 10_000, seed=0)
    nearest = kn.graph.nearest_neighbour_graph(states, 10)
    communities = kn.graph.as_graph(nx.planted_partition_graph(4, 2500, 0.006, 0.0005, seed=0))
    on_graph = partial(kn.datasets.on_graph, qubits=1)
    cases = [
        ("clusters, 8", 3, partial(kn.datasets.connected_clusters, 8)),
        ("line, 8", 3, partial(kn.datasets.connected_line, 8)),
        ("nearest neighbours, 10,000", 10, partial(on_graph, nearest, states)),
        ("4 communities, 10,000", 40, partial(on_graph, communities, states[:4].repeat(2500, 0))),
    ]
    rows = []
    for name, labels, make in cases:
        fidelities = [
            abs(np.sum(test.targets.conj() * [harmonic(train), ours], axis=2)) ** 2
            for train, test in (make(labels, seed) for seed in range(count))
            for ours in [kn.graph.guess_targets(train).targets]
        ]
        rows.append([name, labels, *(f"{x:.3f}" for x in np.mean(fidelities, axis=(0, 2)))])
    table(["graph, vertices", "labels", "harmonic", "guess_targets"], rows)


if __name__ == "__main__":
    parts = {"table": strategy_table, "auto": auto_table, "guesses": guess_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="all of them by default")
    parser.add_argument("--draws", type=int, default=20)
    arguments = parser.parse_args()
    for part in [arguments.part] if arguments.part else parts:
        parts[part](arguments.draws)
