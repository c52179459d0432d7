"""Time the readers, `ketnet predict` and the report, each beside a plain baseline.

    python benchmarks/files.py [read] [tables] [predict] [report]

The baselines do less: they are told the format, and check nothing.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from harness import best_time, duration, table, timed
from scipy import io

import ketnet as kn

SIZES = (100, 100_000)
EDGES_PER_VERTEX = 10

# What a user would write in place of `ketnet predict`, given the network's Kraus operators.
PLAIN_PREDICT = """
import sys, numpy as np
source, out = sys.argv[1:]
kets = np.load(source) if source.endswith("npy") else np.loadtxt(source, complex)
branches = np.einsum("kij,nj->nik", np.load("kraus.npy"), kets, optimize=True)
outputs = branches @ branches.conj().swapaxes(1, 2)
if out.endswith("npy"):
    np.save(out, outputs)
else:
    np.savetxt(out, outputs.reshape(len(kets), -1).view(float), delimiter=",")
"""


def row(work, ours, baseline, theirs):
    return work, duration(ours), baseline, duration(theirs), f"{ours / theirs:.2g}"


def random_edges(vertices):
    """Each vertex is joined to ten of the next 200 on a ring."""
    random = np.random.default_rng(0)
    left = np.repeat(np.arange(vertices), EDGES_PER_VERTEX)
    span = min(200, vertices // 2) // EDGES_PER_VERTEX - 1
    steps = 1 + np.arange(len(left)) % EDGES_PER_VERTEX * span + random.integers(0, span, len(left))
    return np.column_stack([left, (left + steps) % vertices])


def read(count):
    kets, edges = kn.random_states(2, count, seed=0), random_edges(count)
    np.savetxt("kets.txt", kets)
    np.save("kets.npy", kets)
    io.savemat("kets.mat", {"kets": kets.T}, do_compression=True)
    np.savetxt("plain.csv", kets, "%.15g%+.15gj," * 3 + "%.15g%+.15gj")
    matlab = Path("plain.csv").read_text().replace("j", "i")
    Path("matlab.csv").write_text(matlab)
    Path("sheet.csv").write_text("States\n\n" + matlab.replace(",", ";").replace(".", ","))
    np.savetxt("edges.txt", edges, "%d")
    np.savetxt("named.csv", edges, "v%d,v%d", header="source,target", comments="")
    names = [f"v{index}" for index in range(count)]

    states, graph = kn.files.read_states, partial(kn.files.read_graph, states=count)
    plain = partial(np.loadtxt, "plain.csv", complex, delimiter=",")
    loadtxt = "numpy.loadtxt"
    cases = [
        ("kets, numpy.savetxt", "kets.txt", loadtxt, partial(np.loadtxt, "kets.txt", complex)),
        ("kets, MATLAB's text", "matlab.csv", f"{loadtxt}, clean file", plain),
        ("kets, title and decimal commas", "sheet.csv", f"{loadtxt}, clean file", plain),
        ("kets, .npy", "kets.npy", "numpy.load", partial(np.load, "kets.npy")),
        ("kets, .mat", "kets.mat", "scipy.io.loadmat", partial(io.loadmat, "kets.mat")),
    ]
    for work, path, baseline, theirs in cases:
        np.testing.assert_allclose(states(path), kets, atol=1e-14)
        ours = best_time(partial(states, path), 2)
        yield row(f"read {count:,} {work}", ours, baseline, best_time(theirs, 2))
    numbered = partial(np.loadtxt, "edges.txt")
    named = partial(nx.read_edgelist, "named.csv", delimiter=",")
    for work, path, vertices, baseline, theirs in [
        ("edges", "edges.txt", None, loadtxt, numbered),
        ("named edges", "named.csv", names, "networkx.read_edgelist", named),
    ]:
        ours, result = timed(partial(graph, path, vertices=vertices))
        assert len(result.edges) == len(edges)
        yield row(f"read {len(edges):,} {work}", ours, baseline, timed(theirs)[0])


def tables(count):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(count, 10)).round(5)).add_prefix("x")
    frame.assign(kind=random.choice(["oak", "elm"], count)).to_csv("table.csv", index=False)
    ours = best_time(lambda: kn.files.read_table("table.csv").split(), 2)
    theirs = best_time(partial(pd.read_csv, "table.csv"), 2)
    yield row(f"read {count:,} rows of 11 columns", ours, "pandas.read_csv", theirs)


def predict(count):
    net, kets = kn.UnitaryDQNN([2, 3, 2], seed=0), kn.random_states(2, count, seed=0)
    kn.save(net, "model.npz")
    np.save("kraus.npy", net.kraus())
    np.save("kets.npy", kets)
    np.savetxt("kets.txt", kets)

    def python(*words):
        command = [sys.executable, *words]
        return timed(partial(subprocess.run, command, check=True, capture_output=True))[0]

    for source, suffix, cache in [
        ("kets.npy", "npy", "empty"),
        ("kets.npy", "npy", "filled"),
        ("kets.txt", "csv", "filled"),
    ]:
        out = f"{count}-{cache}.{suffix}"
        ours = python("-m", "ketnet", "predict", "model.npz", source, "--out", out)
        theirs = python("-c", PLAIN_PREDICT, source, f"plain.{suffix}")
        np.testing.assert_allclose(kn.files.read_states(out), np.load("plain.npy"), atol=1e-12)
        work = f"`ketnet predict`, {count:,} kets, {source[4:]} to .{suffix}, {cache} cache"
        yield row(work, ours, "a NumPy script", theirs)


def report(count):
    from matplotlib.figure import Figure

    def plain_figures(number):
        for _ in range(number):
            figure = Figure(figsize=(5.2, 3.4), layout="constrained")
            figure.add_subplot().plot(np.arange(100))
            figure.savefig("plain.svg")

    inputs, targets = kn.random_states(2, count, seed=0), kn.random_states(1, count, seed=1)
    pairs, known = kn.StatePairs(inputs, targets), np.arange(0, count, 10)
    on_graph = kn.StatePairs(inputs, targets[known], known, random_edges(count))
    hidden = pairs.supervised(on_graph.unlabelled)
    fit = kn.train(kn.CanDQNN([2, 1], seed=0), pairs.supervised(slice(10)), epochs=1000)
    plain_figures(1)
    for work, data, test, figures in [
        (f"{count:,} pairs", pairs, None, 5),
        (f"a graph of {len(on_graph.graph.edges):,} edges", on_graph, hidden, 6),
    ]:
        ours = best_time(partial(kn.plots.write_report, "report.html", fit, data, test=test), 2)
        baseline = f"{figures} Matplotlib line plots"
        yield row(f"report on {work}", ours, baseline, timed(partial(plain_figures, figures))[0])


def main():
    parts = {part.__name__: part for part in (read, tables, predict, report)}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["XDG_CACHE_HOME"] = folder
        rows = (
            line for name in sys.argv[1:] or parts for count in SIZES for line in parts[name](count)
        )
        table(["work", "ketnet", "baseline", "its time", "ratio"], rows)


if __name__ == "__main__":
    main()
