"""Undirected, weighted, sparse graphs whose vertex `i` is row `i` of the states."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ketnet.errors import InputError, whole_number
from ketnet.limits import require_memory

_ORDER_HINT = "say which vertex each row is, with ketnet.graph.as_graph(graph, order=[...])"


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Graph:
    """An undirected graph on the vertices `0 .. vertices - 1`.

    Self-loops and edges of weight 0 are dropped. An edge that is listed twice, or in both
    directions, counts once, with its largest weight.

    Attributes:
        vertices: The number of vertices.
        edges: Shape `(E, 2)`, sorted, with the lower vertex first.
        weights: Shape `(E,)`, all above 0. They are 1 unless given.
        names: What the user calls each vertex, or None.
    """

    vertices: int
    edges: np.ndarray
    weights: np.ndarray
    names: tuple[Hashable, ...] | None

    def __init__(
        self,
        vertices: int,
        edges: Any = (),
        weights: Any = None,
        names: Iterable[Hashable] | None = None,
    ) -> None:
        vertices = whole_number(vertices, "graph: vertices")
        names = None if names is None else tuple(names)
        if names is not None and not len(names) == len(set(names)) == vertices:
            raise InputError(
                f"graph: expected {vertices} different vertex names, "
                f"got {len(set(names))} different ones among {len(names)}"
            )
        edges = _checked_edges(edges, vertices)
        edges, weights = _undirected(edges, _checked_weights(weights, edges, names))
        edges.flags.writeable = weights.flags.writeable = False
        vars(self).update(vertices=vertices, edges=edges, weights=weights, names=names)

    def __repr__(self) -> str:
        return f"Graph({self.vertices} vertices, {len(self.edges)} edges)"

    def rows(self, names: Iterable[Hashable]) -> np.ndarray:
        """The row of each named vertex."""
        return _rows(names, self.names or range(self.vertices))

    def components(self) -> np.ndarray:
        """For each vertex, the number of its connected component."""
        return self._components.copy()

    @cached_property
    def _components(self) -> np.ndarray:
        # In NumPy, since importing SciPy's routine takes longer than a small fit.
        root, (left, right) = np.arange(self.vertices), self.edges.T
        while (apart := left != right).any():
            left, right = left[apart], right[apart]
            np.minimum.at(root, np.maximum(left, right), np.minimum(left, right))
            while (root != root[root]).any():
                root = root[root]
            left, right = root[left], root[right]
        return np.unique(root, return_inverse=True)[1]

    def adjacency(self, *, dense: bool = False) -> Any:
        """The symmetric matrix of weights, as a SciPy CSR array or, if `dense`, a NumPy one."""
        shape, ends = (self.vertices, self.vertices), tuple(self.edges.T)
        if dense:
            require_memory(16 * self.vertices**2, f"a dense matrix of shape {shape}")
            upper = np.zeros(shape)
            upper[ends] = self.weights
        else:
            from scipy import sparse

            upper = sparse.csr_array((self.weights, ends), shape=shape)
        return upper + upper.T

    def to_networkx(self) -> Any:
        """A NetworkX graph whose nodes are the rows."""
        import networkx as nx

        graph = nx.empty_graph(self.vertices)
        graph.add_weighted_edges_from(
            zip(*self.edges.T.tolist(), self.weights.tolist(), strict=True)
        )
        return graph


def as_graph(
    graph: Any, vertices: int | None = None, *, order: Iterable[Hashable] | None = None
) -> Graph:
    """Read a graph in any of its usual forms.

    Args:
        graph: A `Graph`, a NetworkX graph, an adjacency matrix (dense, SciPy sparse, or a
            DataFrame indexed by vertex), a list of edges `(i, j)` or `(i, j, weight)`, or a
            mapping from `(i, j)` to weight.
        vertices: The number of vertices that it must have.
        order: The vertex that belongs to each row of the states. It is needed unless the vertices
            are `0, 1, 2, ...`, since names and 1-based numbers are never assigned by a guess.
    """
    names = None if order is None else tuple(order)
    if isinstance(graph, Graph):
        result = graph if names is None else _from_edges(_named_edges(graph), None, names)
    elif hasattr(graph, "is_directed"):
        result = _from_vertices(list(graph), list(graph.edges(data="weight", default=1)), names)
    elif _is_indexed_matrix(graph):
        matrix = graph.to_numpy()[:, _rows(map(str, graph.index), map(str, graph.columns))]
        listed = _from_table(matrix, len(matrix), tuple(graph.index))
        result = _from_vertices(list(graph.index), _named_edges(listed), names)
    elif isinstance(graph, Mapping) and all(isinstance(edge, tuple) for edge in graph):
        result = _from_edges([(*edge, weight) for edge, weight in graph.items()], vertices, names)
    elif hasattr(graph, "tocoo"):
        matrix = graph.tocoo(copy=True)
        matrix.sum_duplicates()
        result = _from_matrix(matrix.shape, matrix.row, matrix.col, matrix.data, names)
    else:
        result = _from_table(graph, vertices, names)
    if vertices is not None and result.vertices != vertices:
        raise InputError(f"graph: has {result.vertices} vertices, but there are {vertices} states")
    return result


def _named_edges(graph: Graph) -> list[tuple[Any, ...]]:
    names = graph.names or range(graph.vertices)
    return [(names[i], names[j], w) for (i, j), w in zip(graph.edges, graph.weights, strict=True)]


def _is_indexed_matrix(table: Any) -> bool:
    """Whether a table is a DataFrame whose rows and columns name the same vertices."""
    if not hasattr(table, "iloc") or table.ndim != 2:
        return False
    rows, columns = (list(map(str, axis)) for axis in table.axes)
    counted = list(map(str, range(len(rows))))
    return sorted(rows) == sorted(columns) and not rows == columns == counted


def _from_vertices(nodes: list[Any], edges: Any, names: tuple[Hashable, ...] | None) -> Graph:
    expected = range(len(nodes)) if names is None else names
    if strays := set(nodes).difference(expected):
        stray = next(node for node in nodes if node in strays)
        if names is not None:
            raise InputError(f"order: lacks the graph's vertex {stray!r}")
        raise InputError(
            f"graph: expected the vertices 0 to {len(nodes) - 1}, got {stray!r}; {_ORDER_HINT}"
        )
    if len(expected) != len(nodes):
        raise InputError(f"order: lists {len(expected)} vertices, but the graph has {len(nodes)}")
    return _from_edges(edges, len(nodes), names)


def _from_matrix(shape: Any, left: Any, right: Any, weights: Any, names: Any) -> Graph:
    if shape[0] != shape[-1]:
        raise InputError(f"graph: expected a square adjacency matrix, got shape {shape}")
    return Graph(shape[0], np.column_stack([left, right]), weights, names)


def _from_table(table: Any, vertices: int | None, names: tuple[Hashable, ...] | None) -> Graph:
    if isinstance(table, str | Mapping) or not isinstance(table, Iterable):
        raise InputError(
            "graph: expected a NetworkX graph, an adjacency matrix or a list of edges, got "
            f"{table!r:.80}; ketnet.files reads graph files"
        )
    table = np.asarray(table) if hasattr(table, "__array__") else list(table)
    try:
        matrix = np.asarray(table)
    except ValueError:  # ragged: some edges have weights, or the names are tuples
        return _from_edges(table, vertices, names)
    tuples = len(table) > 0 and isinstance(table[0], tuple)
    if not _is_adjacency(matrix, vertices if names is None else len(names), tuples):
        return _from_edges(table, vertices, names)
    left, right = matrix.nonzero()
    return _from_matrix(matrix.shape, left, right, matrix[left, right], names)


def _is_adjacency(matrix: np.ndarray, vertices: int | None, tuples: bool) -> bool:
    """Whether a table is an adjacency matrix. Only 2 x 2 and 3 x 3 could be edges as well."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biufc":
        return False
    rows, columns = matrix.shape
    if columns not in (2, 3):
        return True
    if rows != columns or vertices not in (None, rows):
        return False
    if (matrix == matrix.T).all() and (vertices or not matrix.diagonal().any()):
        return True
    if not np.isin(matrix[:, :2], range(2 * rows)).all():
        return not tuples
    if tuples or (vertices is None and matrix.diagonal().any()):
        return False
    if matrix.diagonal().any():
        raise InputError(
            f"graph: shape {matrix.shape} could be an adjacency matrix or a list of edges; pass "
            "a list of tuples for edges, or a SciPy sparse matrix"
        )
    return True


