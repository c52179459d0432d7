"""The one training loop: chunks of epochs, with progress, checkpoints and Ctrl-C between them."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ketnet.errors import InputError, TrainingError, unwrapped, whole_number
from ketnet.storage.atomic import FilePath
from ketnet.training.checkpoints import Checkpoint
from ketnet.training.epochs import Program, compiled
from ketnet.training.groups import Group, lanes_for
from ketnet.training.objective import Run
from ketnet.training.optimizers import as_rule
from ketnet.training.progress import progress_bar
from ketnet.training.task import Fit

MAX_FIXED_EPOCHS = 10_000_000
_SAVE_SECONDS = 2.0


def optimise(
    runs: Sequence[Run],
    *,
    optimizer: Any = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    checkpoint: FilePath | None = None,
    identity: object = None,
    callback: Callable[[Fit], Any] | None = None,
    announce: Callable[[list[int]], None] | None = None,
    progress: bool = False,
) -> list[Fit]:
    """Train runs of one shape side by side, and return a `Fit` for each.

    A run whose loss turns non-finite comes back as `failed`, and Ctrl-C returns all as they
    stand. The other arguments are those of `train`.

    Args:
        runs: The starts. Their pytrees have the same structure and shapes.
        identity: Arrays and strings that tell a checkpoint of these runs from any other.
        announce: Hears how many entries of its history each run already has, before any work.

    Raises:
        TrainingError: The device failed. The error's `fit` holds the best run so far.
    """
    objective = runs[0].objective
    check_epochs(epochs, objective.traceable)
    if batch_size is not None and whole_number(batch_size, "batch_size") >= objective.size:
        batch_size = None
    program = Program(as_rule(optimizer), batch_size)
    runs = [
        run._replace(learning_rate=np.float64(run.learning_rate), seed=np.int64(run.seed))
        for run in runs
    ]
    engine = compiled(program, runs[0]) if objective.traceable else None
    lanes, threads = lanes_for(runs, engine)
    starts = range(0, len(runs), lanes)
    groups = [Group(runs[at : at + lanes], program, engine, epochs, lanes) for at in starts]
    store = None if checkpoint is None else Checkpoint(checkpoint, runs, program, identity)
    if store:
        saved = store.load(epochs)
        for at, group in zip(starts, groups, strict=True):
            group.restore(saved[at : at + lanes])
    if announce:
        announce([run.entries for group in groups for run in group.progress])

    def fits(otherwise: str) -> list[Fit]:
        return [fit for group in groups for fit in group.fits(otherwise)]

    def save() -> None:
        if store:
            store.save([run for group in groups for run in group.progress])

    save()  # a file that cannot be written should fail now, not after the work
    stopped, saved_at = "callback", time.monotonic()
    try:
        with ThreadPoolExecutor(threads) as pool, progress_bar(progress, epochs) as show:
            while going := [group for group in groups if group.going]:
                alone = len(going) == 1 or threads == 1
                list((map if alone else pool.map)(_advance, going))
                if not objective.traceable or time.monotonic() - saved_at > _SAVE_SECONDS:
                    save()
                    saved_at = time.monotonic()
                seen = [run for group in going for run in group.progress if run.entries]
                if seen:
                    show(max(x.entries for x in seen) - 1, min(x.history["loss"][-1] for x in seen))
                if callback and unwrapped(callback(best_of(fits("running")))) is True:
                    break
    except KeyboardInterrupt:
        if not any(run.entries for group in groups for run in group.progress):
            raise
        stopped = "interrupted"
    except _DeviceFailure as failure:
        message = f"training stopped: {failure.__cause__}"
        raise TrainingError(message, best_of(fits("failed"))) from failure.__cause__
    finally:
        save()
    return fits(stopped)


def check_epochs(epochs: int | None, traceable: bool) -> None:
    """Refuse a number of epochs that cannot be run."""
    if epochs is not None and whole_number(epochs, "epochs", least=0) > MAX_FIXED_EPOCHS:
        raise InputError(f"epochs: expected at most {MAX_FIXED_EPOCHS:,}, got {epochs:,}")
    if epochs is None and not traceable:
        raise InputError("epochs: every epoch on this device costs shots, so say how many to run")


class _DeviceFailure(Exception):
    pass


def _advance(group: Group) -> None:
    try:
        group.advance()
    except RuntimeError as error:
        raise _DeviceFailure from error


def final_loss(fit: Fit) -> float:
    """The training loss of a fit's network, or infinity if it has none."""
    losses = fit.history["loss"]
    return float(losses[fit.best_epoch]) if len(losses) else float("inf")


def best_of(fits: Sequence[Fit]) -> Fit:
    """The fit with the lowest training loss. One that failed wins only if all did."""
    return min(fits, key=lambda fit: (fit.stopped == "failed", final_loss(fit)))
