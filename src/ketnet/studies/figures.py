"""A study's plots, each as panels that can be drawn on any Matplotlib axes."""

from __future__ import annotations

import functools
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ketnet.report.style import COLOURS, GREY, plain
from ketnet.studies.pictures import pictures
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
    choices = results.grid.choices(plot.panels, plot.where)
    if plot.kind in ("data", "outputs"):
        return [
            Panel(": ".join(filter(None, [describe(labels), name])), draw)
            for labels in choices
            for name, draw in pictures(results, plot.kind, plot.where | labels)
        ]
    contents = [_statistics(results, plot, plot.where | labels) for labels in choices]
    ends = np.concatenate(
        [line.y[at] for lines, _ in contents for line in lines for at in range(3)]
    )
    ends = ends[np.isfinite(ends)]
    span = [ends.min(), ends.max()] if len(ends) else []
    return [
        Panel(describe(labels), functools.partial(_draw, plot, *content, span))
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


def _statistics(results: Results, plot: Plot, where: dict[str, Any]) -> tuple[list[_Line], Any]:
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
        look = {"linestyle": _DASHES[style], "marker": marker, "ms": 4}
        legend[METRICS[metric]] = {"color": GREY if plot.colour else _colour(style), **look}
    return lines, legend


def _draw(
    plot: Plot, lines: list[_Line], legend: dict[str, Any], span: list[float], ax: Any
) -> None:
    (_draw_curves if plot.x is None else _draw_points)(lines, ax)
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
        columns = max(1, min(len(names), 72 // (7 + max(map(len, names)))))
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.2}
        ax.legend(handles, names, ncols=columns, fontsize=9, columnspacing=1.2, **place)


def _draw_curves(lines: list[_Line], ax: Any) -> None:
    for number, (colour, style, epochs, (mean, low, high, _)) in enumerate(lines):
        known = np.isfinite(mean)
        # A line that a later one would cover is drawn wider.
        later = (line.y.mean for line in lines[number + 1 :] if len(line.x) == len(epochs))
        width = 3.6 if any(np.allclose(mean, other, atol=2e-3) for other in later) else 1.4
        look = {"color": _colour(colour), "linestyle": _DASHES[style], "linewidth": width}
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
