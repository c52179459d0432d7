"""Finding the header and the data among the rows of a table, and its decimal mark."""

import re
from collections import Counter
from typing import NamedTuple

from ketnet.errors import InputError
from ketnet.files.tables_cells import MISSING, SAMPLE_ROWS, SPELLINGS, Row, is_number


class Layout(NamedTuple):
    """A header (or None), the rows of data, and the columns that hold mostly numbers."""

    header: list[str] | None
    body: list[Row]
    numeric: list[int]


def find_layout(rows: list[Row], source: str, header: bool | None, delimiter: str | None) -> Layout:
    """Part the titles, the header and the data. No row that could be data is dropped."""
    sample = rows[:SAMPLE_ROWS]
    numbered = [row for row in sample if any(map(is_number, row.cells)) and not _is_remark(row)]
    if not numbered:
        raise InputError(f"{source}: expected a table with columns of numbers, but found no number")
    lower = numbered[len(numbered) // 2 :]  # titles are at the top
    width = Counter(len(row.cells) for row in lower).most_common(1)[0][0]
    votes = Counter(i for row in lower for i, cell in enumerate(row.cells) if is_number(cell))
    numeric = sorted(i for i, count in votes.items() if 2 * count >= max(votes.values()))

    def tally(cells: list[str]) -> tuple[int, int]:
        found = [is_number(cells[i]) for i in numeric if i < len(cells) and cells[i]]
        return sum(found), len(found) - sum(found)

    def has_label(cells: list[str]) -> bool:
        return any(cell in labels.get(i, ()) for i, cell in enumerate(cells))

    def is_data(row: Row) -> bool:
        numbers, words = tally(row.cells)
        return numbers > 0 and words == 0 and len(row.cells) >= width

    def is_header(row: Row) -> bool:
        numbers, words = tally(cells := _uncommented(row.cells))
        full = len(cells) >= width and sum(map(bool, cells)) >= min(2, width)
        return full and words > 0 and (bool(header) or (words > numbers and not has_label(cells)))

    start = next((i for i, row in enumerate(sample) if is_data(row)), rows.index(lower[0]))
    labels = {
        i: {row.cells[i] for row in sample[start:] if is_data(row) and row.cells[i]}
        for i in set(range(width)) - set(numeric)
    }
    top = max((i for i in range(start) if is_header(rows[i])), default=None)
    if top is not None and not _is_comment(rows[top]):
        # Of two headers in a row the second may be faulty data, which must not pass unseen.
        while top and _follows(rows[top - 1], rows[top]) and is_header(rows[top - 1]):
            top -= 1
    names = None if top is None else _names(rows[top], rows[start:], delimiter)
    if top is not None and names and header is not False:
        if header is None and _may_be_data(names, numeric):
            raise _unclear(source, rows[top])
        return Layout(names, _data(rows[top + 1 :], rows[top]), numeric)
    for earlier in range(start):
        numbers, words = tally(rows[earlier].cells)
        cells, touches = rows[earlier].cells, rows[earlier].place + 1 == rows[earlier + 1].place
        nearly = (numbers and not words) or (
            len(cells) >= width - touches and (numbers >= max(1, words) or has_label(cells))
        )
        if (nearly and not _is_comment(rows[earlier])) or (earlier == top and header is False):
            start = earlier
            break
    if header:
        return Layout(rows[start].cells, _data(rows[start + 1 :], rows[start]), numeric)
    body = _data(rows[start:], None)
    if header is None and start and _names_rows(rows[start - 1], body, numeric):
        return Layout(["", *rows[start - 1].cells], body, numeric)
    if header is None and _may_be_header(body, numeric):
        raise _unclear(source, body[0])
    return Layout(None, body, numeric)


def _unclear(source: str, row: Row) -> InputError:
    return InputError(
        f"{source}, row {row.place}: cannot tell whether this row names the columns; "
        "say so with --header or --no-header"
    )


def _is_comment(row: Row) -> bool:
    return row.cells[0] == "#" or row.cells[0].startswith("# ")


def _follows(above: Row, row: Row) -> bool:
    alike = len(above.cells) == len(row.cells) and not _is_comment(above)
    return alike and above.place + 1 == row.place


def _uncommented(cells: list[str]) -> list[str]:
    """`numpy.savetxt` writes its header as a comment."""
    return [cells[0].removeprefix("# "), *cells[1:]]


def _names(row: Row, body: list[Row], delimiter: str | None) -> list[str] | None:
    """A header's names, or None for a line of more words than there are columns: a title."""
    width = max(len(row.cells) for row in body)
    cells = _uncommented(row.cells)
    cells = cells[1:] if cells[0] == "#" and len(cells) > width else cells
    spare = delimiter != " " and row.place + 1 == body[0].place  # names of empty columns
    return cells if spare or len(cells) <= width + 1 else None


def _data(rows: list[Row], header: Row | None) -> list[Row]:
    """Without comments, and without the repeated headers of files that were joined."""
    names = header.cells if header else None
    return [row for row in rows if row.cells != names and not _is_remark(row)]


def _is_remark(row: Row) -> bool:
    return _is_comment(row) and (row.cells[0] == "#" or not any(map(is_number, row.cells)))


def _names_rows(above: Row, body: list[Row], numeric: list[int]) -> bool:
    """R gives the rows' names a column, but no cell in the header."""
    if len(above.cells) + 1 != len(body[0].cells) or len(above.cells) < 2:
        return False
    firsts = [row.cells[0] for row in body]
    counted = firsts == [str(i) for i in range(1, len(body) + 1)]
    return counted or (0 not in numeric and len(set(firsts)) == len(firsts) > 2)


def _may_be_data(names: list[str], numeric: list[int]) -> bool:
    """Whether the words above the numbers are all missing values, or are one mistyped number."""
    words = [names[i] for i in numeric if i < len(names) and names[i] and not is_number(names[i])]
    mistyped = len(words) == 1 and re.match(r"[+-]?\d*[.,]\.?\d|[+-]?\d+[.,]", words[0])
    return bool(mistyped or (words and {word.lower() for word in words} <= MISSING))


def _may_be_header(body: list[Row], numeric: list[int]) -> bool:
    """Whether the first row counts the columns, or has a label that no other row has."""
    first = [cell for cell in body[0].cells if cell]
    if len(first) > 2 and first == [str(i) for i in range(len(first))]:
        return len(body) > 1
    for column in set(range(len(body[0].cells))) - set(numeric):
        labels = Counter(row.cells[column] for row in body if column < len(row.cells))
        if labels[body[0].cells[column]] == 1 and 4 * len(labels) <= len(body):
            return True
    return False


def decimal_mark(layout: Layout, source: str, delimiter: str | None) -> str:
    """The mark of the first number that can be read in only one way, such as 0,5 or 1.25."""
    doubtful = None
    for place, cells in layout.body:
        for column in layout.numeric:
            cell = cells[column] if column < len(cells) else ""
            if "," in cell or "." in cell:
                marks = [mark for mark, form in SPELLINGS.items() if form.fullmatch(cell)]
                if len(marks) == 1:
                    return marks[0]
                # Semicolons are what spreadsheets write where a point groups thousands.
                if marks and ("," in cell or delimiter == ";"):
                    doubtful = doubtful or (place, cell)
    if doubtful:
        raise InputError(
            f"{source}, row {doubtful[0]}: cannot tell whether {doubtful[1]!r} has a decimal mark "
            "or groups thousands; name the decimal mark with --decimal , or --decimal ."
        )
    return "."
