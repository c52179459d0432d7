"""When a run without a fixed number of epochs has converged.

The history is judged at fixed epochs only, so that the result does not depend on how the epochs
were cut into chunks, or on where a run was resumed.
"""

from dataclasses import dataclass

import numpy as np

from ketnet.training.objective import Objective

MAX_EPOCHS = 20_000

_STEPS = 64  # the steps between two looks at the history
_RELATIVE, _ABSOLUTE = 2e-3, 1e-7  # less gain than this in one window is a plateau
_OF_DROP = 1e-6  # and for a loss with an unknown offset, this share of all gain so far
_PLATEAUS = 3
_SLOWDOWN = 0.3
_PATIENCE = 3  # windows without a better validation loss


@dataclass(frozen=True)
class Stopping:
    """The rule for one run.

    Attributes:
        window: The number of epochs between two looks.
        settled: The epoch before which the cost is still going to change.
        floored: Whether the loss of a perfect fit is 0.
    """

    window: int
    settled: int
    floored: bool

    @classmethod
    def of(cls, objective: Objective, batch_size: int | None) -> "Stopping":
        """The rule for an objective that is trained in batches of the given size."""
        steps = -(-objective.size // (batch_size or objective.size))
        window, cycle = max(4, _STEPS // steps), objective.cycle()
        return cls(-(-window // cycle) * cycle, objective.settled_from(), objective.floored())

    def next_look(self, entries: int) -> int:
        """The length of the history at which it is judged next."""
        return self.settled + max(2, (entries - self.settled) // self.window + 1) * self.window

    def verdict(self, history: dict[str, np.ndarray]) -> tuple[str | None, float]:
        """Why the run should stop, if it should, and the factor on its learning rate.

        The rate drops at each plateau of the loss, and the third plateau ends the run.
        """
        losses = history["loss"][self.settled :]
        windows = len(losses) // self.window
        means = losses[: windows * self.window].reshape(windows, self.window).mean(axis=1)
        best = np.minimum.accumulate(means)
        if self.floored:
            least = _RELATIVE * abs(means[1:]) + _ABSOLUTE
        else:
            least = _OF_DROP * abs(losses[:1] - best[1:])
        plateaus = int((best[:-1] - means[1:] <= least).sum())
        reason = "converged" if plateaus >= _PLATEAUS else None
        if "validation_loss" in history and windows:
            checks = history["validation_loss"][self.settled :][: windows * self.window]
            best_at = int(np.argmin(checks))
            if len(checks) - best_at > max(_PATIENCE * self.window, best_at // 2):
                reason = "validation"
        if reason is None and windows * self.window >= MAX_EPOCHS:
            reason = "limit"
        return reason, _SLOWDOWN**plateaus
