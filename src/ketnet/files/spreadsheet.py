"""The one CSV writer. Text stays text when a spreadsheet opens the file."""

import csv
import re
from collections.abc import Iterable, Mapping
from typing import IO, Any

import numpy as np

from ketnet.storage.atomic import FilePath, atomic_write

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(path: FilePath, columns: Mapping[Any, Iterable[Any]]) -> None:
    """Write named columns of one length (a dict or a DataFrame) atomically."""
    with atomic_write(path, "w") as file:
        print_csv(file, columns)


def print_csv(file: IO[str], columns: Mapping[Any, Iterable[Any]], header: bool = True) -> None:
    """Write named columns to an open text file.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. NaN and None are
    left empty.
    """
    writer = csv.writer(file, lineterminator="\n")
    if header:
        writer.writerow(_cell(name) for name in columns)
    writer.writerows(zip(*(_cells(columns[name]) for name in columns), strict=True))


def _cells(column: Any) -> Iterable[Any]:
    values = column.tolist() if hasattr(column, "tolist") else column
    plain = isinstance(column, np.ndarray) and column.dtype.kind in "iuf"
    return values if plain and not np.isnan(column).any() else map(_cell, values)


def _cell(value: Any) -> Any:
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return None if isinstance(value, float) and value != value else value
