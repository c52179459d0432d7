"""Gradients from shots: at which angles to measure, and how to combine the results."""

from typing import NamedTuple

import numpy as np

from ketnet.devices.experiments import Experiment
from ketnet.errors import InputError

METHODS = ("shift", "differences", "spsa")


class Stencil(NamedTuple):
    """The points at which circuits are run. The first is the unshifted one.

    Attributes:
        angles: The angles of the slots, shape `(H, points, slots)`.
        weights: Shape `(points, P)`. The gradient is the sum of the values times these.
    """

    angles: np.ndarray
    weights: np.ndarray


def choose(method: str | None, experiment: Experiment) -> str:
    """The exact shift rule where it holds, and SPSA elsewhere, unless a method was named."""
    if method == "shift" and experiment.synthesised:
        raise InputError(
            "gradient: the shift rule does not hold for general unitary gates; "
            "expected 'differences' or 'spsa'"
        )
    return method or ("spsa" if experiment.synthesised else "shift")


def points(method: str | None, experiment: Experiment) -> int:
    """The number of circuits that a value and its gradient take."""
    shifts = {"shift": len(_moving(experiment)), "differences": experiment.parameters, "spsa": 1}
    return 1 + 2 * shifts[choose(method, experiment)]


def stencil(
    method: str | None, experiment: Experiment, parameters: np.ndarray, epsilon: float, seed: int
) -> Stencil:
    """The points for a gradient at parameter vectors of shape `(H, P)`."""
    method, count = choose(method, experiment), parameters.shape[1]
    if method == "shift":
        # Each rotation is shifted alone, so a parameter may sit in any number of gates.
        slots = _moving(experiment)
        moves = np.pi / 2 * (slots[:, None] == np.arange(len(experiment.offsets)))
        angles = experiment.angles(parameters)[:, None] + _both_ways(moves)
        chain = experiment.scales[slots, None] * (experiment.indices[slots, None] == range(count))
        return Stencil(angles, _both_ways(chain / 2))
    directions = np.eye(count)
    if method == "spsa":
        directions = np.random.default_rng(seed).choice([-1.0, 1.0], (1, count))
    angles = experiment.angles(parameters[:, None] + _both_ways(epsilon * directions))
    return Stencil(angles, _both_ways(directions / (2 * epsilon)))


def _moving(experiment: Experiment) -> np.ndarray:
    """The slots that follow a parameter and are still there after transpilation."""
    return np.intersect1d(np.flatnonzero(experiment.scales), experiment.template.order)


def _both_ways(rows: np.ndarray) -> np.ndarray:
    return np.vstack([np.zeros((1, rows.shape[1])), rows, -rows])
