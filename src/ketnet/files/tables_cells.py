"""The rows of a text table or a worksheet, as cells of text, and the numbers that they spell."""

import csv
import io
import itertools
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ketnet.errors import InputError
from ketnet.files.text import read_text
from ketnet.limits import require_memory
from ketnet.storage.arrays import MOST_GROWTH, parsing
from ketnet.storage.atomic import FilePath

#: The layout of a table is judged from this many rows at its top.
SAMPLE_ROWS = 200
#: What programs write for a value that is not there, in lower case.
MISSING = {"na", "n/a", "#n/a", "nan", "null", "?", "#value!", "#div/0!", "#ref!"}

_DELIMITERS = "\t;|, "
_SHEET_ROWS = 2**20
_BYTES_PER_CELL, _BYTES_PER_ROW, _BYTES_PER_XML = 100, 300, 32
_SMALL_PART = 2**20  # bytes of a workbook's part that may be compressed to any degree
_GROUP = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}{other}]"
_TRUTH = {"true": 1.0, "false": 0.0}


def _spelling(decimal: str, other: str) -> str:
    whole = rf"[1-9]\d{{0,2}}(?:{_GROUP.replace('{other}', other)}\d{{3}})+|\d+"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return rf"[+\-\N{{MINUS SIGN}}]?(?:{digits})(?:[eE][+-]?\d+)?"


#: A number with each decimal mark. The other mark may group thousands.
SPELLINGS = {".": re.compile(_spelling(".", ",")), ",": re.compile(_spelling(",", "."))}


class Row(NamedTuple):
    """One row that is not blank, without the empty cells at its end. `place` counts from 1."""

    place: int
    cells: list[str]


def number(cell: str, decimal: str) -> float | None:
    """The number in a cell, or None if it holds something else."""
    if not SPELLINGS[decimal].fullmatch(cell):
        return _TRUTH.get(cell.lower())
    digits = re.sub(rf"[^\deE+\-{decimal}]", "", cell.replace("\N{MINUS SIGN}", "-"))
    return float(digits.replace(decimal, "."))


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return cell.lower() in _TRUTH or any(form.fullmatch(cell) for form in SPELLINGS.values())


def read_rows(
    path: FilePath, sheet: str | None, decimal: str | None
) -> tuple[list[Row], str | None]:
    """The rows of a file, and its delimiter, which is None for a workbook."""
    suffix = Path(path).suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"{path}: {suffix} files are not read; save the table as .xlsx or .csv")
    if suffix in (".xlsx", ".xlsm"):
        return _workbook_rows(path, sheet), None
    if sheet is not None:
        raise InputError(f"sheet: only an .xlsx file has sheets, but the table is {path}")
    text = _composed(read_text(path))
    lines = (line for line in io.StringIO(text) if line.strip(_DELIMITERS + "\n"))
    sample = list(itertools.islice(lines, SAMPLE_ROWS))
    # Only inside quotation marks can a comma be the decimal mark of a comma-separated file.
    marks = _DELIMITERS.replace(",", "") if decimal == "," and '"' not in text else _DELIMITERS
    delimiter = max(marks, key=lambda mark: _fitness(sample, mark))
    cells = text.count(delimiter) if delimiter != " " else 0  # spaces also pad
    require_memory(_BYTES_PER_CELL * cells + _BYTES_PER_ROW * text.count("\n"), f"reading {path}")
    return list(_text_rows(io.StringIO(text), delimiter, str(path))), delimiter


def _composed(text: str) -> str:
    """Text that looks the same is made the same: accents are joined, and padding NULs dropped."""
    return unicodedata.normalize("NFC", text.replace("\0", ""))


def _fitness(lines: list[str], delimiter: str) -> tuple[float, int]:
    """The right delimiter leaves the largest share of numbers, and then the most of them."""
    if delimiter not in " ," and sum(delimiter in line for line in lines) * 2 <= len(lines):
        return -1, 0
    try:
        rows = [row for line in lines for row in _text_rows([line], delimiter, "")]
    except InputError:
        return -1, 0
    numbers = [is_number(cell) for row in rows for cell in row.cells[:SAMPLE_ROWS] if cell]
    return sum(numbers) / max(len(numbers), 1), sum(numbers)


