"""Pictures of a single run: its data, and what its network makes of them."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ketnet import plots
from ketnet.errors import InputError
from ketnet.quantum.states import density_matrices
from ketnet.report.style import legend_above, plain
from ketnet.studies.batches import build, is_classifier, pairs_of
from ketnet.studies.results import Results


def pictures(results: Results, kind: str, where: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The data, or the trained network's outputs, of the first run that `where` picks."""
    run = results.grid.runs(results.grid.select(where)[0])[0]
    if is_classifier(run.cell):
        yield "", functools.partial(_draw_classes, build(run, "data", {}))
        return
    train, test = pairs_of(run, {})
    if train.targets is None:
        raise InputError("the data have no targets to draw")
    inputs, targets = [train.inputs[train.labelled]], [density_matrices(train.targets)]
    if test is not None and test.targets is not None:
        inputs.append(test.inputs[test.labelled])
        targets.append(density_matrices(test.targets))
    goals, seen = np.concatenate(targets), np.arange(len(train.labelled))
    if kind == "outputs":
        outputs = np.concatenate([results.store.network(run.id)(states) for states in inputs])
        yield "", functools.partial(plots.bloch_sphere, outputs, goals, seen)
        return
    if train.graph is not None:
        rows = np.concatenate([train.labelled, train.unlabelled])
        known = len(goals) if len(goals) == len(train) else len(seen)
        near_zero = np.full(len(train), np.nan)
        near_zero[rows[:known]] = goals[:known, 0, 0].real
        yield "graph", functools.partial(plots.graph, train.graph, near_zero, train.labelled)
    if train.graph is None or goals.shape[1] == 2:
        yield "targets", functools.partial(plots.bloch_sphere, goals, None, seen)


def _draw_classes(data: Any, ax: Any) -> None:
    points = np.concatenate([data.train[0], data.test[0]])[:5000]
    labels = np.concatenate([data.train[1], data.test[1]])[:5000]
    for label in np.unique(labels):
        x, y = points[labels == label][:, [0, min(1, points.shape[1] - 1)]].T
        ax.plot(x, y, "o", ms=3.5, alpha=0.7, markeredgewidth=0, label=plain(f"class {label}"))
    ax.set(xlabel="first feature", ylabel="second feature")
    legend_above(ax)
