"""What the training loop minimises."""

from typing import Any, NamedTuple

from jax import Array

from ketnet.quantum.tree import Tree


class Step(NamedTuple):
    """Where training stands.

    Attributes:
        rows: The examples of this batch, or None for all.
        mask: 1 for each of `rows`, but 0 for those that only fill up the last batch.
        epoch: The number of finished epochs.
        key: A JAX random key for this step.
        memory: A number that the objective carries from step to step; 0 at first.
        part: The position of this batch in its epoch.
        parts: The number of batches in an epoch.
    """

    rows: Any
    mask: Any
    epoch: Any
    key: Any
    memory: Any
    part: Any = 0
    parts: int = 1


class Objective(Tree):
    """A cost and its data. Objectives of one shape share a compilation and can run side by side.

    Attributes:
        size: The number of examples that batches are drawn from.
        traceable: Whether the cost can be compiled. If not, it is called step by step.
        stochastic: Whether the cost is random, and so needs `Step.key`.
        watch_every: The number of epochs between two calls of `watch`, if not `traceable`.
        evaluate: Whether an epoch of batches ends with the cost of all examples. If not, the
            history holds the mean over the batches.
        brief: Whether a whole run takes milliseconds, so that it is best compiled in haste.
    """

    size: int
    traceable: bool = True
    stochastic: bool = False
    watch_every: int = 1
    evaluate: bool = True
    brief: bool = False

    def cost(self, net: Any, step: Step) -> tuple[Array, dict[str, Array], Any]:
        """The loss, further entries for the history, and the new `Step.memory`."""
        raise NotImplementedError

    def watch(self, net: Any, key: Any) -> dict[str, Array]:
        """Entries for the history that do not steer the steps.

        A `validation_loss` chooses the epoch that is kept, and when to stop.
        """
        return {}

    def floored(self) -> bool:
        """Whether the loss of a perfect fit is 0, so that its size says how much is left."""
        return True

    def settled_from(self) -> int:
        """The first epoch from which the cost stays the same function, or repeats in cycles."""
        return 0

    def cycle(self) -> int:
        """The number of epochs after which a changing cost repeats."""
        return 1

    def memory(self, net: Any) -> int:
        """About how many bytes one step needs."""
        return 0


class Run(NamedTuple):
    """One start of training. `network` is a pytree with a flat vector of `parameters`."""

    network: Any
    objective: Objective
    learning_rate: Any
    seed: Any
