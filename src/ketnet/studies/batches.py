"""Doing runs: from their settings to what the store keeps. This is all that a worker needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

import ketnet
from ketnet.data.pairs import StatePairs
from ketnet.errors import InputError
from ketnet.graph import Auto, Ignore
from ketnet.studies import classifiers
from ketnet.studies.grid import Cell, Run
from ketnet.studies.store import Outcome, Row
from ketnet.training.task import Fit, Task

Batch = Sequence[Run]
Built = dict[tuple[str, str, int], Any]

_SEED_OFFSET = {"data": 0, "network": 1}


def run_batch(runs: Batch) -> list[Outcome]:
    """Train some runs side by side. If that raises, each is tried alone, so that one fails."""
    try:
        return _classify(runs) if is_classifier(runs[0].cell) else _train(runs)
    except Exception as error:
        if len(runs) == 1:
            return [failure(runs[0], error)]
    return [outcome for run in runs for outcome in run_batch([run])]


def failure(run: Run, error: BaseException) -> Outcome:
    """The record of a run that raised."""
    return Outcome(_row(run, {}, f"{type(error).__name__}: {error}"[:2000]), None, {})


def is_classifier(cell: Cell) -> bool:
    """Whether the cell fits a qSLP to a table, rather than a network to states."""
    return cell.parts["network"].make is classifiers.qslp


def build(run: Run, section: str, built: Built) -> Any:
    """One part of a run. Runs that share it, through `built`, make it once."""
    part = run.cell.parts[section]
    key = (section, part.digest, run.seed if part.seeded else 0)
    if key not in built:
        with placed(run.cell, section):
            built[key] = part.build(run.seed + _SEED_OFFSET.get(section, 2))
    return built[key]


def pairs_of(run: Run, built: Built) -> tuple[StatePairs, StatePairs | None]:
    """A run's training and test pairs."""
    data = build(run, "data", built)
    train, test = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    if not isinstance(train, StatePairs):
        raise InputError(
            f"data: expected pairs of states for a {run.cell.parts['network'].kind} network, "
            f"got {run.cell.parts['data'].kind}"
        )
    return train, test


def task_of(run: Run, built: Built) -> Task:
    """The arguments of `train` for a run."""
    train, test = pairs_of(run, built)
    net = build(run, "network", built)
    if not isinstance(net, ketnet.Network):
        raise InputError(f"network: expected a ketnet.Network, got {type(net).__name__}")
    return Task(
        net,
        train,
        test,
        strategy=build(run, "strategy", built),
        device=build(run, "device", built),
        seed=run.seed + 2,
        **build(run, "training", built)(net),
    )


def classifier_of(run: Run, built: Built) -> Callable[[], classifiers.Result]:
    """The call that does a qSLP's run."""
    if not isinstance(build(run, "strategy", built), Auto | Ignore):
        raise InputError("strategy: a qslp learns a table, which has no graph")
    data, model, device, _ = (
        build(run, name, built) for name in ("data", "network", "device", "training")
    )
    return classifiers.prepare(model, data, run.cell.parts["training"].options, device)


@contextmanager
def placed(cell: Cell, *sections: str) -> Iterator[None]:
    """Turn a constructor's complaint about an argument into one about its place in the study."""
    try:
        yield
    except (ValueError, TypeError) as error:
        name, _, rest = str(error).partition(": ")
        for section in sections:
            if place := cell.places.get(f"{section}.{name}"):
                raise InputError(f"{place}: {rest}") from None
        labels = ", ".join(f"{axis} = {label}" for axis, label in cell.labels.items())
        start = f"{sections[0]}: " if len(sections) == 1 else ""
        raise InputError(f"{start}{error}{f' (at {labels})' if labels else ''}") from error


def _train(runs: Batch) -> list[Outcome]:
    built: Built = {}
    tasks = [task_of(run, built) for run in runs]
    fits = ketnet.train_many(tasks)
    if any(fit.stopped == "interrupted" for fit in fits):
        raise KeyboardInterrupt
    return [_trained(*each) for each in zip(runs, tasks, fits, strict=True)]


def _trained(run: Run, task: Task, fit: Fit) -> Outcome:
    if fit.stopped == "failed":
        error = f"the cost turned non-finite, or the device failed, after epoch {fit.epochs}"
        return _outcome(_row(run, {}, error), fit.network, fit.history)
    values: Row = {name: float(curve[fit.best_epoch]) for name, curve in fit.history.items()}
    if task.test is not None and {"train_fidelity", "test_fidelity"} <= values.keys():
        seen, unseen = len(task.data.labelled), len(task.test.labelled)
        total = seen * values["train_fidelity"] + unseen * values["test_fidelity"]
        values["overall_fidelity"] = total / (seen + unseen)
        if run.cell.parts["data"].make is ketnet.datasets.random_unitary:
            values["fidelity_limit"] = fidelity_limit(
                seen, seen + unseen, task.data.inputs.shape[1]
            )
    values |= {"epochs": fit.epochs, "stopped": fit.stopped}
    if fit.strategy is not None:
        values["chosen"] = fit.strategy
    values["parameters"] = fit.network.parameters.size
    return _outcome(_row(run, values), fit.network, fit.history)


def fidelity_limit(seen: int, total: int, dimension: int) -> float:
    """About the best mean fidelity on `total` random pairs of a unitary, after seeing `seen`.

    `n/N + (N - n) / (N D (D + 1)) (D + min(n^2 + 1, D^2))`, from Beer et al., "Training deep
    quantum neural networks".
    """
    unseen = (dimension + min(seen**2 + 1, dimension**2)) / (dimension * (dimension + 1))
    return (seen + (total - seen) * unseen) / total


def _classify(runs: Batch) -> list[Outcome]:
    built: Built = {}
    results = [classifier_of(run, built)() for run in runs]
    return [
        _outcome(_row(run, values), model, model.history_)
        for run, (model, values) in zip(runs, results, strict=True)
    ]


def _row(run: Run, values: Row, error: str | None = None) -> Row:
    status = "ok" if error is None else "failed"
    start = {"id": run.id, "status": status, "repeat": run.repeat, "seed": run.seed}
    return {**start, **run.cell.columns, **values, "error": error}


def _outcome(row: Row, model: Any, history: dict[str, np.ndarray]) -> Outcome:
    settings, arrays = model.to_record()
    stored = {f"model/{name}": np.asarray(array) for name, array in arrays.items()}
    stored |= {f"history/{name}": np.asarray(curve, float) for name, curve in history.items()}
    return Outcome(row, {"kind": model.kind, "settings": settings}, stored)
