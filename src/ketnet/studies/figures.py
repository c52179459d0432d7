"""A study's plots, each as panels that can be drawn on any Matplotlib axes."""

from __future__ import annotations

import functools
import textwrap
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ketnet.errors import InputError
from ketnet.quantum.states import density_matrices
from ketnet.report import plots
from ketnet.report.style import COLOURS, GREY, plain
from ketnet.studies.batches import build, is_classifier, pairs_of
from ketnet.studies.results import Estimate, Results, estimate
from ketnet.studies.spec import METRICS, Plot

_DASHES = ("-", "--", ":", "-.")
_MARKERS = "os^D"


class Panel(NamedTuple):
    """One pair of axes of a figure."""

    title: str
    draw: Callable[[Any], Any]


class _Line(NamedTuple):
    colour: int
    style: int
    x: Any
    y: Estimate


def panels(results: Results, plot: Plot) -> list[Panel]:
    """The panels of a plot, row by row."""
    found = []
    for labels in results.grid.choices(plot.panels, plot.where):
        title, where = describe(labels), plot.where | labels
        if plot.kind in ("curve", "points"):
            found.append(Panel(title, _statistics(results, plot, where)))
        else:
            pictures = _pictures(results, plot.kind, where)
            found += [Panel(": ".join(filter(None, [title, n])), draw) for n, draw in pictures]
    return found


def describe(labels: Mapping[str, Any]) -> str:
    """Choices on some axes in words. A bare number gets its axis's name."""
    return ", ".join(
        label if isinstance(label, str) and label[:1] != "[" else f"{short(axis)} {label}"
        for axis, label in labels.items()
    )


def short(axis: str) -> str:
    """An axis's name without its section."""
    return axis.removesuffix(".kind").rpartition(".")[2].replace("_", " ")


def _statistics(results: Results, plot: Plot, where: dict[str, Any]) -> Callable[[Any], None]:
    grid = results.grid
    groups = grid.choices([plot.colour] if plot.colour else [], where)
    ticks = [labels[plot.x] for labels in grid.choices([plot.x], where)] if plot.x else []
    lines, legend = [], {}
    for style, metric in enumerate(plot.y):
        for number, group in enumerate(groups):
            # A label keeps its colour in every plot, whichever others are shown.
            colour = grid.axes[plot.colour].index(group[plot.colour]) if plot.colour else style
            if len(grid.axes.get(plot.colour or "", ())) > len(COLOURS):
                colour = number
            if plot.x is None:
                x, y = results.curve(grid.select(where | group), metric)
            else:
                cells = [grid.select(where | group | {plot.x: tick}) for tick in ticks]
                samples = np.stack([results.values(some, metric).mean(axis=0) for some in cells])
                x, y = ticks, estimate(samples.T)
            lines.append(_Line(colour, style, x, y))
            if plot.colour:
                legend[describe(group)] = {"color": _colour(colour)}
    for style, metric in enumerate(plot.y if len(plot.y) > 1 else []):
        marker = "" if plot.x is None else _MARKERS[style]
        look = {"linestyle": _DASHES[style], "marker": marker, "ms": 4}
        legend[METRICS[metric]] = {"color": GREY if plot.colour else _colour(style), **look}
    return functools.partial(_draw, plot, lines, legend)


def _draw(plot: Plot, lines: list[_Line], legend: dict[str, Any], ax: Any) -> None:
    (_draw_curves if plot.x is None else _draw_points)(lines, ax)
    if not any(np.isfinite(line.y.mean).any() for line in lines):
        ax.text(0.5, 0.5, "not measured in these runs", ha="center", transform=ax.transAxes)
    endings = dict.fromkeys(
        metric.rpartition("_")[2].replace("limit", "fidelity") for metric in plot.y
    )
    ax.set_ylabel(METRICS[plot.y[0]] if len(plot.y) == 1 else ", ".join(endings))
    ax.set_xlabel(plain(plot.x_label or short(plot.x or "epoch")))
    if legend:
        handles = [Line2D([], [], **look) for look in legend.values()]
        names = [plain(name)[:40] for name in legend]
        columns = max(1, min(len(names), 62 // (7 + max(map(len, names)))))
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.2}
        ax.legend(handles, names, ncols=columns, fontsize=9, columnspacing=1.2, **place)


def _draw_curves(lines: list[_Line], ax: Any) -> None:
    for colour, style, epochs, (mean, low, high, _) in lines:
        known = np.isfinite(mean)
        look = {"color": _colour(colour), "linestyle": _DASHES[style], "linewidth": 1.4}
        ax.plot(epochs[known], mean[known], **look)
        band = {"color": look["color"], "alpha": 0.15, "linewidth": 0}
        ax.fill_between(epochs[known], low[known], high[known], **band)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))


def _draw_points(lines: list[_Line], ax: Any) -> None:
    labels = lines[0].x
    numbers = _numbers(labels)
    places = np.arange(len(labels), dtype=float) if numbers is None else numbers
    geometric = numbers is not None and 0 < 30 * numbers.min() <= numbers.max()
    order = np.argsort(places)
    gap = 0 if geometric else np.diff(places[order]).min(initial=np.ptp(places) or 1)
    step = gap * min(0.15 if numbers is None else 0.04, 0.6 / len(lines))
    for number, (colour, style, _, (mean, low, high, _)) in enumerate(lines):
        ax.errorbar(
            (places + step * (number - (len(lines) - 1) / 2))[order],  # so that bars do not hide
            mean[order],
            ((high - low) / 2)[order],
            color=_colour(colour),
            linestyle="" if numbers is None else _DASHES[style],
            linewidth=1.4,
            elinewidth=1,
            marker=_MARKERS[style],
            markersize=4,
            capsize=2,
        )
    if geometric:
        ax.set_xscale("log")
    elif numbers is None:
        names = [plain(label)[:40] for label in labels]
        wrapped = ["\n".join(textwrap.wrap(name, max(8, 52 // len(names)))) for name in names]
        ax.set_xticks(places, wrapped)
        ax.set_xlim(-0.5, len(places) - 0.5)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(8, integer=bool((places % 1 == 0).all())))


def _numbers(labels: list[Any]) -> np.ndarray | None:
    try:
        numbers = np.array([float(label) for label in labels])
    except (TypeError, ValueError):
        return None
    return numbers if np.isfinite(numbers).all() else None


def _colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def _pictures(results: Results, kind: str, where: dict[str, Any]) -> Iterator[tuple[str, Any]]:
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
    ax.legend()
