"""Graphs in text files that hold more than numbers: headers, vertex names, attributes."""

import re

import numpy as np

from ketnet.files.text import MOST_HEADINGS, Lines, number
from ketnet.files.vertices import Vertex, vertex

_FIRST = re.compile(r"source|src|from|start|u|i|(node|vertex|v|endnodes)[ _]?[1a]")
_SECOND = re.compile(r"target|dst|dest|to|end|v|j|(node|vertex|v|endnodes)[ _]?[2b]")
_WEIGHT = re.compile(r"(edge[ _]?)?weights?|w|value|strength")
_UNUSED = ("", "id", "label", "type", "timeset", "key")  # as Gephi and pandas write
_ATTRIBUTES = re.compile(r'\{[^{}]*\}"? *$')  # as networkx.write_edgelist ends its lines


def named_matrix(lines: Lines, known: set[Vertex]) -> tuple[list[Vertex], np.ndarray] | None:
    """The vertices and the entries of a matrix with names above it, if this is one."""
    for row in range(min(len(lines) - 2, MOST_HEADINGS)):
        size, header = len(lines) - row - 1, lines.cells(row)
        if header[0] and _named_columns(lines, row, known):
            return None
        names = [vertex(cell) for cell in header[-size:]]
        if len(set(names)) != size or len(header) > size + 1:
            continue
        body = lines.after(row + 1)
        beside = [vertex(body.cells(line)[0]) for line in range(size)] == names
        if not beside and len(header) > size:
            continue
        # With two or three columns, it could be a list of edges under its header or first edge.
        if size <= 3 and header[0] and not (set(names) == known and number(header[0]) is None):
            continue
        matrix = body.numbers(first_column=int(beside))
        if matrix.shape[1] != size:
            raise body.error(0, f"expected {size} weights, got {matrix.shape[1]}")
        return names, matrix
    return None


def worded_edges(
    lines: Lines, known: set[Vertex]
) -> tuple[list[Vertex], list[int], list[complex]] | None:
    """The vertices, the ends of each edge as positions among them, and the weights.

    None if the rows are plain numbers in the usual order, which are read much faster as a matrix.
    """
    for row in range(min(len(lines), MOST_HEADINGS)):
        if columns := _named_columns(lines, row, known):
            usual = columns == list(range(len(lines.cells(row))))
            if usual and not _is_worded(lines.after(row + 1), known):
                return None
            return _edges(lines.after(row + 1), columns)
    if not _is_worded(lines, known):
        return None
    titles = 0
    while titles < min(len(lines) - 1, MOST_HEADINGS) and _is_title(lines, titles, known):
        titles += 1
    return _edges(lines.after(titles), None)


def _is_worded(lines: Lines, known: set[Vertex]) -> bool:
    if not lines.texts:
        return True
    last = lines.cells(-1)
    if len(last) > 3 and number(last[0]) is not None:
        return bool(_ATTRIBUTES.search(lines.texts[-1]))
    # Names such as 7 and A7 may be mixed, and then the last line may happen to have numbers only.
    mixed = vertex(last[0]) in known and any(isinstance(name, str) for name in known)
    return mixed or any(number(cell) is None for cell in last)


def _is_title(lines: Lines, row: int, known: set[Vertex]) -> bool:
    cells = lines.cells(row)
    is_vertex = number(cells[0]) is not None or any(vertex(cell) in known for cell in cells[:2])
    return not is_vertex and len(cells) != len(lines.cells(-1))


def _named_columns(lines: Lines, row: int, known: set[Vertex]) -> list[int]:
    """Where a header puts the two ends and the weight; empty if the line is no header."""
    cells = lines.cells(row)
    words = [cell.lower() for cell in cells]
    found = [
        next((column for column, word in enumerate(words) if pattern.fullmatch(word)), None)
        for pattern in (_FIRST, _SECOND, _WEIGHT)
    ]
    if None in found[:2] or known.issuperset(cells[:2]):
        return []
    for column, cell in enumerate(lines.cells(-1)[: len(cells)] if found[2] is None else ()):
        if column not in found and words[column] not in _UNUSED and number(cell) is not None:
            raise lines.error(
                row, f"call the column {cells[column]!r} weight if it is one, or remove it"
            )
    return [column for column in found if column is not None]


def _edges(
    lines: Lines, columns: list[int] | None
) -> tuple[list[Vertex], list[int], list[complex]]:
    position: dict[str, int] = {}
    ends, weights, written = [], [], []
    width = len(lines.cells(-1)) if lines else 0
    for row, text in enumerate(lines.texts):
        cells = lines.cells(row)
        if attributes := _ATTRIBUTES.search(text):
            stated = re.search(r"'weight': (?:np\.\w+\()?([^,})]*)", attributes[0])
            cells = [*cells[:2], stated[1] if stated else "1"]
        elif columns:
            cells = [cells[column] if column < len(cells) else "" for column in columns]
        elif len(cells) != width:
            raise lines.error(row, f"expected {width} cells as on the last line, got {len(cells)}")
        weight = number(cells[2]) if len(cells) == 3 else 1
        if len(cells) not in (2, 3) or "" in cells or weight is None:
            raise lines.error(row, f"expected two vertices and perhaps a weight, got {text[:40]!r}")
        ends += [position.setdefault(cell, len(position)) for cell in cells[:2]]
        weights.append(weight)
        written.append(f'"{cells[2]}"' if len(cells) == 3 else "")
    lines.refuse_doubtful_commas("\n".join(written))
    return [vertex(name) for name in position], ends, weights
