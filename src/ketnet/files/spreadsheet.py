"""The one CSV writer. Text stays text when a spreadsheet opens the file."""

import csv
import re
from collections.abc import Iterable, Mapping
from typing import IO, Any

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
    return map(_cell, column.tolist() if hasattr(column, "tolist") else column)


def _cell(value: Any) -> Any:
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return None if isinstance(value, float) and value != value else value
