"""Text files as lines of cells, and cells as complex numbers."""

import contextlib
import csv
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ketnet.errors import InputError
from ketnet.limits import require_memory
from ketnet.storage.arrays import refuse_pickle
from ketnet.storage.atomic import FilePath

#: The most lines that a title and a header may take.
MOST_HEADINGS = 30

_BYTES_PER_LETTER = 32  # at worst, with short cells that each become a Python object
# Blank lines and comments. A spreadsheet's #DIV/0! or #N/A is neither.
_SKIPPED = re.compile(r"""[\s,;"']*$|\s*(%|#(?!N/A|[A-Z/0]+[!?]))""")
_OPENINGS = frozenset("0123456789-(")  # of lines that need no closer look
_REAL = r"[+-]?[\d.]{1,40}(?:[eE][+-]?\d{1,4})?"
_PAIR = re.compile(rf"\( ?({_REAL}) ?, ?({_REAL}) ?\)")  # (re,im), as C++ and Fortran print
_BRACKETED = re.compile(r"\([\d.,]+\)")  # a spreadsheet's negative number; Python's positive
_SPACED_SIGN = re.compile(r" ([+-]) (?=[\d.])")  # 1 + 2i, as MATLAB displays
_SPACED_CELLS = re.compile(r"[\w)\"] +[\w.(\"+-]")
_DECIMAL_COMMA = re.compile(r"(?<!\d)0,|,(?!\d{3}(?![\deEij]))\d")  # as 0,125 and 2,5 prove
_GROUPED = re.compile(r"\d,\d{3}")
_UNITS = ("i", "j", "im")
_SPELLING = {
    "\N{MINUS SIGN}": "-",
    '"': "",
    "[": "",
    "]": "",
    "+-": "-",
    "im": "j",
    "I": "j",
    "i": "j",
    "jnf": "inf",
}


def read_text(path: FilePath) -> str:
    """The text of a UTF-8 file. Pickles, other binary files and oversized ones are refused."""
    refuse_pickle(path)
    require_memory(_BYTES_PER_LETTER * os.path.getsize(path), f"reading {path} as text")
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}: expected UTF-8 text, but byte {error.start} is not; if the file is text, "
            'save it as UTF-8 ("CSV UTF-8" in a spreadsheet)'
        ) from None


@dataclass(frozen=True)
class Lines:
    """The lines of a file that are neither blank nor comments.

    Attributes:
        source: The file, for messages.
        texts: Each line.
        places: The number of each line in the file, counted from 1.
        delimiter: What parts the cells; None for spaces.
    """

    source: str
    texts: list[str]
    places: Sequence[int]
    delimiter: str | None

    def __len__(self) -> int:
        return len(self.texts)

    def after(self, count: int) -> "Lines":
        """All but the first `count` lines."""
        return Lines(self.source, self.texts[count:], self.places[count:], self.delimiter)

    def cells(self, row: int) -> list[str]:
        """The cells of one line, without empty ones at its end."""
        text = self.texts[row].rstrip(" \t,;")
        if '"' not in text:
            return [cell.strip() for cell in text.split(self.delimiter)]
        try:
            cells = next(csv.reader([text], delimiter=self.delimiter or " ", skipinitialspace=True))
        except csv.Error as error:
            raise self.error(row, str(error)) from None
        return [cell.strip() for cell in cells]

    def error(self, row: int, fault: str) -> InputError:
        """An error that names the file and the line."""
        return InputError(f"{self.source}, line {self.places[row]}: {fault}")

    def table(self) -> tuple[list[str], "Lines"]:
        """The header (empty if there is none) and the rows of numbers, without any title."""
        width = len(self.cells(-1))
        for row in range(min(len(self), MOST_HEADINGS)):
            if not _is_heading(self.cells(row), width):
                header = self.cells(row - 1) if row else []
                return header if len(header) == width else [], self.after(row)
        raise self.error(0, f"expected rows of numbers, got {self.texts[0][:40]!r}")

    def numbers(self, first_column: int = 0) -> np.ndarray:
        """All cells from `first_column` on, as a real or a complex matrix."""
        with contextlib.suppress(ValueError):
            return self._load(self.texts, float)[:, first_column:]
        text = "\n".join(self.texts)
        if match := _BRACKETED.search(text):
            row = text.count("\n", 0, match.start())
            raise self.error(row, f"{match[0]} may be negative or positive; write it with its sign")
        self.refuse_doubtful_commas(text)
        text = _python_spelling(text, "" if self.delimiter == "," else ",")
        rows = [row.rstrip(" \t,;") for row in text.split("\n")]
        if first_column:
            rows = [row.split(self.delimiter, first_column)[-1] for row in rows]
        with contextlib.suppress(ValueError):
            if all(rows):
                return self._load(rows, complex)
        # Going cell by cell reads more spellings, and finds the line at fault.
        width = len(self.cells(0))
        return np.array([self._row(row, first_column, width) for row in range(len(self))])

    def refuse_doubtful_commas(self, text: str) -> None:
        """Refuse 1,250 if nothing else shows what its comma is. `text` has a line for each row."""
        if self.delimiter == ",":
            text = "".join(re.findall(r'"[^"\n]*"|\n', text)) if '"' in text else ""
        if "," in text and not _DECIMAL_COMMA.search(text) and (match := _GROUPED.search(text)):
            raise self.error(
                text.count("\n", 0, match.start()),
                "cannot tell whether a comma is a decimal mark or groups thousands; "
                "write the numbers with a decimal point and without groups",
            )

    def _load(self, rows: list[str], kind: type) -> np.ndarray:
        return np.loadtxt(rows, kind, comments=None, delimiter=self.delimiter, ndmin=2)

    def _row(self, row: int, first_column: int, width: int) -> list[complex | None]:
        cells = self.cells(row)
        values = [number(cell) for cell in cells[first_column:]]
        if None in values:
            column = first_column + values.index(None)
            got = repr(cells[column][:40]) if cells[column] else "nothing"
            raise self.error(
                row, f"expected a number such as 0.5-0.5i in column {column + 1}, got {got}"
            )
        if len(cells) != width:
            raise self.error(
                row, f"expected {width} cells as on line {self.places[0]}, got {len(cells)}"
            )
        return values