def _text_rows(lines: Iterable[str], delimiter: str, source: str) -> Iterator[Row]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    place = 1
    try:
        for cells in reader:
            if reader.line_num > place:  # a cell of several lines must not hold whole rows
                inner = (line for cell in cells for line in cell.split("\n")[1:])
                if any(line.count(delimiter) >= max(1, len(cells) - 1) for line in inner):
                    raise csv.Error("a cell runs on into the next rows")
            if row := _trimmed(cells):
                yield Row(place, row)
            place = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{source}, row {place}: {error}; is a quotation mark open?") from None


def _trimmed(cells: Iterable[str]) -> list[str]:
    row = list(map(str.strip, cells))
    while row and not row[-1]:
        row.pop()
    return row


def _workbook_rows(path: FilePath, name: str | None) -> list[Row]:
    import openpyxl

    with parsing(path, "an .xlsx file"), open(path, "rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which hold no data
        _check_parts(zipfile.ZipFile(file).infolist(), path)
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        titles = [sheet.title for sheet in sheets]
        if name is not None:
            return _sheet_rows(sheets[find(name, titles, f"sheet of {path}")], path)
        tables = {s.title: _sheet_rows(s, path) for s in sheets if s.sheet_state == "visible"}
    tables = {title: rows for title, rows in tables.items() if _holds_numbers(rows)}
    if len(tables) > 1:
        raise InputError(
            f"{path}: several sheets hold numbers ({_listed(list(tables))}); choose with --sheet"
        )
    return next(iter(tables.values()), [])


def _check_parts(parts: list[zipfile.ZipInfo], path: FilePath) -> None:
    """XML takes many times its size once parsed, so the limits are tighter than for arrays."""
    for part in parts:
        if part.compress_type > zipfile.ZIP_DEFLATED:
            raise ValueError("spreadsheets do not compress in this way")
        if part.file_size > max(_SMALL_PART, MOST_GROWTH * part.compress_size):
            raise InputError(
                f"{path}: {part.compress_size:,} bytes of it would unpack to {part.file_size:,}, "
                f"over {MOST_GROWTH} times as many; if the table is sound, save it as .csv"
            )
    require_memory(_BYTES_PER_XML * sum(part.file_size for part in parts), f"reading {path}")


def _holds_numbers(rows: list[Row]) -> bool:
    return any(is_number(cell) for row in rows[:SAMPLE_ROWS] for cell in row.cells)


def _sheet_rows(sheet: Any, path: FilePath) -> list[Row]:
    sheet.reset_dimensions()  # the stated size is often wrong
    rows, cells = [], 0
    for place, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells += len(values)
        if place > _SHEET_ROWS:
            raise ValueError(f"a sheet has at most {_SHEET_ROWS} rows")
        if place % 64 == 0:
            require_memory(_BYTES_PER_CELL * cells, f"reading {path}")
        if row := _trimmed("" if value is None else _composed(str(value)) for value in values):
            rows.append(Row(place, row))
    return rows


def folded(name: str) -> str:
    """A name without its letter case, its letters' width, its spacing and a final full stop."""
    letters = unicodedata.normalize("NFKC", name).casefold().removesuffix(".")
    return " ".join(letters.replace("_", " ").split())


def find(name: str, names: Sequence[str], what: str) -> int:
    """The position of `name`. Letter case and spacing count only where they tell names apart."""
    for spell in (str, folded):
        matches = [index for index, other in enumerate(names) if spell(other) == spell(name)]
        if len(matches) == 1:
            return matches[0]
    raise InputError(f"expected one {what} named {name!r}, but the names are {_listed(names)}")


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) + ", ..." * (len(names) > 20)
