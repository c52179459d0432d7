"""What goes into a fit, and what comes out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from ketnet.errors import unwrapped

if TYPE_CHECKING:
    from ketnet.data.pairs import StatePairs
    from ketnet.devices.base import Device
    from ketnet.networks.base import Network
    from ketnet.training.strategy import Strategy


@dataclass(frozen=True, eq=False)
class Task:
    """The arguments of one call of `train`."""

    net: Network
    data: StatePairs
    test: StatePairs | None = None
    validation: StatePairs | None = None
    epochs: int | None = None
    optimizer: Any = None
    learning_rate: float | None = None
    loss: Callable[[Any, Any], Any] | None = None
    strategy: Strategy | None = None
    device: Device | None = None
    batch_size: int | None = None
    restarts: int = 1
    seed: int = 0
    checkpoint: str | PathLike[str] | None = None
    callback: Callable[[Fit], Any] | None = None

    def __post_init__(self) -> None:
        # NumPy's whole numbers would overflow.
        for name in ("epochs", "learning_rate", "batch_size", "restarts", "seed"):
            object.__setattr__(self, name, unwrapped(getattr(self, name)))


@dataclass(frozen=True, eq=False)
class Fit:
    """The result of training.

    Attributes:
        network: The trained network.
        history: Arrays with an entry for the start and one for each epoch. `loss` is what was
            minimised. `train_fidelity` covers the labelled pairs only, and `graph_cost` excludes
            gamma. `test_fidelity`, `validation_loss`, `validation_fidelity` and
            `identity_fidelity` are there when they apply. An entry that was not measured is NaN.
        stopped: Why training ended: `epochs`, `converged`, `validation`, `limit`, `callback`,
            `interrupted` or `failed`; `running` while it goes on.
        best_epoch: The entry of `history` that belongs to `network`. It is the last one, unless
            validation data chose an earlier one.
        strategy: The name of the graph strategy that ran, after `Auto` has chosen.
        reason: Why it ran, in a sentence.
        unreached: The number of unlabelled vertices with no path to a label.
        restart_losses: The final training loss of each start.
    """

    network: Any
    history: dict[str, np.ndarray] = field(repr=False)
    stopped: str
    best_epoch: int
    strategy: str | None = None
    reason: str | None = None
    unreached: int = 0
    restart_losses: tuple[float, ...] = ()

    @property
    def epochs(self) -> int:
        """The number of epochs that ran."""
        return len(self.history["loss"]) - 1
