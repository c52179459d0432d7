"""How well the graph strategies learn.

    python benchmarks/graphs.py table     # every strategy on the thesis's data
    python benchmarks/graphs.py auto      # Auto against the better of Ignore and Propagate
    python benchmarks/graphs.py large     # the guesses and the strategies on 10,000 vertices

Every figure is a mean fidelity on the unlabelled vertices, unless it says otherwise.
"""

import argparse
from functools import partial

import networkx as nx
import numpy as np
from graph_scaling import communities
from harness import table
from scipy.sparse import csgraph, linalg

import ketnet as kn
from ketnet.quantum.states import density_matrices

NETWORKS = {"unitary": kn.UnitaryDQNN, "CAN": kn.CanDQNN, "QAOA": kn.QAOA}
THESIS = {
    "clusters": (kn.datasets.connected_clusters, -0.5),
    "line": (kn.datasets.connected_line, -1.0),
}
CHOICES = kn.graph.Ignore(), kn.graph.Propagate(), kn.graph.Auto()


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


def blur(targets, noise, seed):
    """Two-qubit inputs: each target plus `noise` times a random ket, under one random unitary."""
    blurred = np.kron(targets, [1, 0]) + noise * kn.random_states(2, len(targets), 10**6 + seed)
    return blurred @ kn.random_unitary(2, seed) / np.linalg.norm(blurred, axis=1, keepdims=True)


def scale_free(labelled, seed):
    """Smooth targets on a tree with hubs, with inputs that say much about them."""
    graph = nx.barabasi_albert_graph(24, 1, seed=seed)
    targets = kn.datasets.on_graph(graph, None, 24, seed, qubits=1)[0].targets
    return kn.datasets.on_graph(graph, targets, labelled, seed, inputs=blur(targets, 0.5, seed))


def geometric(labelled, seed):
    """Random points in a square, joined if near. Input and target both depend on the place."""
    graph = nx.random_geometric_graph(30, 0.3, seed=seed)
    x, y = np.array([place for _, place in graph.nodes(data="pos")]).T
    targets = np.column_stack([np.cos(np.pi * x / 2), np.sin(np.pi * x / 2) * np.exp(3j * y)])
    inputs = np.exp(2j * np.column_stack([0 * x, x, y, x + y])) / 2
    return kn.datasets.on_graph(graph, targets, labelled, seed, inputs=inputs)


def planted(labelled, seed):
    """Three communities with a target each. An input is a faint trace of its target."""
    graph = nx.planted_partition_graph(3, 10, 0.5, 0.08, seed=seed)
    targets = kn.random_states(1, 3, 2 * 10**6 + seed).repeat(10, axis=0)
    return kn.datasets.on_graph(graph, targets, labelled, seed, inputs=blur(targets, 1.5, seed))


def unrelated(labelled, seed):
    """Random edges, which say nothing about the targets, and inputs that say much."""
    graph, targets = nx.gnm_random_graph(30, 75, seed=seed), kn.random_states(1, 30, seed)
    return kn.datasets.on_graph(graph, targets, labelled, seed, inputs=blur(targets, 0.5, seed))


FAMILIES = {
    **{name: (partial(make, 8), [3, 1], [4, 5, 6, 7]) for name, (make, _) in THESIS.items()},
    "hidden unitary": (hidden_unitary, [2, 2], [4, 6, 8, 12]),
    "small world": (small_world, [3, 1], [4, 6, 8, 12]),
    "scale-free": (scale_free, [2, 1], [4, 6, 8, 12]),
    "geometric": (geometric, [2, 1], [4, 6, 8, 12]),
    "communities": (planted, [2, 1], [4, 6, 8, 12]),
    "unrelated edges": (unrelated, [2, 1], [4, 6, 8, 12]),
}


