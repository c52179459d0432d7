"""A study's plots, each as panels that can be drawn on any Matplotlib axes."""

from __future__ import annotations

import functools
import math
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ketnet.report.style import COLOURS, GREY, INK, plain
from ketnet.studies.pictures import pictures
from ketnet.studies.results import Estimate, Results, estimate
from ketnet.studies.spec import METRICS, Plot

_DASHES = ((), (5, 2.5), (1.5, 2.5), (8, 2.5, 1.5, 2.5))
_MARKERS = "os^D"
_REFERENCE = {"color": INK, "linestyle": (0, (6, 3)), "linewidth": 1}


class Panel(NamedTuple):
    """One pair of axes of a figure."""

    title: str
    draw: Callable[[Any], Any]


class _Line(NamedTuple):
    colour: int
    style: int
    x: Any
    y: Estimate


class _Content(NamedTuple):
    lines: list[_Line]
    level: Estimate | None
    legend: dict[str, dict[str, Any]]


def panels(results: Results, plot: Plot) -> list[Panel]:
    """The panels of a plot, row by row."""
    choices = results.grid.choices(plot.panels, plot.where)
    if plot.kind in ("data", "outputs"):
        return [
            Panel(": ".join(filter(None, [describe(labels), name])), draw)
            for labels in choices
            for name, draw in pictures(results, plot.kind, plot.where | labels)
        ]
    contents = [_statistics(results, plot, plot.where | labels) for labels in choices]
    shown = [y for each in contents for y in (*(line.y for line in each.lines), each.level) if y]
    ends = np.hstack([end for y in shown for end in y[:3]])
    ends = ends[np.isfinite(ends)]
    span = [ends.min(), ends.max()] if len(ends) else []
    return [
        Panel(describe(labels), functools.partial(_draw, plot, content, span))
        for labels, content in zip(choices, contents, strict=True)
    ]


def describe(labels: Mapping[str, Any]) -> str:
    """Choices on some axes in words. A bare number gets its axis's name."""
    return ", ".join(
        label if isinstance(label, str) and label[:1] != "[" else f"{short(axis)} {label}"
        for axis, label in labels.items()
    )


def short(axis: str) -> str:
    """An axis's name without its section."""
    return axis.removesuffix(".kind").rpartition(".")[2].replace("_", " ")


def _statistics(results: Results, plot: Plot, where: dict[str, Any]) -> _Content:
    grid = results.grid
    groups = grid.choices([plot.colour] if plot.colour else [], where)
    ticks = [labels[plot.x] for labels in grid.choices([plot.x], where)] if plot.x else []
    lines: list[_Line] = []
    legend: dict[str, dict[str, Any]] = {}
    x: Any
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
        look = {**_stroke(style), "marker": marker, "ms": 4}
        legend[METRICS[metric]] = {"color": GREY if plot.colour else _colour(style), **look}
    if plot.reference is None:
        return _Content(lines, None, legend)
    level = results.mean(where | plot.reference, plot.y[0])
    return _Content(lines, level, legend | {describe(plot.reference): _REFERENCE})


def _draw(plot: Plot, content: _Content, span: list[float], ax: Any) -> None:
    lines, level, legend = content
    (_draw_curves if plot.x is None else _draw_points)(lines, ax)
    if level is not None:
        ax.axhline(level.mean, **_REFERENCE)
        ax.axhspan(level.low, level.high, color=INK, alpha=0.07, linewidth=0)
    ax.update_datalim([(0, end) for end in span], updatex=False)  # all panels share a scale
    ax.autoscale_view()
    if all("fidelity" in metric or "accuracy" in metric for metric in plot.y):
        ax.set_ylim(np.clip(ax.get_ylim(), -0.02, 1.02))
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
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.2}
        spacing = {"columnspacing": 1, "handletextpad": 0.5}
        ax.legend(handles, names, ncols=_columns(names), fontsize=9, **place, **spacing)


def _columns(names: list[str]) -> int:
    """The columns that give a legend the fewest rows within the width of a panel."""
    lengths = np.array([len(name) + 6.5 for name in names])
    for rows in range(1, len(names)):
        columns = math.ceil(len(names) / rows)
        if sum(column.max() for column in np.array_split(lengths, columns)) <= 66:
            return columns
    return 1


def _draw_curves(lines: list[_Line], ax: Any) -> None:
    for number, (colour, style, epochs, (mean, low, high, _)) in enumerate(lines):
        known = np.isfinite(mean)
        # A line that a later one would cover is drawn wider.
        later = (line.y.mean for line in lines[number + 1 :] if len(line.x) == len(epochs))
        width = 3.6 if any(np.allclose(mean, other, atol=2e-3) for other in later) else 1.4
        ax.plot(epochs[known], mean[known], color=_colour(colour), **_stroke(style, width))
        band = {"color": _colour(colour), "alpha": 0.15, "linewidth": 0}
        ax.fill_between(epochs[known], low[known], high[known], **band)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))


def _draw_points(lines: list[_Line], ax: Any) -> None:
    labels = lines[0].x
    numbers = _numbers(labels)
    places = np.arange(len(labels), dtype=float) if numbers is None else numbers
    geometric = numbers is not None and 0 < 30 * numbers.min() <= numbers.max()
    order = np.argsort(places)
    gap = 0 if geometric else np.diff(places[order]).min(initial=np.ptp(places) or 1)
    colours = list(dict.fromkeys(line.colour for line in lines))
    step = gap * min(0.15 if numbers is None else 0.06, 0.6 / len(colours))
    for colour, style, _, (mean, low, high, _) in lines:
        shift = step * (colours.index(colour) - (len(colours) - 1) / 2)  # so that no bar is hidden
        ax.errorbar(
            (places + shift)[order],
            mean[order],
            ((high - low) / 2)[order],
            color=_colour(colour),
            **({"linestyle": ""} if numbers is None else _stroke(style)),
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
        whole = bool((places % 1 == 0).all())
        ax.xaxis.set_major_locator(MaxNLocator(9, integer=whole, steps=[1, 2, 5, 10]))


def _numbers(labels: list[Any]) -> np.ndarray | None:
    try:
        numbers = np.array([float(label) for label in labels])
    except (TypeError, ValueError):
        return None
    return numbers if np.isfinite(numbers).all() else None


def _stroke(style: int, width: float = 1.4) -> dict[str, Any]:
    """Matplotlib stretches dashes with the width. These are the same at any width."""
    dashes = [length / width for length in _DASHES[style]]
    return {"linestyle": (0, dashes) if dashes else "-", "linewidth": width}


def _colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]
