"""Fidelity and cost over the epochs, and fidelity over the pairs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from ketnet.report import style
from ketnet.report.style import BLUE, GREEN, GREY, ORANGE, PURPLE

_MOST_POINTS = 1500
_MOST_DOTS = 200
_COLOURS = {
    "train": BLUE,
    "labelled": BLUE,
    "validation": GREEN,
    "test": ORANGE,
    "unlabelled": ORANGE,
}


def learning_curves(fit: Any, ax: Any = None, *, names: tuple[str, str] = ("train", "test")) -> Any:
    """Draw the fidelities of a `Fit` over the epochs, with the identity cost if it was tracked.

    `names` are the legend's words for the training and the test pairs.
    """
    curves = {
        "train_fidelity": (names[0], BLUE, "-"),
        "validation_fidelity": ("validation", GREEN, "-"),
        "test_fidelity": (names[1], ORANGE, "-"),
        "identity_fidelity": ("identity cost", GREY, "--"),
    }
    ax = _draw_history(fit, curves, "fidelity", style.axes(ax))
    ax.set_ylim(max(-0.02, ax.get_ylim()[0]), 1.02)
    return ax


def cost_curves(fit: Any, ax: Any = None) -> Any:
    """Draw what a `Fit` minimised, on a logarithmic axis if it fell by orders of magnitude.

    A graph cost grows with the number of edges, so it gets an axis of its own.
    """
    curves = {"loss": ("train", BLUE, "-"), "validation_loss": ("validation", GREEN, "-")}
    ax = _draw_history(fit, curves, "loss", style.axes(ax))
    if np.isfinite(fit.history.get("graph_cost", np.nan)).any():
        right = _draw_history(fit, {"graph_cost": ("", PURPLE, "-")}, "graph cost", ax.twinx())
        right.yaxis.label.set_color(PURPLE)
        right.tick_params(axis="y", colors=PURPLE)
        right.grid(False)
    values = np.concatenate([fit.history[key] for key in curves if key in fit.history])
    values = values[np.isfinite(values)]
    if len(values) and values.min() > -1e-12 and values.max() > 50 * max(values.min(), 1e-15):
        ax.set_yscale("log")
        ax.set_ylim(bottom=max(values.min(), 1e-15) / 2)
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.yaxis.set_minor_formatter(NullFormatter())
    return ax


def _draw_history(fit: Any, curves: Mapping[str, tuple[str, str, str]], name: str, ax: Any) -> Any:
    for key, (label, colour, dashes) in curves.items():
        values = np.asarray(fit.history.get(key, []), dtype=float)
        epochs = _thinned(np.flatnonzero(np.isfinite(values)))
        if len(epochs):
            marker = "o" if len(epochs) < 12 else ""
            ax.plot(epochs, values[epochs], dashes, color=colour, marker=marker, ms=4, label=label)
    if fit.best_epoch < fit.epochs:
        ax.axvline(fit.best_epoch, color=GREY, linestyle=":", linewidth=1.2)
    ax.set(xlabel="epoch", ylabel=name)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    if ax.get_legend_handles_labels()[0]:
        style.legend_above(ax)
    return ax


def _thinned(items: np.ndarray) -> np.ndarray:
    """Evenly spaced items, the first and the last among them."""
    return items[np.linspace(0, len(items) - 1, min(len(items), _MOST_POINTS)).round().astype(int)]


def fidelity_per_pair(
    fidelities: Mapping[str, Any], ax: Any = None, *, rows: Mapping[str, Any] | None = None
) -> Any:
    """Draw named groups of fidelities, such as `{"train": kn.fidelities(net, train)}`.

    Up to 200 pairs get a dot each, at their place in the group or at the group's `rows`. More
    are sorted and drawn as a curve.
    """
    ax = style.axes(ax)
    groups = {name: np.asarray(values, dtype=float).ravel() for name, values in fidelities.items()}
    dots = sum(map(len, groups.values())) <= _MOST_DOTS
    for index, (name, values) in enumerate(groups.items()):
        colour = _COLOURS.get(name, style.COLOURS[index % len(style.COLOURS)])
        look = {"color": colour, "label": style.plain(name)}
        if dots:
            # Groups sit a little apart, so that equal fidelities do not hide each other.
            places = np.arange(len(values)) + 0.16 * (index - (len(groups) - 1) / 2)
            ax.plot(
                (rows or {}).get(name, places),
                values,
                "o",
                ms=5,
                alpha=0.85,
                markeredgewidth=0,
                **look,
            )
        else:
            ranks = _thinned(np.arange(len(values)))
            ax.plot(100 * (ranks + 0.5) / len(values), np.sort(values)[ranks], **look)
    lowest = min([0.9, *(values.min(initial=1) for values in groups.values())])
    margin = 0.05 * (1 - lowest)
    ax.set(ylabel="fidelity", ylim=(lowest - margin, 1 + margin))
    ax.set_xlabel("pair" if dots else "pairs from worst to best (%)")
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    style.legend_above(ax)
    return ax
