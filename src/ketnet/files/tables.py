"""Tables of features and labels, from CSV, TSV, space-separated text and `.xlsx`."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
import pandas as pd

from ketnet.errors import InputError
from ketnet.files.tables_cells import MISSING, SPELLINGS, find, folded, is_number, number, read_rows
from ketnet.files.tables_layout import decimal_mark, find_layout
from ketnet.limits import require_memory
from ketnet.storage.atomic import FilePath

_EXACT_INTEGERS = 2**53
_IDENTIFIER = re.compile(r"(?i:(.*[ _.-])?id|index|row|n[or]\.?|#)|.*[a-z]I[dD]")


@dataclass(frozen=True)
class Table:
    """The columns of a file, still as text. Rows are numbered as in an editor or a spreadsheet.

    Attributes:
        source: The file, for messages.
        columns: The cells under each name. Without a header the names are `column 1`, ...
        places: The number of each row in the file, counted from 1.
        named: Whether the file has a header.
        decimal: The decimal mark.
    """

    source: str
    columns: dict[str, Sequence[str]] = field(repr=False)
    places: Sequence[int] = field(repr=False)
    named: bool
    decimal: str

    def __len__(self) -> int:
        return len(self.places)

    @property
    def names(self) -> list[str]:
        """The names of the columns."""
        return list(self.columns)

    @property
    def identifiers(self) -> list[str]:
        """Columns named like `id` with a different code in each row.

        In a table that is sorted by class, such a column would give the answer away.
        """
        return [
            name
            for name, cells in self.columns.items()
            if _IDENTIFIER.fullmatch(name)
            and len(set(cells)) == len(cells)
            and not any(self.decimal in cell and is_number(cell) for cell in cells)
        ]

    def find(self, name: str | int) -> str:
        """The column of that name, in any letter case, or of that number, counted from 1."""
        if (name := str(name)) in self.columns:
            return name
        if name in map(str, range(1, len(self.columns) + 1)):
            return self.names[int(name) - 1]
        return self.names[find(name, self.names, f"column of {self.source}")]

    def numbers(self, names: Iterable[str]) -> pd.DataFrame:
        """Columns of finite numbers."""
        return pd.DataFrame({name: self._numbers(name) for name in map(self.find, names)})

    def labels(self, name: str, *, verbatim: bool = False) -> np.ndarray:
        """A column of targets: whole numbers, other numbers, or text.

        Unless `verbatim`, what looks like a slip is refused: a word among numbers, `NA`, or two
        labels that differ only in letter case.
        """
        cells = self.columns[name := self.find(name)]
        counts = Counter(cells)
        if "" in counts:
            hint = "; name another column with --target" * (len(counts) == 1)
            raise self._error(name, cells.index(""), "a label", hint)
        numeric = [cell for cell in counts if is_number(cell) and not _is_code(cell)]
        mostly = 2 * sum(counts[cell] for cell in numeric) > len(cells)
        if len(numeric) == len(counts) or (mostly and not verbatim):
            values = self._numbers(name)
            whole = (values == values.round()).all() and abs(values).max() < _EXACT_INTEGERS
            if whole or not verbatim:
                return values.astype(int) if whole else values
        spellings: dict[str, str] = {}
        for cell, _ in [] if verbatim else counts.most_common():
            usual = spellings.setdefault(folded(cell), cell)
            if usual != cell or cell.lower() in MISSING:
                expected = "a label" if usual == cell else f"the spelling {usual[:40]!r}"
                hint = "; --task classification takes each label as it is written"
                raise self._error(name, cells.index(cell), expected, hint)
        return np.array(cells, dtype=object)

    def split(
        self, target: str | int | None = None, ignore: Iterable[str] = (), *, verbatim: bool = False
    ) -> tuple[pd.DataFrame, pd.Series]:
        """Features and targets, without the `identifiers` and the columns to `ignore`.

        The target is the last of the other columns, unless it is named.
        """
        ignored = [*self.identifiers, *map(self.find, ignore)]
        kept = [name for name in self.names if name not in ignored]
        target = self.find(target) if target is not None else (kept or self.names)[-1]
        features = [name for name in kept if name != target]
        if not features:
            raise InputError(f"{self.source}: expected a feature beside the target {target[:40]!r}")
        rows, labels = self.numbers(features), self.labels(target, verbatim=verbatim)
        return rows, pd.Series(labels, name=target, dtype=labels.dtype)

    def _numbers(self, name: str) -> np.ndarray:
        cells = self.columns[name]
        text = "\t".join(cells)
        values = None
        if "_" not in text and ("," if self.decimal == "." else ".") not in text:
            try:
                plain = cells if self.decimal == "." else [c.replace(",", ".") for c in cells]
                values = np.fromiter(map(float, plain), float, len(cells))
            except ValueError:
                pass  # Going cell by cell reads more spellings, and finds the row at fault.
        if values is None:
            values = np.array([number(cell, self.decimal) for cell in cells], dtype=float)
        if np.isfinite(values).all():
            return values
        row = int(np.argmin(np.isfinite(values)))
        if np.isnan(values[row]) and is_number(cells[row]):
            raise self._error(name, row, f"the decimal mark {self.decimal!r} of the other numbers")
        hint = "; name it with --target, or leave it out with --ignore"
        raise self._error(name, row, "a finite number", hint * bool(np.isnan(values).all()))

    def _error(self, name: str, row: int, expected: str, hint: str = "") -> InputError:
        cell = self.columns[name][row]
        return InputError(
            f"{self.source}, row {self.places[row]}, "
            f"{f'column {name!r}' if self.named else name}: expected {expected}, "
            f"got {repr(cell[:40]) if cell else 'an empty cell'}{hint}"
        )


def _is_code(cell: str) -> bool:
    """Whether a label would lose its meaning as a number: `TRUE`, `007`, or a long identifier."""
    return cell.isalpha() or (cell.isdigit() and (len(cell) > 15 or (cell[0] == "0" != cell)))


def read_table(
    path: FilePath,
    *,
    header: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a table. `read_table(path).split("species")` gives the `X` and `y` of an estimator.

    The delimiter, the header, titles above it and the decimal mark are found from the content.
    Empty rows and columns are skipped, and so is a first column with no name, which names rows.

    Args:
        path: UTF-8 text, or an `.xlsx` workbook.
        header: Whether a row names the columns; needed only if the names are numbers.
        decimal: `.` or `,`; needed only if all numbers could be read in both ways, like `1,234`.
        sheet: The worksheet; needed only if several hold numbers.

    Raises:
        InputError: With the row and the column at fault.
    """
    if decimal is not None and decimal not in SPELLINGS:
        raise InputError(f"decimal: expected '.' or ',', got {decimal!r}")
    rows, delimiter = read_rows(path, sheet, decimal)
    layout = find_layout(rows, str(path), header, delimiter)
    if not layout.body:
        raise InputError(f"{path}: expected rows of data under the header, got none")
    places, cells = zip(*layout.body, strict=True)
    lengths = Counter(map(len, cells))
    width = len(layout.header) if layout.header else max(lengths, key=lambda n: (lengths[n], n))
    # A short row has empty cells. But spaces cannot mark an empty cell, so its cells have moved.
    for place, row in layout.body if set(lengths) != {width} else ():
        if len(row) > width or (len(row) < width and delimiter == " "):
            raise InputError(f"{path}, row {place}: expected {width} cells, got {len(row)}")
    require_memory(16 * width * len(cells), f"reading {path}")
    columns: dict[str, Sequence[str]] = {}
    leading = True
    for name, column in zip_longest(layout.header or (), zip_longest(*cells, fillvalue="")):
        if not name and not any(column or ()):
            continue
        names_rows = leading and layout.header and name in ("", "Unnamed: 0")
        leading = False
        if name in columns:
            raise InputError(f"{path}: expected distinct column names, got {name[:40]!r} twice")
        if not names_rows:
            columns[name or f"column {len(columns) + 1}"] = column or ("",) * len(cells)
    decimal = decimal or decimal_mark(layout, str(path), delimiter)
    return Table(str(path), columns, places, layout.header is not None, decimal)
