"""A sweep from end to end: check the studies, find what is missing, run it and store it."""

from __future__ import annotations

import math
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ketnet.errors import InputError
from ketnet.storage.atomic import FilePath
from ketnet.studies.batches import Batch, Built, classifier_of, is_classifier, placed, task_of
from ketnet.studies.executors import executor
from ketnet.studies.grid import Grid, Run
from ketnet.studies.results import Results, check_views
from ketnet.studies.spec import SECTIONS, Study, read_study
from ketnet.studies.store import Store, locked_store
from ketnet.training.task import Task
from ketnet.training.train import shape_key

if TYPE_CHECKING:
    import pandas as pd

StudyLike = Study | Mapping[str, Any] | FilePath

#: A batch is sized to take about this long, which is the most that a killed sweep does again.
_BATCH_SECONDS = 10
_LARGEST_BATCH = 256


def sweep(
    study: StudyLike,
    out: FilePath | None = None,
    scheduler: Any = None,
    *,
    report: bool | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Do the runs of a study that `out` does not hold yet, and return a row for every run.

    A run that fails has `status == "failed"` and its `error`, and is tried again the next time.

    Args:
        study: A TOML file, or a dict or `Study` of the same form. Those two may hold your own
            networks, data, strategies, devices and losses.
        out: The folder for `results.csv`, the curves and the trained networks. With None,
            nothing is kept.
        scheduler: The address of a Dask scheduler, or a Dask client or cluster. With None, this
            machine's cores do the work.
        report: Whether to write `report.html`. By default, if the study has plots or claims.
        progress: Whether to show a progress bar on a terminal.

    Raises:
        InputError: Before anything runs, if the study has a mistake, if the scheduler cannot be
            reached, or if another sweep is writing to `out`.
    """
    plan = Plan([study])
    if report is None:
        report = out is not None and bool(plan.grids[0].study.plots or plan.grids[0].study.claims)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out
        frame = plan.run(folder, scheduler, report=report, progress=progress)[0].frame()
    if len(errors := frame.error.dropna()):
        warnings.warn(f"{len(errors)} runs failed, the first with: {errors.iloc[0]}", stacklevel=2)
    return frame


class Plan:
    """The checked runs of some studies, grouped by the compilation that they share.

    A run that occurs more than once, in one study or in several, is done once.
    """

    def __init__(self, studies: Sequence[StudyLike]) -> None:
        self.grids: list[Grid] = []
        self.groups: dict[Hashable, dict[str, Run]] = defaultdict(dict)
        self._sizes: dict[Hashable, int] = {}
        for study in map(read_study, studies):
            try:
                self._add(Grid(study))
            except InputError as error:
                if study.file is None:
                    raise
                raise InputError(f"{study.file}: {error}") from None

    def __len__(self) -> int:
        return sum(map(len, self.groups.values()))

    def missing(self, store: Store | None) -> dict[Hashable, list[Run]]:
        """The runs of each group that are still to do."""
        groups = {
            shape: [run for run in runs.values() if store is None or not store.finished(run.id)]
            for shape, runs in self.groups.items()
        }
        return {shape: runs for shape, runs in groups.items() if runs}

    def run(
        self, out: FilePath, scheduler: Any = None, *, report: bool, progress: bool = True
    ) -> list[Results]:
        """Do what `out` lacks, and return the results of each study."""
        with executor(scheduler) as workers, locked_store(out) as store:
            missing = self.missing(store)
            self.done_now = sum(map(len, missing.values()))
            store.forget(run.id for runs in missing.values() for run in runs)
            slots = workers.slots
            with _progress_bar(progress, len(self), len(self) - self.done_now, slots) as advance:
                for outcomes in workers.run(self._batches(missing, max(slots, 1))):
                    store.add(outcomes)
                    advance(len(outcomes))
            results = [Results(grid, store) for grid in self.grids]
            if report:
                from ketnet.studies.report import write_report

                write_report(results, Path(out))
        return results

    def _add(self, grid: Grid) -> None:
        """Build the first run of every cell, so that its constructors check the values."""
        check_views(grid)
        built: Built = {}
        shape: Hashable
        for cell in grid.cells:
            runs = grid.runs(cell)
            if is_classifier(cell):
                classifier_of(runs[0], built)
                shape, size = (cell.parts["network"].digest, cell.parts["training"].digest), 5
            else:
                task = task_of(runs[0], built)
                with placed(cell, *SECTIONS):
                    shape, size = shape_key(task), int(_BATCH_SECONDS / _seconds(task))
            size = grid.study.runs_per_batch or min(max(size, 1), _LARGEST_BATCH)
            self._sizes[shape] = min(size, self._sizes.get(shape, size))
            for run in runs:
                self.groups[shape].setdefault(run.id, run)
            if len(built) > 32:
                built.clear()
        self.grids.append(grid)

    def _batches(self, missing: Mapping[Hashable, list[Run]], slots: int) -> Iterator[Batch]:
        share = math.ceil(sum(map(len, missing.values())) / slots)
        for shape, runs in missing.items():
            count = math.ceil(len(runs) / min(self._sizes[shape], share))
            size = math.ceil(len(runs) / count)
            yield from (runs[start : start + size] for start in range(0, len(runs), size))


def _seconds(task: Task) -> float:
    """A guess at a run's time, good to a factor of about 10. It only sizes the batches."""
    widths = task.net.widths
    step = 5e-6 + 5e-9 * len(task.data) * (len(widths) - 1) * 8.0 ** min(max(widths), 30)
    if task.device is not None and task.device.noisy:
        # Runs that pay for shots go alone, since a batch that fails is done again run by run.
        step += 1e-3 if task.device.traceable else math.inf
    return step * (task.epochs or 1000) * task.restarts


@contextmanager
def _progress_bar(show: bool, total: int, done: int, slots: int) -> Iterator[Callable[[int], Any]]:
    if not show or done == total:
        yield lambda count: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    if not slots:
        console.print("The scheduler has no workers yet; waiting for one.")
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not (console.is_terminal or console.is_jupyter)
    with Progress(*columns, console=console, disable=hidden, transient=True) as bar:
        runs = bar.add_task("Runs", total=total, completed=done)
        yield lambda count: bar.advance(runs, count)
