"""The set-up of *A Variational Algorithm for Quantum Neural Networks*."""

from typing import Any

import numpy as np
from sklearn.datasets import make_blobs

#: Named options for `QSLPClassifier`. The authors' code keeps the parameters that did best on the
#: training rows; it looks after each of 100 steps, and we look after each of 20 epochs.
PRESETS: dict[str, dict[str, Any]] = {
    "published": {
        "hidden_neurons": 2,
        "copies": 1,
        "neurons": "layers",
        "depth": 1,
        "real": False,
        "head": "angles",
        "standardize": False,
        "constant": 0.3,
        "loss": "square",
        "alpha": 0.0,
        "optimizer": "nesterov",
        "learning_rate": 0.01,
        "batch_size": 10,
        "epochs": 20,
        "keep": "best",
    },
}


def published_blobs() -> tuple[np.ndarray, np.ndarray]:
    """The authors' 500 points, shape `(500, 2)`, and their labels, -1 and 1."""
    centres = [[0.2, 0.8], [0.7, 0.1]]
    points, classes = make_blobs(500, centers=centres, cluster_std=0.2, random_state=5432)
    return points, 2 * classes - 1