def _from_edges(table: Any, vertices: int | None, names: tuple[Hashable, ...] | None) -> Graph:
    ends: Any
    weights: Any
    if isinstance(table, np.ndarray) and table.ndim == 2 and table.shape[1] in (2, 3):
        ends, weights = table[:, :2], table[:, 2] if table.shape[1] == 3 else None
    else:
        for row, edge in enumerate(table):
            if isinstance(edge, str) or not hasattr(edge, "__len__") or len(edge) not in (2, 3):
                raise InputError(
                    f"graph: edge {row} is {edge!r}, expected (i, j) or (i, j, weight)"
                )
        ends = [tuple(edge)[:2] for edge in table]
        weights = [(*edge, 1)[2] for edge in table]
        weights = [x.get("weight", 1) if isinstance(x, dict) else x for x in weights]
    if names is not None:
        rows = _rows((end for edge in ends for end in edge), names)
        return Graph(len(names), rows.reshape(-1, 2), weights, names)
    if vertices is None:
        vertices = int(_checked_edges(ends, 2**62).max(initial=0)) + 1
    return Graph(vertices, ends, weights)


def _rows(wanted: Iterable[Hashable], names: Iterable[Hashable]) -> np.ndarray:
    row_of = {name: row for row, name in enumerate(names)}
    try:
        return np.array([row_of[name] for name in wanted], dtype=int)
    except KeyError as error:
        raise InputError(f"graph: {error} is not one of the {len(row_of)} vertex names") from None


