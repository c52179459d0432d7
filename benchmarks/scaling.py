"""How a training step and a prediction grow with the pairs, the depth and mixed states.

    python benchmarks/scaling.py

Each row is a fresh process, with ten times the work of the row above.
"""

import json
import sys

from harness import best_time, duration, in_process, table, timed

# (network, widths, pairs, mixed inputs and targets)
SERIES = [
    [("CanDQNN", [2, 3, 2], pairs, False) for pairs in (1_000, 10_000, 100_000)],
    [("CanDQNN", [2, 3, 2], pairs, True) for pairs in (10_000, 100_000)],
    [("CanDQNN", [5, 3, 4], pairs, False) for pairs in (10_000, 100_000)],
    [("CanDQNN", [3] * (layers + 1), 10, False) for layers in (20, 200)],
    [("UnitaryDQNN", [2] * (layers + 1), 10, False) for layers in (20, 200)],
    [("QAOA", [3, 3], pairs, False) for pairs in (10_000, 100_000)],
]


def measure(kind, widths, pairs, mixed):
    import ketnet as kn

    draw = kn.random_density_matrices if mixed else kn.random_states
    net = getattr(kn, kind)(widths)
    data = kn.StatePairs(draw(widths[0], pairs, 0), draw(widths[-1], pairs, 1))
    cold, _ = timed(lambda: kn.train(net, data, epochs=0))
    start = best_time(lambda: kn.train(net, data, epochs=0), 2)
    epochs = max(2, int(0.5 / start))
    step = (best_time(lambda: kn.train(net, data, epochs=epochs), 2) - start) / epochs
    predict = best_time(lambda: net(data.inputs).block_until_ready(), 3)
    print(json.dumps({"step": step, "compile": cold - start, "predict": predict}))


def rows(series):
    before = None
    for kind, widths, pairs, mixed in series:
        result = in_process(__file__, json.dumps([kind, widths, pairs, mixed]))
        shape = f"of {len(widths) - 1} layers" if len(widths) > 3 else "-".join(map(str, widths))
        yield [
            f"{kind} {shape}, {pairs:,} {'mixed' if mixed else 'pure'} pairs",
            duration(result["step"]),
            f"{result['step'] / before:.1f}x" if before else "",
            duration(result["predict"]),
            f"{result['compile']:.1f} s",
            f"{result['peak_mb']:.0f}",
        ]
        before = result["step"]


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(*json.loads(sys.argv[1]))
    else:
        headers = ["work", "step", "growth", "prediction", "compiling", "peak MB"]
        table(headers, (row for series in SERIES for row in rows(series)))
