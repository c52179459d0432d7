"""A study's results, as a table and as estimates with confidence intervals.

Runs of one repeat share their random draws, and repeats are independent. So whatever is averaged
is first averaged within each repeat, and the interval comes from the scatter between repeats.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ketnet.errors import InputError
from ketnet.studies.grid import Cell, Grid
from ketnet.studies.spec import CURVES, METRICS, Claim, Plot, unknown
from ketnet.studies.store import Store

if TYPE_CHECKING:
    import pandas as pd

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    """A mean over `repeats`, with the ends of its interval. They are NaN below two repeats."""

    mean: Any
    low: Any
    high: Any
    repeats: Any


def estimate(samples: np.ndarray) -> Estimate:
    """Student's interval for the mean along the first axis. NaN samples are left out."""
    from scipy.special import stdtrit

    count = np.isfinite(samples).sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(samples, axis=0) / count
        variance = np.nansum((samples - mean) ** 2, axis=0) / (count - 1)
        half = stdtrit(count - 1, (1 + CONFIDENCE) / 2) * np.sqrt(variance / count)
    return Estimate(mean, mean - half, mean + half, count)


class Results:
    """The stored runs of one study."""

    def __init__(self, grid: Grid, store: Store) -> None:
        self.grid, self.study, self.store = grid, grid.study, store
        self._ids = {cell: [run.id for run in grid.runs(cell)] for cell in grid.cells}

    def rows(self, cells: Sequence[Cell] | None = None) -> list[dict[str, Any]]:
        """The row of each distinct run of some cells, or of all."""
        ids = dict.fromkeys(run for cell in cells or self._ids for run in self._ids[cell])
        return [self.store.rows[run] for run in ids]

    def frame(self) -> pd.DataFrame:
        """A row for each run, in the order of the axes."""
        import pandas as pd

        distinct = {(cell.digest, *cell.columns.items()): cell for cell in self._ids}
        rows = [
            self.store.rows[run] | cell.columns
            for cell in distinct.values()
            for run in self._ids[cell]
        ]
        frame = pd.DataFrame(rows)
        return frame[sorted(frame.columns, key=lambda name: "." in name)]

    def values(self, cells: Sequence[Cell], metric: str, epoch: int | None = None) -> np.ndarray:
        """Shape `(cells, repeats)`: a metric at the end or at `epoch`, and NaN where unknown."""
        ids = [run for cell in cells for run in self._ids[cell]]
        if epoch is None:
            found = {run: self.store.rows[run].get(metric) for run in ids}
        else:
            curves = self.store.curves(filter(self.store.finished, ids), metric)
            found = {run: curve[min(epoch, len(curve) - 1)] for run, curve in curves}
        return np.array([found.get(run) for run in ids], float).reshape(-1, self.study.repeats)

    def mean(self, where: Mapping[str, Any], metric: str) -> Estimate:
        """A metric's final value, averaged over the cells that `where` picks."""
        return estimate(self.values(self.grid.select(where), metric).mean(axis=0))

    def curve(self, cells: Sequence[Cell], metric: str) -> tuple[np.ndarray, Estimate]:
        """Up to 1001 epochs, and a metric's mean over the cells at each.

        A run that stopped early keeps its last value.
        """
        last = max(row.get("epochs") or 0 for row in self.rows(cells))
        # Devices may measure only every fifth epoch, so a coarser grid keeps to those.
        stride = 1 if last <= 1000 else 5 * math.ceil(last / 5000)
        epochs = np.unique(np.append(np.arange(0, last, stride), last))
        repeat_of = {run: n for cell in cells for n, run in enumerate(self._ids[cell])}
        sums = np.zeros((self.study.repeats, len(epochs)))
        counts = np.zeros(self.study.repeats)
        for run, curve in self.store.curves(filter(self.store.finished, repeat_of), metric):
            sums[repeat_of[run]] += curve[np.minimum(epochs, len(curve) - 1)]
            counts[repeat_of[run]] += 1
        wanted = len(repeat_of) // self.study.repeats
        return epochs, estimate(sums[counts == wanted] / wanted)


def check_views(grid: Grid) -> None:
    """Refuse plots and claims that name an axis, a label or a metric that does not exist."""
    names = set()
    for number, plot in enumerate(grid.study.plots, 1):
        _check_plot(grid, plot, f"plots[{number}]")
        if plot.name and plot.name.lower() in names:
            raise InputError(f"plots[{number}].name: {plot.name!r} is taken by an earlier plot")
        names.add((plot.name or "").lower())
    for number, claim in enumerate(grid.study.claims, 1):
        _check_claim(grid, claim, f"claims[{number}]")


def _check_plot(grid: Grid, plot: Plot, place: str) -> None:
    for metric in plot.y:
        _check_metric(metric, plot.kind == "curve", f"{place}.y")
    if plot.kind in ("points", "table") and plot.x is None:
        axes = ", ".join(grid.axes) or "none"
        raise InputError(f"{place}.x: a plot of {plot.kind} needs an axis; the study has: {axes}")
    if plot.kind not in ("points", "table") and plot.x is not None:
        raise InputError(f"{place}.x: only points and tables have one; use colour or panels")
    for key, axes_used in (("x", [plot.x]), ("colour", [plot.colour]), ("panels", plot.panels)):
        for axis in filter(None, axes_used):
            grid.require_axis(axis, f"{place}.{key}")
    _check_selection(grid, plot.where, f"{place}.where")
    _check_selection(grid, plot.reference or {}, f"{place}.reference")


def _check_claim(grid: Grid, claim: Claim, place: str) -> None:
    _check_metric(claim.metric, False, f"{place}.metric")
    for axis in claim.each:
        grid.require_axis(axis, f"{place}.each")
    _check_selection(grid, claim.where, f"{place}.where")
    _check_selection(grid, claim.baseline or {}, f"{place}.baseline")
    for key, side in (("of", claim.of), ("against", claim.against)):
        if isinstance(side, dict):
            where = dict(side)
            metric, epoch = where.pop("metric", claim.metric), where.pop("epoch", None)
            _check_metric(metric, epoch is not None, f"{place}.{key}.metric")
            if epoch is not None and (type(epoch) is not int or epoch < 0):
                raise InputError(f"{place}.{key}.epoch: expected a whole number, got {epoch!r}")
            _check_selection(grid, where, f"{place}.{key}")
    if claim.expect == "close" and not claim.margin:
        raise InputError(f"{place}.margin: expected a number above 0, to say how close")


def _check_metric(metric: Any, by_epoch: bool, place: str) -> None:
    known = CURVES if by_epoch else METRICS
    if not isinstance(metric, str) or metric not in known:
        raise unknown(place, "metric", metric, known)


def _check_selection(grid: Grid, where: Mapping[str, Any], place: str) -> None:
    for axis, value in where.items():
        grid.labels(axis, value, place)