def _checked_edges(edges: Any, vertices: int) -> np.ndarray:
    try:
        ends = np.asarray(edges)
    except ValueError:
        raise InputError("graph: expected edges of shape (E, 2), got ragged rows") from None
    if not ends.size:
        return np.zeros((0, 2), dtype=int)
    if ends.dtype.kind not in "iuf" or ends.ndim > 2:
        raise InputError(f"graph: expected row numbers, got {ends[:1].tolist()}; {_ORDER_HINT}")
    if ends.ndim != 2 or ends.shape[1] != 2:
        raise InputError(f"graph: expected edges of shape (E, 2), got shape {ends.shape}")
    bad = (ends < 0) | (ends >= vertices) | (ends != np.floor(ends))
    if bad.any():
        row, side = np.argwhere(bad)[0]
        raise InputError(
            f"graph: edge {row} has the vertex {ends[row, side]:.15g}, but the {vertices} states "
            f"are numbered 0 to {vertices - 1}; if they are numbered otherwise, {_ORDER_HINT}"
        )
    return ends.astype(int)


def _checked_weights(weights: Any, edges: np.ndarray, names: Any) -> np.ndarray:
    if weights is None:
        return np.ones(len(edges))
    try:
        values = np.asarray(weights, dtype=complex)
    except (TypeError, ValueError) as error:
        raise InputError(f"graph: expected numbers as weights ({error})") from None
    if values.shape != (len(edges),):
        raise InputError(f"graph: expected {len(edges)} weights, got shape {values.shape}")
    bad = ~np.isfinite(values) | (values.real < 0) | (values.imag != 0)
    if bad.any():
        row = int(np.argmax(bad))
        ends = tuple(names[end] if names else end for end in edges[row].tolist())
        raise InputError(
            f"graph: edge {ends} has the weight {np.real_if_close(values[row]).item():g}, "
            "expected a finite number that is not negative"
        )
    return values.real


def _undirected(edges: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    kept = (edges[:, 0] != edges[:, 1]) & (weights > 0)
    edges, weights = np.sort(edges[kept], axis=1), weights[kept]
    order = np.lexsort(edges.T[::-1])
    edges, weights = edges[order], weights[order]
    first = np.flatnonzero(np.diff(edges, axis=0, prepend=-1).any(axis=1))
    return edges[first], np.maximum.reduceat(weights, first)
