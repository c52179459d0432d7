"""Sweep a learning rate, then extend the axis: only the new runs are done."""

import tempfile

import ketnet as kn

study = {
    "repeats": 10,
    "data": {"kind": "random_unitary", "qubits": 2, "train": 4},
    "network": {"kind": "can", "widths": [2, 2]},
    "training": {"epochs": 200},
    "axes": {"training.learning_rate": [0.001, 0.01]},
}

with tempfile.TemporaryDirectory() as out:
    first = kn.sweep(study, out=out)
    study["axes"]["training.learning_rate"].append(0.1)
    frame = kn.sweep(study, out=out)

assert list(frame.id[:20]) == list(first.id)
print(frame.groupby("training.learning_rate").test_fidelity.agg(["mean", "sem"]))
