"""What the training loop minimises when a qSLP learns a table."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ketnet.networks.qslp import QSLP
from ketnet.networks.qslp_neurons import firing
from ketnet.training.objective import Objective, Step

_BLOCK = 1024  # rows that are evaluated at a time
_FEWEST = 32
_NOISE_FLOOR = 1e-4  # of the targets' variance; without it a perfect fit has an infinite gradient


def bucket(rows: int) -> int:
    """`rows` rounded up by at most a quarter, so that similar tables share a compilation."""
    step = max(_FEWEST, 1 << max(0, rows.bit_length() - 3))
    return -(-rows // step) * step


class Examples(NamedTuple):
    """Rows ready for training.

    Attributes:
        kets: Shape `(n, width)`.
        targets: Shape `(n, outputs)`: standardised values, or 1 for the class and -1 for others.
        weights: Shape `(n,)`, with mean 1.
        meter: Measures the neurons on these kets; None for exact simulation.
    """

    kets: Any
    targets: Any
    weights: Any
    meter: Any = None

    def padded(self, size: int) -> "Examples":
        """With rows of weight 0 added up to `size`."""
        extra = size - len(self.kets)
        kets, targets = (np.pad(part, ((0, extra), (0, 0))) for part in self[:2])
        return Examples(kets, targets, np.pad(self.weights, (0, extra)) * size / len(self.kets))


def row_losses(loss: str, values: Any, targets: Any) -> Any:
    """Cross-entropy for the loss `log`, and otherwise the squared error, for each row."""
    if loss != "log":
        return ((values - targets) ** 2).sum(axis=1)
    if values.shape[1] == 1:
        return jax.nn.softplus(-values * targets)[:, 0]
    return jax.nn.logsumexp(values, axis=1) - (values * (targets > 0)).sum(axis=1)


class TableObjective(Objective):
    """The weighted mean loss, plus `penalty` times the squared coefficients of the neurons.

    The loss `gaussian` is the logarithm of the mean squared error: the likelihood when the noise
    has an unknown size. It makes the penalty count for more on noisy targets than on clean ones.
    """

    leaves = ("train", "test", "penalty")
    train: Examples
    test: Examples | None
    penalty: Any
    loss: str
    score: str
    keep_best: bool

    def cost(self, net: QSLP, step: Step) -> tuple[Any, dict[str, Any], Any]:
        if step.rows is None:
            mean, score = self._overall(net, self.train, step.key)
        else:
            weights = self.train.weights[step.rows]
            if step.mask is not None:
                weights = weights * step.mask / step.mask.mean()
            losses, scores = self._rows(net, self.train, step.rows, step.key)
            mean = (weights * losses).mean()
            score = (weights * scores).sum() / jnp.maximum(weights.sum(), 1e-300)
        if self.loss == "gaussian":
            mean = jnp.log(mean + _NOISE_FLOOR)
        total = mean + self.penalty * (net.coefficients**2).sum()
        # The loop keeps the epoch at which the entry `validation_loss` is lowest.
        best = {"validation_loss": -score} if self.keep_best else {}
        return total, {f"train_{self.score}": score, **best}, step.memory

    def watch(self, net: QSLP, key: Any) -> dict[str, Any]:
        if self.test is None:
            return {}
        score = self._overall(net, self.test, key)[1]
        if self.score == "r2":  # relative to the test targets' own variance
            targets, weights = self.test.targets[:, 0], self.test.weights
            variance = (weights * (targets - (weights * targets).mean()) ** 2).mean()
            score = 1 - (1 - score) / jnp.maximum(variance, _NOISE_FLOOR**2)
        return {f"test_{self.score}": score}

    def _overall(self, net: QSLP, examples: Examples, key: Any) -> tuple[Any, Any]:
        size = len(examples.kets)
        if examples.meter is not None or size <= 4 * _BLOCK:
            losses, scores = self._rows(net, examples, None, key)
        else:
            measure = jax.checkpoint(lambda rows: self._rows(net, examples, rows, key))
            blocks = jnp.resize(jnp.arange(size), (-(-size // _BLOCK), _BLOCK))
            losses, scores = (part.reshape(-1)[:size] for part in jax.lax.map(measure, blocks))
        return (examples.weights * losses).mean(), (examples.weights * scores).mean()

    def _rows(self, net: QSLP, examples: Examples, rows: Any, key: Any) -> tuple[Any, Any]:
        """The loss and the score of each of the given rows (None for all)."""
        chosen = slice(None) if rows is None else rows
        if examples.meter is None:
            chances = firing(net.neurons.frames(), examples.kets[chosen])
        else:
            chances = examples.meter.read(net.neurons.weights, rows, key)
        values, targets = net.combine(chances), examples.targets[chosen]
        losses = row_losses(self.loss, values, targets)
        if self.score == "r2":
            return losses, 1 - losses
        if values.shape[1] == 1:
            return losses, (values[:, 0] > 0) == (targets[:, 0] > 0)
        return losses, values.argmax(axis=1) == targets.argmax(axis=1)
