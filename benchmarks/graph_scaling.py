"""What graph training costs. Each figure comes from a fresh process.

python benchmarks/graph_scaling.py auto    # Auto against a plain fit, compilation included
python benchmarks/graph_scaling.py large   # 100,000 vertices against 10,000
"""

import json
import sys
from functools import partial

import numpy as np
from harness import duration, in_process, table, timed

import ketnet as kn

AUTO_CASES = [
    ("CanDQNN", "3-1", 8, 5),
    ("UnitaryDQNN", "3-1", 8, 5),
    ("QAOA", "3-1", 8, 5),
    ("CanDQNN", "3-5-4-1", 28, 27),
    ("CanDQNN", "3-1", 1000, 100),
    ("CanDQNN", "3-1", 10_000, 20),
]


def communities(vertices, seed=0):
    """A graph with ten edges a vertex, nine of them inside one of four communities, and targets."""
    rng = np.random.default_rng(seed)
    left, right = rng.integers(vertices, size=(2, 11 * vertices))
    right = np.where(rng.random(len(left)) < 0.87, right - right % 4 + left % 4, right)
    edges = rng.permutation(kn.graph.Graph(vertices, np.column_stack([left, right])).edges)
    targets = kn.random_states(1, 4, rng)[np.arange(vertices) % 4]
    return kn.graph.Graph(vertices, edges[: 10 * vertices]), targets


def pairs(vertices, labelled):
    """Random 3-qubit inputs on a line if the vertices are few, and otherwise on communities."""
    if vertices < 100:
        return kn.datasets.connected_line(vertices, labelled, qubits=3)[0]
    return kn.datasets.on_graph(*communities(vertices), labelled, seed=1, qubits=3)[0]


def one_fit(network, widths, vertices, labelled, name):
    """A first fit of 500 epochs, and a second that finds everything compiled.

    The plain fit has as many pairs as the graph has vertices, and no graph.
    """
    vertices, labelled = int(vertices), int(labelled)
    data = pairs(vertices, labelled) if name == "auto" else pairs(vertices, vertices).supervised()
    net = getattr(kn, network)([int(width) for width in widths.split("-")], seed=0)
    fit = partial(kn.train, net, data, epochs=500, progress=False)
    return {"first": timed(fit)[0], "second": timed(fit)[0]}


def one_large(vertices, name, batch_size):
    """The time of an epoch is the difference between a long and a short compiled fit."""
    data = pairs(int(vertices), int(vertices) // 100)
    options = {"strategy": kn.graph.STRATEGIES[name](), "batch_size": int(batch_size)}
    fit = partial(kn.train, kn.CanDQNN([3, 1], seed=0), data, progress=False, **options)
    extra = 3 * 10**6 // int(vertices)
    runs = [timed(partial(fit, epochs=epochs)) for epochs in (2, 2, 2 + extra)]
    (first, _), (short, _), (long, result) = runs
    assert result.history["loss"][-1] < result.history["loss"][0]
    return {"first": first, "epoch": (long - short) / extra, "ran": result.strategy}


def auto_cost():
    rows = []
    for case in AUTO_CASES:
        auto, plain = (in_process(__file__, "fit", *case, name) for name in ("auto", "plain"))
        cells = [f"{duration(auto[k])}, {auto[k] / plain[k]:.1f}x" for k in ("first", "second")]
        rows.append([f"{case[0]} {case[1]}", *case[2:], *cells])
    table(["network", "vertices", "labels", "Auto / plain, first fit", "compiled"], rows)


def large():
    rows = []
    for name, batch in [("constant", 1024), ("constant", 100_000), ("auto", 1024)]:
        small, big = (in_process(__file__, "scale", n, name, batch) for n in (10**4, 10**5))
        assert small["ran"] == big["ran"]
        epoch = duration(big["epoch"]), f"{big['epoch'] / small['epoch']:.1f}x"
        rows.append([name, batch, duration(big["first"]), *epoch, f"{big['peak_mb']:.0f} MB"])
    table(["strategy", "batch", "first 2 epochs", "epoch", "against a tenth", "peak memory"], rows)


if __name__ == "__main__":
    part, *arguments = sys.argv[1:] or ["all"]
    if part in ("fit", "scale"):
        print(json.dumps((one_fit if part == "fit" else one_large)(*arguments)))
    if part in ("auto", "all"):
        auto_cost()
    if part in ("large", "all"):
        large()