def read_lines(path: FilePath) -> Lines:
    """Split a text file. Lines that open with `#` or `%` are comments.

    The last line decides the delimiter, since a title may stand above the first. It is `;`, a tab,
    spaces or `,`, in that order, and with any of the first three a comma is a decimal mark.
    """
    text = read_text(path)
    if " + " in text or " - " in text:
        text = _SPACED_SIGN.sub(r"\1", text)
    if "(" in text and "," in text:
        text = _PAIR.sub(r"\1+\2j", text)
    texts = text.rstrip("\n").split("\n")
    places: Sequence[int] = range(1, len(texts) + 1)
    if any(line[:1] not in _OPENINGS for line in texts):
        places = [i for i, line in enumerate(texts, 1) if not _SKIPPED.match(line)]
        texts = [texts[place - 1].strip(" ") for place in places]
    if not places:
        raise InputError(f"{path}: expected rows of data, but the file is empty")
    return Lines(str(path), texts, places, _delimiter(texts[-1]))


def number(cell: str) -> complex | None:
    """The number in a cell, or None if it holds something else. A bare `i` or `j` is a name."""
    try:
        return None if cell.lower() in _UNITS else complex(_python_spelling(cell, ","))
    except ValueError:
        return None


def _is_heading(cells: list[str], width: int) -> bool:
    """Whether a line is a title or a header. A row of numbers with a typing error is neither."""
    if cells == ["", *map(str, range(width - 1))]:  # as pandas writes
        return True
    if width > 2 and sorted(cells) == [f"{i:0{width.bit_length() - 1}b}" for i in range(width)]:
        return True  # the names of the basis states
    numbers = sum(number(cell) is not None for cell in cells)
    worded = any(re.match(r"\||(?!#|N/?A$)\W*[^\W\d]", cell) for cell in cells[:2])
    return worded and number(cells[0]) is None and (len(cells) != width or 2 * numbers < width)


def _delimiter(line: str) -> str | None:
    line = re.sub(r'"[^"]*"|\{[^{}]*\}', "x", line).strip().rstrip(";")
    for mark in ";\t":
        if mark in line:
            return mark
    decimal_commas = _SPACED_CELLS.search(line) and not re.search(r"\D,|,\D", line)
    return "," if "," in line and not decimal_commas else None


def _python_spelling(text: str, decimal_mark: str) -> str:
    text = text.replace(decimal_mark, ".") if decimal_mark else text
    for theirs, ours in _SPELLING.items():
        text = text.replace(theirs, ours)
    return text
