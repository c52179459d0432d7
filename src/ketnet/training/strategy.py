"""How a graph enters training: the interface between the strategies and the loop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ketnet.training.task import Fit, Task


class Schedule(NamedTuple):
    """The weight gamma of the graph cost over the epochs.

    It is 0 before epoch `start`. With a `period` it is also 0 whenever
    `epoch % (2 period) < period`. If `normalised`, gamma is `-1 / (2 C_G)` for the graph cost
    `C_G` at epoch `start`, or 0 if that cost is 0.
    """

    gamma: float = 0.0
    normalised: bool = False
    start: int = 0
    period: int = 0


class Guesses(NamedTuple):
    """Guessed targets for unlabelled vertices, in the form of the data's own targets.

    The loss is the mean over the labelled vertices plus `sum(weights * loss of each guess)`.
    """

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Plan:
    """What a strategy decided. `name`, `reason` and `unreached` go into the `Fit`."""

    name: str
    reason: str
    schedule: Schedule | None = None
    guesses: Guesses | None = None
    unreached: int = 0


class Strategy:
    """A way to use the graph and the unlabelled vertices."""

    def trials(self, task: Task) -> Sequence[Task]:
        """Fits that `plan` needs to see. The trials of all tasks run side by side."""
        return ()

    def plan(self, task: Task, trials: Sequence[Fit]) -> Plan:
        """Decide how `task`, whose data have a graph, is trained."""
        raise NotImplementedError
