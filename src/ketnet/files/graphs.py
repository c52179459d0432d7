"""Files of graphs: edge lists, adjacency matrices and GraphML."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ketnet.data.graphs import Graph, as_graph
from ketnet.errors import InputError, whole_number
from ketnet.files.binary import is_binary, read_array
from ketnet.files.edges import named_matrix, worded_edges
from ketnet.files.text import Lines, read_lines, read_text
from ketnet.files.vertices import Vertex, vertex, vertex_names
from ketnet.limits import require_memory
from ketnet.storage.arrays import parsing
from ketnet.storage.atomic import FilePath

_BYTES_PER_EDGE = 128  # while the edges are checked and sorted


def read_graph(source: FilePath, states: int, *, vertices: Any = None) -> Graph:
    """Read an edge list, an adjacency matrix (dense or sparse) or a GraphML file.

    Args:
        source: A text, `.graphml`, `.npy`, `.npz` or `.mat` file; `file.mat:variable`.
        states: The number of states, and so of vertices.
        vertices: The vertex that belongs to each state, in order: a list, a file, or text such as
            `"1..8"` or `"a,b,c"`. It is needed unless the file numbers its vertices from 0.
    """
    states = whole_number(states, "states")
    names = None if vertices is None else vertex_names(vertices, states)
    try:
        if is_binary(source):
            return _from_array(read_array(source), states, names)
        if Path(source).suffix.lower() in (".graphml", ".xml"):
            return _from_graphml(source, states, names)
        return _from_text(read_lines(source), states, names)
    except InputError as error:
        raise InputError(re.sub("^graph:", lambda _: f"{source}:", str(error))) from None


def _from_array(table: Any, states: int, names: list[Vertex] | None) -> Graph:
    """A matrix of numbers, which is an adjacency matrix or a list of edges."""
    if table.ndim != 2:
        raise InputError(f"graph: expected a matrix or a list of edges, got shape {table.shape}")
    if hasattr(table, "tocoo") or _is_adjacency(table, states):
        if table.shape[0] != table.shape[1]:
            raise InputError(
                f"graph: expected a {states} x {states} adjacency matrix, or edges in rows of 2 "
                f"or 3 numbers, got shape {table.shape}"
            )
        _require_size(table.shape[0], states)
        if hasattr(table, "tocoo"):
            return as_graph(table, states, order=names)
        _require_room(int(np.count_nonzero(table)))
        return Graph(states, np.argwhere(table), table[table != 0], names)
    _require_room(len(table))
    ends, weights = np.real_if_close(table[:, :2]), table[:, 2] if table.shape[1] == 3 else None
    if not names and ends.size and ends.min() == 0 and ends.max() < states:
        return Graph(states, ends, weights)
    found, ends = np.unique(ends, return_inverse=True)
    return _place([vertex(name) for name in found.tolist()], ends, weights, states, names)


def _is_adjacency(table: np.ndarray, states: int) -> bool:
    """Only with 2 or 3 columns can it be a list of edges, in which no row is a loop."""
    rows, columns = table.shape
    if columns not in (2, 3) or rows != columns:
        return columns not in (2, 3)
    symmetric, hollow = (table == table.T).all(), not table.diagonal().any()
    if rows != states:
        return bool(symmetric and hollow)
    return bool(symmetric or hollow or (table[:, 0] == table[:, 1]).any())


def _place(
    found: Sequence[Vertex], ends: Any, weights: Any, states: int, names: list[Vertex] | None
) -> Graph:
    """The graph whose edges join positions in `found`, with each vertex put at its state's row."""
    row_of = {name: row for row, name in enumerate(names or range(states))}
    strays = [name for name in found if name not in row_of]
    if strays and names:
        raise InputError(
            f"graph: has the vertex {strays[0]!r}, which is not among the {states} given"
        )
    if any(isinstance(name, str) for name in strays):
        raise InputError(
            f"graph: has named vertices, such as {strays[0]!r}; list the vertex of each of the "
            f"{states} states, in order, with --vertices FILE (vertices= in Python)"
        )
    # Without a vertex 0, numbers that count from 1 would fit too, and be shifted by one.
    if not names and found and (strays or 0 not in found):
        hint = f"say how they count with --vertices 1..{states} or --vertices 0..{states - 1}"
        raise InputError(
            f"graph: has the vertices {min(found)} to {max(found)}, for {states} states; "
            + (f"expected 0 to {states - 1}" if 0 in found else f"{hint} (vertices= in Python)")
        )
    rows = np.array([row_of[name] for name in found], dtype=int)
    return Graph(states, rows[np.asarray(ends, dtype=int)].reshape(-1, 2), weights, names)


def _from_graphml(path: FilePath, states: int, names: list[Vertex] | None) -> Graph:
    import networkx as nx

    text = read_text(path)
    if "<!ENTITY" in text:
        raise InputError(f"{path}: declares XML entities, which can expand without bound")
    with parsing(path, "GraphML"):
        graph = nx.parse_graphml(text)
    _require_size(len(graph), states)
    position = {node: i for i, node in enumerate(graph)}
    default = graph.graph.get("edge_default", {})
    ends = [(position[left], position[right]) for left, right in graph.edges()]
    weights = [
        next((value for key, value in {**default, **data}.items() if key.lower() == "weight"), 1)
        for *_, data in graph.edges(data=True)
    ]
    return _place([vertex(node) for node in graph], ends, weights, states, names)


def _from_text(lines: Lines, states: int, names: list[Vertex] | None) -> Graph:
    known = set(names or ())
    if matrix := named_matrix(lines, known):
        found, table = matrix
        _require_size(len(found), states)
        return _place(found, np.argwhere(table), table[table != 0], states, names)
    if edges := worded_edges(lines, known):
        return _place(*edges, states, names)
    return _from_array(lines.table()[1].numbers(), states, names)


def _require_room(edges: int) -> None:
    require_memory(_BYTES_PER_EDGE * edges, f"a graph of {edges:,} edges")


def _require_size(vertices: int, states: int) -> None:
    if vertices != states:
        raise InputError(f"graph: has {vertices} vertices, but there are {states} states")
