"""Lists of vertices, typed on the command line or kept in a file."""

import os
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from ketnet.errors import InputError
from ketnet.files.binary import is_binary, read_array
from ketnet.files.text import MOST_HEADINGS, Lines, number, read_lines

Vertex = int | str

_HEADING = re.compile("id|index|label|labell?ed|name|node|row|vertex|vertices|x", re.IGNORECASE)
_RANGE = re.compile(r"(\d{1,15})(?:\.\.|-)(\d{1,15})")


def vertex(name: Any) -> Vertex:
    """A name in the one form in which names are compared: `3`, `"3"` and `"3.0"` are all 3."""
    text = unicodedata.normalize("NFC", str(name))
    if text.isascii() and text.isdigit() and len(text) < 100:
        return int(text)
    value = number(text) if "_" not in text else None
    whole = value is not None and not value.imag and value.real.is_integer()
    return int(value.real) if whole and value is not None else text


def read_vertices(source: Any, name: str, states: int) -> list[Vertex]:
    """The vertices in a list, in a file, or in text such as `0,3,5..7`, for so many states."""
    if not isinstance(source, str | os.PathLike):
        if not isinstance(source, Iterable):
            raise InputError(f"{name}: expected a list of vertices or a file, got {source!r}")
        return [vertex(item) for item in source]
    if is_binary(source):
        array = read_array(source)
        if not isinstance(array, np.ndarray) or array.size > states or array.squeeze().ndim > 1:
            raise InputError(
                f"{name}: expected a list of at most {states} vertices in {source}, "
                f"got shape {array.shape}"
            )
        return [vertex(item) for item in array.ravel().tolist()]
    if os.path.isfile(source) or re.search(r"\.(txt|csv)$", str(source), re.IGNORECASE):
        return _listed(read_lines(source), states)
    text = str(source).strip("[] ")
    items = [item.strip() for item in text.split("," if "," in text else None) if item.strip()]
    return [vertex(each) for item in items for each in _expand(item, name, states)]


def vertex_names(vertices: Any, states: int) -> list[Vertex]:
    """One different name for each state, from anything that `read_vertices` reads."""
    names = read_vertices(vertices, "vertices", states)
    if not len(names) == len(set(names)) == states:
        raise InputError(
            f"vertices: expected a different name for each of the {states} states, "
            f"got {len(set(names))} different ones among {len(names)}"
        )
    return names


def _listed(lines: Lines, states: int) -> list[Vertex]:
    """One name a line, which may hold spaces, or all on one line."""
    cells = lines.cells(0) if len(lines) == 1 else [text.strip(' \t,;"') for text in lines.texts]
    names = [vertex(cell) for cell in cells]
    for row, cell in enumerate(cells[: min(len(cells) - 1, MOST_HEADINGS)]):
        # A heading could be a name too, unless numbers or a name for each state follow it.
        rest = names[row + 1 :] if _HEADING.fullmatch(cell) else []
        if rest and (len(rest) == states or all(isinstance(name, int) for name in rest)):
            return rest
        if isinstance(names[row], int):
            break
    return names


def _expand(item: str, name: str, states: int) -> Iterable[Any]:
    if not (match := _RANGE.fullmatch(item)):
        return [item]
    first, last = int(match[1]), int(match[2])
    if not 0 <= last - first < states:
        raise InputError(
            f"{name}: expected a rising range of at most {states} vertices, got {item}"
        )
    return range(first, last + 1)
