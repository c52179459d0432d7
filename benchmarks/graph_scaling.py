"""What graph training costs. Each figure comes from a fresh process.

python benchmarks/graph_scaling.py auto    # Auto against a plain fit, compilation included
python benchmarks/graph_scaling.py large   # 100,000 vertices against 10,000
"""

import json
import sys
import time

import numpy as np
from harness import in_process, table

import ketnet as kn


def communities(vertices, labelled):
    """Four communities with a target each, ten edges a vertex, and random 3-qubit inputs."""
    rng = np.random.default_rng(0)
    left, right = rng.integers(vertices, size=(2, 11 * vertices))
    right = np.where(rng.random(len(left)) < 0.9, right - right % 4 + left % 4, right)
    edges = rng.permutation(kn.graph.Graph(vertices, np.column_stack([left, right])).edges)
    targets = kn.random_states(1, 4, rng)[np.arange(vertices) % 4]
    graph = kn.graph.Graph(vertices, edges[: 10 * vertices])
    return kn.datasets.on_graph(graph, targets, labelled, qubits=3)[0]


def line(vertices, labelled):
    return kn.datasets.connected_line(vertices, labelled)[0]


def one_fit(network, vertices, labelled, name):
    """A first fit of 500 epochs, and a second that finds everything compiled.

    The plain fit has as many pairs as the graph has vertices, and no graph.
    """
    vertices, labelled = int(vertices), int(labelled)
    make = line if vertices == 8 else communities
    data = make(vertices, labelled) if name == "auto" else make(vertices, vertices).supervised()
    net, train = getattr(kn, network)([3, 1], seed=0), kn.train
    times = []
    for _ in range(2):
        start = time.perf_counter()
        train(net, data, epochs=500, progress=False)
        times.append(time.perf_counter() - start)
    return {"first": times[0], "second": times[1]}


def one_large(vertices, name, batch_size):
    """The time of an epoch is the difference between a long and a short compiled fit."""
    data = communities(int(vertices), int(vertices) // 100)
    options = {"strategy": kn.graph.STRATEGIES[name](), "batch_size": int(batch_size)}
    extra, times = 10**6 // int(vertices), []
    for epochs in (2, 2, 2 + extra):
        start = time.perf_counter()
        fit = kn.train(kn.CanDQNN([3, 1], seed=0), data, epochs=epochs, progress=False, **options)
        times.append(time.perf_counter() - start)
    assert fit.history["loss"][-1] < fit.history["loss"][0]
    return {"first": times[0], "epoch": (times[2] - times[1]) / extra}


def auto_cost():
    rows = []
    for case in [("CanDQNN", 8, 5), ("UnitaryDQNN", 8, 5), ("QAOA", 8, 5), ("CanDQNN", 1000, 100)]:
        auto, plain = (in_process(__file__, "fit", *map(str, case), n) for n in ("auto", "plain"))
        cells = [f"{auto[k]:.2f} s, {auto[k] / plain[k]:.1f}x" for k in ("first", "second")]
        rows.append([*case, *cells])
    table(["network", "vertices", "labels", "Auto / plain, first fit", "compiled"], rows)


def large():
    rows = []
    for name, batch in [("constant", 1024), ("constant", 100_000), ("auto", 1024)]:
        small, big = (
            in_process(__file__, "scale", str(n), name, str(batch)) for n in (10**4, 10**5)
        )
        epoch = f"{1000 * big['epoch']:.0f} ms", f"{big['epoch'] / small['epoch']:.1f}x"
        rows.append([name, batch, f"{big['first']:.1f} s", *epoch, f"{big['peak_mb']:.0f} MB"])
    table(["strategy", "batch", "first 2 epochs", "epoch", "against a tenth", "peak memory"], rows)


if __name__ == "__main__":
    part, *arguments = sys.argv[1:] or ["all"]
    if part in ("fit", "scale"):
        print(json.dumps((one_fit if part == "fit" else one_large)(*arguments)))
    if part in ("auto", "all"):
        auto_cost()
    if part in ("large", "all"):
        large()
