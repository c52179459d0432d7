"""The thesis's strategies, which differ in when the graph cost counts and how much.

The loss is the supervised loss minus `gamma C_G`, where (6.6)

    C_G = 2 sum_edges weight Tr((output_left - output_right)^2).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

from ketnet.errors import InputError, whole_number
from ketnet.training.strategy import Guesses, Plan, Schedule, Strategy
from ketnet.training.task import Fit, Task


def plan_for(
    task: Task,
    name: str,
    reason: str,
    schedule: Schedule | None = None,
    guesses: Guesses | None = None,
) -> Plan:
    """A plan that also counts the vertices which no label can reach."""
    unreached = len(task.data.unlabelled) - len(task.data.reached)
    return Plan(name, reason, schedule, guesses, unreached)


@dataclass(frozen=True)
class Ignore(Strategy):
    """Train on the labelled pairs alone."""

    def plan(self, task: Task, trials: Sequence[Fit]) -> Plan:
        return plan_for(task, "ignore", "The graph was not used, as asked.")


@dataclass(frozen=True)
class Constant(Strategy):
    """Add the graph cost with a fixed weight `gamma <= 0` (6.7).

    The cost is a sum over the edges, so a `gamma` that suits a small graph forces all outputs of a
    large one to be equal. The default is -5.5 over the sum of the edge weights, which is the
    thesis's -0.5 on its 11-edge clusters.
    """

    gamma: float | None = None

    def __post_init__(self) -> None:
        if self.gamma is None:
            return
        if not isinstance(self.gamma, Real) or not -math.inf < self.gamma <= 0:
            raise InputError(
                f"gamma: expected a finite number of at most 0, got {self.gamma!r} "
                "(a positive one would push neighbours apart)"
            )

    def plan(self, task: Task, trials: Sequence[Fit]) -> Plan:
        assert task.data.graph is not None
        total = task.data.graph.weights.sum() or 1
        gamma = float(-5.5 / total if self.gamma is None else self.gamma)
        reason = f"The graph cost had the weight gamma = {gamma:.3g}."
        return plan_for(task, "constant", reason, Schedule(gamma=gamma))


@dataclass(frozen=True)
class Delayed(Strategy):
    """Add the graph cost from epoch `start` on, with `gamma = -1 / (2 C_G)` for its value then.

    Equation 6.11 prints `-C_G / 2`, which does not give the stated `|gamma C_G| <= 1/2`. By
    default `start` is half of `epochs`, or 250 if training runs until it converges.
    """

    start: int | None = None

    def __post_init__(self) -> None:
        if self.start is not None:
            whole_number(self.start, "start", least=0)

    def plan(self, task: Task, trials: Sequence[Fit]) -> Plan:
        halfway = 250 if task.epochs is None else task.epochs // 2
        start = halfway if self.start is None else int(self.start)
        reason = f"The normalised graph cost counted from epoch {start} on, as asked."
        if task.epochs is not None and start >= task.epochs:
            reason = f"The graph cost was due from epoch {start} on, too late to count."
        return plan_for(task, "delayed", reason, Schedule(normalised=True, start=start))


@dataclass(frozen=True)
class Alternating(Strategy):
    """Train for `period` epochs without the graph cost, then as many with it, and so on (E.1).

    Its weight is `gamma = -1 / (2 C_G)` for its value before training.
    """

    period: int = 5

    def __post_init__(self) -> None:
        whole_number(self.period, "period")

    def plan(self, task: Task, trials: Sequence[Fit]) -> Plan:
        reason = f"The normalised graph cost went off and on every {self.period} epochs, as asked."
        return plan_for(
            task, "alternating", reason, Schedule(normalised=True, period=int(self.period))
        )
