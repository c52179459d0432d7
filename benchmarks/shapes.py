"""Time a step of every CAN network with 12 qubits in two or three layers, beside the fused peers.

    python benchmarks/shapes.py

The problems are those of `speed.py`. All contenders share one process here, and take turns.
"""

import sys
from itertools import combinations

import jax
import numpy as np
from harness import duration, table, timed
from peers import PEERS
from speed import FUSED, Case, as_problem, ketnet_trainer, tasks

QUBITS, MUST = 12, 30
EPOCHS, PEER_EPOCHS = 200, 10


def compare(widths):
    """The time of ketnet's step, and of the faster peer's."""
    case = Case("can", widths, EPOCHS, None, None)
    problem = {"kind": "can", "widths": widths, **as_problem(tasks(case))}
    trainers = [ketnet_trainer(case), *(PEERS[name](problem, PEER_EPOCHS) for name in FUSED)]
    ours, *others = (train()[0, :5] for train in trainers)
    np.testing.assert_allclose(others, [ours] * len(others), atol=1e-6, err_msg=str(widths))
    ours, *others = np.min([[timed(train)[0] for train in trainers] for _ in range(5)], axis=0)
    jax.clear_caches()
    return ours / EPOCHS, min(others) / PEER_EPOCHS


def main():
    rows = []
    for cuts in (*combinations(range(1, QUBITS), 1), *combinations(range(1, QUBITS), 2)):
        widths = np.diff([0, *cuts, QUBITS]).tolist()
        ours, peer = compare(tuple(widths))
        rows.append((peer / ours, "-".join(map(str, widths)), duration(ours), duration(peer)))
        print(*rows[-1][1:], file=sys.stderr)
    lines = [[*row, f"{ratio:.1f}x"] for ratio, *row in sorted(rows)]
    table(["CAN", "ketnet", "faster fused peer", "ratio"], lines)
    ratios = np.array([row[0] for row in rows])
    print(f"\nThe median is {np.median(ratios):.0f}x.", end=" ")
    print(f"{(ratios >= MUST).sum()} of {len(ratios)} shapes reach {MUST}x.")


if __name__ == "__main__":
    main()
