"""Run `ketnet train` with no option but `--widths` on several tasks, each with several seeds.

    python benchmarks/command.py

A task's seeds share a process, so only its first run compiles; that is the slowest as a rule.
"""

import contextlib
import io
import json
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import duration, table, timed

import ketnet as kn
from ketnet.cli import main

DATA = kn.datasets
TASKS = [
    ("unitary, 4 pairs", partial(DATA.random_unitary, 2, 4), "2-2", 5),
    ("unitary, 10 pairs", partial(DATA.random_unitary, 2, 10), "2-3-2", 5),
    ("unitary, 20 pairs", partial(DATA.random_unitary, 4, 20), "4-4", 2),
    ("unitary, 80 pairs", partial(DATA.random_unitary, 6, 80), "6-6", 1),
    ("unitary, 100,000 pairs", partial(DATA.random_unitary, 2, 100_000), "2-2", 1),
    ("noisy channel, 20 mixed targets", partial(DATA.noisy_channel, 2, 20), "2-2", 5),
    ("unitary, 30% of 200 targets wrong", partial(DATA.corrupted_labels, 3, 200), "3-3", 5),
    ("GHZ denoising, 200 pairs", partial(DATA.noisy_ghz, 3, 200), "3-1-3", 5),
    ("GHZ denoising, 200 pairs", partial(DATA.noisy_ghz, 4, 200), "4-2-1-2-4", 3),
]
FILES = "--inputs a.npz:x --targets a.npz:y --test-inputs a.npz:tx --test-targets a.npz:ty"


def run(draw, widths, seed):
    """The seconds that the command takes, and its test fidelity."""
    train, test = draw(test=100, seed=seed)
    np.savez("a.npz", x=train.inputs, y=train.targets, tx=test.inputs, ty=test.targets)
    line = f"train {FILES} --widths {widths} --seed {seed} --out run --force"
    with contextlib.redirect_stdout(io.StringIO()):
        seconds, status = timed(partial(main, line.split()))
    assert status == 0
    return seconds, json.loads(Path("run/summary.json").read_text())["test_fidelity"]


def rows():
    for name, draw, widths, seeds in TASKS:
        seconds, fidelities = zip(*(run(draw, widths, seed) for seed in range(seeds)), strict=True)
        yield name, widths, seeds, f"{min(fidelities):.4f}", duration(max(seconds))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["XDG_CACHE_HOME"] = folder
        table(["task", "widths", "seeds", "lowest test fidelity", "longest run"], rows())
