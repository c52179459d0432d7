"""How the default start, step size and stopping rule do on a range of tasks.

    python benchmarks/defaults.py

Each cell is the final training loss of single starts, as the mean over the draws of a task.
"""

import numpy as np
from harness import table

import ketnet as kn

DRAWS = 10


def unitary(qubits, pairs):
    return lambda seed: kn.datasets.random_unitary(qubits, pairs, seed=seed)[0]


def denoising(seed):
    return kn.datasets.noisy_ghz(3, 1, 100, seed=seed)[1]  # noisy inputs with clean targets


def channel(seed):
    return kn.datasets.noisy_channel(2, 10, seed=seed)[0]


DISSIPATIVE = kn.CanDQNN, kn.UnitaryDQNN
TASKS = [
    ("2-qubit unitary", [2, 2], unitary(2, 10), (*DISSIPATIVE, kn.QAOA)),
    ("2-qubit unitary", [2, 3, 2], unitary(2, 10), DISSIPATIVE),
    ("2-qubit unitary", [2] * 10, unitary(2, 10), DISSIPATIVE),
    ("3-qubit unitary", [3, 3], unitary(3, 12), (kn.UnitaryDQNN, kn.QAOA)),
    ("noisy channel", [2, 3, 2], channel, DISSIPATIVE),
    ("GHZ denoising", [3, 1, 3], denoising, DISSIPATIVE),
]


def row(name, widths, data, kind):
    def fits(start=None, **options):
        nets = [kind(widths, seed=seed, start=start) for seed in range(DRAWS)]
        return kn.train_many([kn.Task(net, data(at), **options) for at, net in enumerate(nets)])

    default = fits()
    others = (
        fits(epochs=3000),
        fits(start="thesis"),
        *(fits(learning_rate=factor * kind.learning_rate) for factor in (0.3, 3)),
    )
    losses = (np.mean([fit.history["loss"][-1] for fit in own]) for own in (default, *others))
    shape = "-".join(map(str, widths)) if len(widths) < 5 else f"of {len(widths)} layers of 2"
    return [
        f"{name}, {kind.__name__} {shape}",
        f"{np.median([fit.epochs for fit in default]):.0f}",
        *(f"{abs(loss):.4f}" for loss in losses),
    ]


if __name__ == "__main__":
    headers = [
        "task",
        "epochs",
        "defaults",
        "3,000 epochs",
        "thesis start",
        "0.3 x step",
        "3 x step",
    ]
    table(headers, (row(*task, kind) for *task, kinds in TASKS for kind in kinds))
