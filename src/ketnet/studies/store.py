"""A sweep's folder. Each batch of runs is one atomic file, and `results.csv` follows from those."""

from __future__ import annotations

import functools
import io
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock, Timeout

import ketnet
from ketnet.errors import InputError
from ketnet.files.spreadsheet import print_csv
from ketnet.storage.archive import read_archive, write_archive
from ketnet.storage.atomic import FilePath, atomic_write
from ketnet.storage.models import model_class

FORMAT = "ketnet-runs"
VERSION = 1

Row = dict[str, Any]


class Outcome(NamedTuple):
    """What one run leaves behind.

    Attributes:
        row: Its line of `results.csv`.
        model: The `kind` and `settings` of its trained model, or None.
        arrays: Its curves as `history/NAME`, and its model's arrays as `model/NAME`.
    """

    row: Row
    model: dict[str, Any] | None
    arrays: dict[str, np.ndarray]


class Store:
    """The runs in a sweep's folder. It may be read while a sweep is writing.

    Attributes:
        folder: Where the sweep wrote.
        rows: The line of `results.csv` for each run id.
    """

    def __init__(self, folder: FilePath) -> None:
        self.folder = Path(folder)
        self.rows: dict[str, Row] = {}
        self._batch_of: dict[str, Path] = {}
        self._columns: list[str] = []
        if not (self.folder / "runs").is_dir():
            raise InputError(f"{folder}: expected the folder of a sweep, but it holds no runs/")
        numbered = (path for path in self.folder.glob("runs/*.npz") if path.stem.isdecimal())
        self._last = 0
        for path in sorted(numbered, key=lambda path: int(path.stem)):
            self._note(path, _read(path, [])[0]["rows"])

    def finished(self, run: str) -> bool:
        """Whether the run with this id is stored and did not fail."""
        return run in self.rows and self.rows[run]["status"] == "ok"

    def history(self, run: str) -> dict[str, np.ndarray]:
        """The learning curves of the run with this id."""
        return _section(next(self._outcomes([run])).arrays, "history/")

    def network(self, run: str) -> Any:
        """The trained network, or estimator, of the run with this id."""
        row, model, arrays = next(self._outcomes([run]))
        if model is None:
            raise InputError(f"run {run} left no network: {row['error']}")
        kind = model_class(model["kind"], self._batch_of[run])
        return kind.from_record(model["settings"], _section(arrays, "model/"))

    def curves(self, runs: Iterable[str], metric: str) -> Iterator[tuple[str, np.ndarray]]:
        """Each run's id with one of its curves, if it has that. Batches are read one by one."""
        name = f"history/{metric}"
        for row, _, arrays in self._outcomes(runs, name):
            if name in arrays:
                yield row["id"], arrays[name]

    def forget(self, runs: Iterable[str]) -> None:
        """Take runs that are to be tried again out of `results.csv`. The folder must be locked."""
        if [self.rows.pop(run) for run in runs if run in self.rows]:
            self._write_table(self._as_csv(self.rows.values()))

    def add(self, outcomes: Sequence[Outcome]) -> None:
        """Store a batch for good, then extend `results.csv`. The folder must be locked."""
        rows = [outcome.row for outcome in outcomes]
        pieces, shapes = defaultdict(list), []
        for outcome in outcomes:
            typed = {_typed(name, array.dtype): array for name, array in outcome.arrays.items()}
            shapes.append({name: array.shape for name, array in typed.items()})
            for name, array in typed.items():
                pieces[name].append(array.ravel())
        header = {
            "format": FORMAT,
            "version": VERSION,
            "ketnet": ketnet.__version__,
            "rows": rows,
            "models": [outcome.model for outcome in outcomes],
            "shapes": shapes,
        }
        path = self.folder / "runs" / f"{self._last + 1:06}.npz"
        write_archive(path, header, {name: np.concatenate(parts) for name, parts in pieces.items()})

        columns = self._columns
        self._note(path, rows)
        if columns and columns != self._columns:
            self._write_table(self._as_csv(self.rows.values()))
        else:  # no fsync: whatever a crash takes from the table is mended from the batches
            with open(self.folder / "results.csv", "ab") as file:
                file.write(self._as_csv(rows, header=not columns))

    def _note(self, path: Path, rows: list[Row]) -> None:
        names = dict.fromkeys(self._columns)
        for row in rows:
            self.rows[row["id"]], self._batch_of[row["id"]] = row, path
            names.update(row)
        self._columns = sorted(names, key=lambda name: "." in name)  # settings go last
        self._last = int(path.stem)

    def _outcomes(self, runs: Iterable[str], only: str | None = None) -> Iterator[Outcome]:
        wanted = defaultdict(set)
        for run in runs:
            if run not in self.rows:
                raise InputError(f"{self.folder} holds no run with the id {run!r}")
            wanted[self._batch_of[run]].add(run)
        for path, ids in wanted.items():
            header, joined = _read(path, only and [f"{only}.float64"])
            starts = dict.fromkeys(joined, 0)
            for row, model, shapes in zip(
                header["rows"], header["models"], header["shapes"], strict=True
            ):
                arrays = {}
                for name in joined.keys() & shapes.keys():
                    start, starts[name] = starts[name], starts[name] + math.prod(shapes[name])
                    array = joined[name][start : starts[name]].reshape(shapes[name])
                    arrays[name.rpartition(".")[0]] = array
                if row["id"] in ids:
                    yield Outcome(row, model, arrays)

    def _as_csv(self, rows: Collection[Row], header: bool = True) -> bytes:
        text = io.StringIO()
        print_csv(text, {name: [row.get(name) for row in rows] for name in self._columns}, header)
        return text.getvalue().encode(errors="replace")

    def _write_table(self, content: bytes) -> None:
        with atomic_write(self.folder / "results.csv") as file:
            file.write(content)

    def _mend_table(self) -> None:
        """Bring `results.csv` into line with the batches. One with other rows is kept aside."""
        table = self.folder / "results.csv"
        expected = self._as_csv(self.rows.values()) if self.rows else b""
        found = table.read_bytes() if table.exists() else b""
        if found == expected:
            return
        if set(found.split(b"\n")[:-1]) - set(expected.split(b"\n")):
            copies = (table.with_suffix(f".old{number}.csv") for number in range(1, 10**9))
            table.rename(next(copy for copy in copies if not copy.exists()))
        self._write_table(expected)


@contextmanager
def locked_store(folder: FilePath) -> Iterator[Store]:
    """Open a folder for writing. The lock ends with the process, however that dies."""
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"out: expected a folder, but {folder} is a file")
    taken = [name for name in ("results.csv", "report.html") if (folder / name).exists()]
    if taken and not (folder / "runs").is_dir():
        raise InputError(
            f"out: {folder} holds {' and '.join(taken)} of something other than a sweep; "
            "choose another folder"
        )
    (folder / "runs").mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "runs" / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"out: another sweep is writing to {folder}; wait until it ends") from None
    try:
        for draft in folder.glob("runs/.*.npz.*.tmp"):
            draft.unlink()
        store = Store(folder)
        store._mend_table()
        yield store
    finally:
        lock.release()


@functools.cache  # NumPy is slow to name a type
def _typed(name: str, dtype: np.dtype) -> str:
    return f"{name}.{dtype}"


def _read(path: Path, names: Any) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        return read_archive(path, FORMAT, VERSION, only=names)
    except InputError as error:
        raise InputError(f"{error}; or delete that file to do its runs again") from None


def _section(arrays: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    names = sorted(name for name in arrays if name.startswith(prefix))
    return {name.removeprefix(prefix): arrays[name].copy() for name in names}
