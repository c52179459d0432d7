"""States of one qubit on the Bloch sphere."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.patches import Circle

from ketnet.errors import InputError
from ketnet.quantum.states import as_states, density_matrices
from ketnet.report import style
from ketnet.report.style import BLUE, FAINT, GREY, INK, ORANGE

MOST_STATES = 400

# The view is nearly along y, so that states with real amplitudes lie near the rim.
_TURN, _TILT = np.radians(18), np.radians(14)
_VIEW = np.array(
    [
        [np.cos(_TURN), np.sin(_TURN), 0],
        [-np.sin(_TURN) * np.sin(_TILT), np.cos(_TURN) * np.sin(_TILT), np.cos(_TILT)],
    ]
)


def bloch_vectors(states: Any, name: str = "states") -> np.ndarray:
    """`(<X>, <Y>, <Z>)` for each state of one qubit, shape `(n, 3)`."""
    matrices = density_matrices(as_states(states, name))
    if matrices.shape[1] != 2:
        raise InputError(f"{name}: expected states of one qubit, got length {matrices.shape[1]}")
    coherence, balance = 2 * matrices[:, 1, 0], matrices[:, 0, 0] - matrices[:, 1, 1]
    return np.column_stack([coherence.real, coherence.imag, balance.real])


def bloch_sphere(outputs: Any, targets: Any = None, labelled: Any = None, ax: Any = None) -> Any:
    """Draw outputs of one qubit as dots, each joined to a ring at its target.

    `labelled` lists the rows whose targets training saw, which get another colour than the rest.
    Of more than 400 states, a random 400 are drawn.
    """
    points = bloch_vectors(outputs, "outputs") @ _VIEW.T
    goals = None if targets is None else bloch_vectors(targets, "targets") @ _VIEW.T
    if goals is not None and len(goals) != len(points):
        raise InputError(
            f"targets: expected one for each of {len(points)} outputs, got {len(goals)}"
        )
    ax = style.axes(ax)
    _draw_sphere(ax)
    rows = style.sample(len(points), MOST_STATES)
    size = 6 if len(rows) <= 60 else 3
    if goals is not None:
        joins = list(np.stack([points[rows], goals[rows]], axis=1))
        ax.add_collection(LineCollection(joins, colors=GREY, linewidths=0.6, alpha=size / 10))
        ring = {"markerfacecolor": "none", "markeredgewidth": size / 7, "color": INK}
        ax.plot(*goals[rows].T, "o", ms=size + 3, label="target", **ring)
    groups = [("output", rows, BLUE)]
    if labelled is not None:
        seen = np.isin(rows, labelled)
        groups = [("labelled", rows[seen], BLUE), ("unlabelled", rows[~seen], ORANGE)]
    for name, members, colour in groups:
        if len(members):
            ax.plot(*points[members].T, "o", ms=size, color=colour, markeredgewidth=0, label=name)
    ax.legend(loc="upper left", bbox_to_anchor=(0.92, 1), frameon=False, handletextpad=0.1)
    return ax


def _draw_sphere(ax: Any) -> None:
    ax.add_patch(Circle((0, 0), 1, facecolor="#f5f7fb", edgecolor="#aab1c0", zorder=0))
    angles = np.linspace(0, 2 * np.pi, 121)
    equator = np.stack([np.cos(angles), np.sin(angles), 0 * angles])
    for circle in (equator, equator[[0, 2, 1]]):
        ax.plot(*(_VIEW @ circle), color=FAINT, linewidth=1, zorder=1)
    for axis in _VIEW.T:
        ax.plot(*np.outer(axis, [-1, 1]), color=FAINT, linewidth=1, zorder=1)
    x, _, z = _VIEW.T
    for name, place in (("0", z), ("1", -z), ("+", x), ("\N{MINUS SIGN}", -x)):
        ax.text(*(1.19 * place), f"|{name}\u27e9", ha="center", va="center", color=GREY)
    ax.set(xlim=(-1.3, 1.3), ylim=(-1.25, 1.25), aspect="equal")
    ax.set_axis_off()
