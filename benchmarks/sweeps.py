"""Time a whole sweep beside the peers' vectorised training, and against one ten times its size.

    python benchmarks/sweeps.py [peers] [scaling]

A sweep's time covers everything: checking the study, drawing data and networks, 500 epochs with the
test fidelity in each, storing curves and networks on disk, and the DataFrame. A peer's time covers
its compiled training loop alone, on the same runs. Both are timed after compiling.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import best_time, duration, in_process, table, timed
from peers import GAMMA, PEERS, RATE

EPOCHS = 500
#: For each size of sweep, how many timings the best is taken from.
REPEATS = {100: 10, 1000: 3, 10_000: 1}


def study(runs):
    return {
        "repeats": runs,
        "data": {"kind": "connected_clusters", "labelled": 3},
        "network": {"kind": "can", "widths": [3, 1]},
        "training": {"epochs": EPOCHS, "learning_rate": RATE},
        "strategy": {"kind": "constant", "gamma": GAMMA},
    }


def time_sweep(runs, file=None):
    """Sweep into new folders, then once more into a full one. `file` gets the runs for peers."""
    import ketnet as kn

    with tempfile.TemporaryDirectory() as folder:
        outs = (Path(folder, str(number)) for number in range(100))
        first, frame = timed(lambda: kn.sweep(study(runs), out=next(outs)))
        warm = best_time(lambda: kn.sweep(study(runs), out=next(outs)), REPEATS[runs])
        again = best_time(lambda: kn.sweep(study(runs), out=Path(folder, "0")), 2)
        curves = dict(kn.studies.Store(Path(folder, "0")).curves(frame.id[:100], "loss"))
    assert (frame.status == "ok").all()
    if file:
        from speed import as_problem

        made = [
            kn.Task(kn.CanDQNN([3, 1], seed=seed + 1), kn.datasets.connected_clusters(seed=seed)[0])
            for seed in frame.seed
        ]
        np.savez(file, **as_problem(made))
    losses = [curves[run][:5].tolist() for run in frame.id[:100]]
    return {"first": first, "warm": warm, "again": again, "losses": losses}


def time_peer(name, file):
    train = PEERS[name]({"kind": "can", "widths": (3, 1), **np.load(file)}, EPOCHS)
    first, losses = timed(train)
    return {
        "first": first,
        "warm": best_time(train, REPEATS[100]),
        "losses": losses[:, :5].tolist(),
    }


def against_peers():
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "problem.npz")
        results = {"ketnet, whole sweep": (ours := in_process(__file__, "--sweep", 100, file))}
        for name in (name for name in PEERS if name != "Qulacs"):
            results[name] = in_process(__file__, "--peer", name, file)
            np.testing.assert_allclose(results[name]["losses"], ours["losses"], atol=1e-6)
    rows = [
        [name, duration(x["warm"]), f"{x['warm'] / ours['warm']:.1f}x", duration(x["first"])]
        for name, x in results.items()
    ]
    table(["100 runs of CAN 3-1, graph cost", "time", "ratio (must 4x)", "first call"], rows)


def scaling():
    rows, before = [], None
    for runs in REPEATS:
        result = in_process(__file__, "--sweep", runs)
        growth = f"{result['warm'] / before:.1f}x" if before else ""
        before = result["warm"]
        peak = f"{result['peak_mb']:.0f}"
        rows.append([f"{runs:,}", duration(before), growth, peak, duration(result["again"])])
    table(["runs", "time", "growth (must be 11x at most)", "peak MB", "with nothing to do"], rows)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--sweep", runs, *file]:
            print(json.dumps(time_sweep(int(runs), *file)))
        case ["--peer", name, file]:
            print(json.dumps(time_peer(name, file)))
        case parts:
            if "peers" in parts or not parts:
                against_peers()
            if "scaling" in parts or not parts:
                scaling()
