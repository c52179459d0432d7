"""The look that all plots share."""

from typing import Any

import numpy as np
from matplotlib.rcsetup import cycler

#: Told apart with any kind of colour blindness.
COLOURS = ("#2a62c9", "#e0731d", "#12947a", "#b5479b", "#56b4e9", "#c9a400", "#5b6475")
BLUE, ORANGE, GREEN, PURPLE, SKY, GOLD, GREY = COLOURS
INK, FAINT = "#1d2433", "#d9dde6"

STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.edgecolor": "#aab1c0",
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eceef3",
    "font.size": 10,
    "text.color": INK,
    "text.usetex": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "svg.fonttype": "none",
    "svg.hashsalt": "ketnet",
}


def plain(text: Any) -> str:
    """A user's text as a label that Matplotlib shows as it is, without reading maths into it."""
    printable = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return printable.replace("$", r"\$")


def axes(ax: Any) -> Any:
    """`ax`, or the axes of a new pyplot figure if it is None."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot()


def sample(count: int, most: int) -> np.ndarray:
    """All of `count` rows, or a fixed random choice of `most` of them, in rising order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def legend_above(ax: Any) -> None:
    """Put the legend where it hides no data."""
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=4,
        frameon=False,
        borderaxespad=0.2,
        handlelength=1.3,
        columnspacing=1.2,
        handletextpad=0.5,
    )