def auto_row(name, kind, count):
    """Ignore, Propagate and Auto, then how far Auto is behind the better of the two."""
    make, widths, labels = FAMILIES[name]
    draws = [make(labels[seed // count], seed) for seed in range(4 * count)]
    start = "thesis" if name in THESIS else None
    nets = [NETWORKS[kind](widths, seed=10**6 + i, start=start) for i in range(len(draws))]
    results = np.array([scores(nets, draws, strategy)[0] for strategy in CHOICES])
    by_labels = results.reshape(3, 4, count).mean(axis=2)
    regrets = by_labels[:2].max(axis=0) - by_labels[2]
    hindsight = np.mean(results[:2].max(axis=0) - results[2])
    figures = [*by_labels.mean(axis=1), regrets.mean(), regrets.max(), hindsight]
    return [f"{name}, {kind}", *(f"{x:.3f}" for x in figures)]


def auto_table(count):
    """The loss from letting Auto choose, with `count` draws for each number of labels."""
    columns = ["Ignore", "Propagate", "Auto", "regret", "worst label count", "draw by draw"]
    cases = [(name, kind) for name in FAMILIES for kind in NETWORKS]
    cases = [(name, kind) for name, kind in cases if name in THESIS or kind != "QAOA"]
    rows = (auto_row(*case, count) for case in cases)
    table(["data, network", *columns], rows)


def harmonic(data):
    """The leading eigenvectors of the harmonic extension."""
    rows = csgraph.laplacian(data.graph.adjacency()).tocsr()[data.unlabelled]
    pull = -rows[:, data.labelled] @ density_matrices(data.targets).reshape(-1, 4)
    field = [linalg.cg(rows[:, data.unlabelled], column, rtol=1e-9)[0] for column in pull.T]
    return np.linalg.eigh(np.transpose(field).reshape(-1, 2, 2))[1][:, :, -1]


def nearest(vertices, seed):
    """Random targets, each joined to the ten most similar ones."""
    targets = kn.random_states(1, vertices, 2 * 10**6 + seed)
    return kn.graph.nearest_neighbour_graph(targets, 10), targets


def large_row(make, labels, noise, seed):
    """The fidelity of the guesses themselves, and of the unitary 2-1 network after training."""
    graph, targets = make(10_000, 3 * 10**6 + seed)
    inputs = blur(targets, noise, seed)
    train, test = kn.datasets.on_graph(graph, targets, labels, seed, inputs=inputs)
    guesses = [harmonic(train), kn.graph.guess_targets(train).targets]
    overlaps = abs(np.sum(test.targets.conj() * guesses, axis=2)) ** 2
    net = kn.UnitaryDQNN([2, 1], seed=10**6 + seed)
    tasks = [kn.Task(net, train, strategy=each) for each in CHOICES]
    fits = kn.train_many([*tasks, kn.Task(net, kn.StatePairs(inputs, targets), batch_size=1024)])
    return [*overlaps.mean(axis=1), *(kn.mean_fidelity(fit.network, test) for fit in fits)]


def large_table(count):
    """10,000 vertices with few labels, and the default settings of `train`."""
    rows = []
    for make, labels, noise in [(communities, 20, 1), (nearest, 10, 1), (nearest, 10, 0)]:
        figures = np.mean([large_row(make, labels, noise, seed) for seed in range(count)], axis=0)
        rows.append([make.__name__, labels, noise, *(f"{x:.3f}" for x in figures)])
    columns = ["harmonic", "guess_targets", "Ignore", "Propagate", "Auto", "all labels"]
    table(["graph", "labels", "input noise", *columns], rows)


if __name__ == "__main__":
    parts = {"table": (strategy_table, 20), "auto": (auto_table, 20), "large": (large_table, 3)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="all of them by default")
    parser.add_argument("--draws", type=int, help="by default 20, or 3 on large graphs")
    arguments = parser.parse_args()
    for part in [arguments.part] if arguments.part else parts:
        run, draws = parts[part]
        run(arguments.draws or draws)
