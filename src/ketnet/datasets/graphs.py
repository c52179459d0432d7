"""States on the vertices of a graph, of which only some are labelled.

`train` holds all inputs, the graph and the labelled targets. `test` holds the pairs of the other
vertices, in the order of `train.unlabelled`; it is None if every vertex is labelled.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from ketnet.data.graphs import Graph, as_graph
from ketnet.data.pairs import StatePairs, label_rows
from ketnet.errors import InputError, whole_number
from ketnet.limits import require_memory
from ketnet.quantum.random import Seed, generator, random_states

Split = tuple[StatePairs, StatePairs | None]
Labelled = int | Iterable[Any]


def connected_clusters(
    vertices: int = 8, labelled: Labelled = 3, seed: Seed = 0, *, qubits: int | None = None
) -> Split:
    """Two cliques, near |0> and near |1>, joined through one bridge vertex (thesis, 6.2.2).

    For `n` vertices the targets have the amplitudes `(2n - 1 - i, i)`. The first `n // 2` take the
    lowest `i`, the bridge takes `i = n`, and the rest take the highest. The inputs are random.

    Args:
        vertices: At least 3.
        labelled: How many vertices to label at random, or their indices.
        seed: Draws the inputs and the labelled vertices.
        qubits: The width of the inputs; by default `log2(vertices)`, rounded up, at most 6.
    """
    size = whole_number(vertices, "vertices", least=3)
    require_memory(64 * size**2, f"two cliques of {size} vertices in all")
    return on_graph(*_clusters(size), labelled, seed, qubits=qubits)


@lru_cache(maxsize=1)  # a sweep draws many data sets on one graph
def _clusters(size: int) -> tuple[Graph, np.ndarray]:
    bridge = size // 2
    steps = np.r_[:bridge, size, size + bridge + 1 : 2 * size]
    side = np.sign(np.arange(size) - bridge)
    cliques = np.argwhere(side[:, None] == side)
    graph = Graph(size, np.vstack([cliques, [bridge - 1, bridge], [bridge, bridge + 1]]))
    return graph, _between_poles(steps)


def connected_line(
    vertices: int = 8, labelled: Labelled = 3, seed: Seed = 0, *, qubits: int | None = None
) -> Split:
    """A path along which the targets turn from |0> to |1> (thesis, 6.2.3).

    Vertex `i` of `n` has the amplitudes `(n - 1 - i, i)`. The arguments are those of
    `connected_clusters`, and 2 vertices are enough.
    """
    size = whole_number(vertices, "vertices", least=2)
    require_memory(256 * size, f"a line of {size} vertices")
    return on_graph(*_line(size), labelled, seed, qubits=qubits)


@lru_cache(maxsize=1)
def _line(size: int) -> tuple[Graph, np.ndarray]:
    steps = np.arange(size)
    return Graph(size, np.column_stack([steps[:-1], steps[1:]])), _between_poles(steps)


def on_graph(
    graph: Any,
    targets: Any = None,
    labelled: Labelled = 3,
    seed: Seed = 0,
    *,
    inputs: Any = None,
    qubits: int | None = None,
) -> Split:
    """Put states on any graph, and hide all targets but the labelled ones.

    Args:
        graph: A NetworkX graph, or anything else that `as_graph` reads. Its vertices may have any
            names unless states come as an array; `train.graph.names` then lists them by row.
        targets: A mapping from vertex to state, or an array with row `i` for vertex `i`. By
            default, random one-qubit kets that vary smoothly along the edges.
        labelled: How many vertices to label at random, or the vertices as the graph names them.
        seed: Draws whatever is not given.
        inputs: As `targets`. By default, Haar-random kets, which say nothing about the targets.
        qubits: The width of random inputs; by default `log2(vertices)`, rounded up, at most 6.
    """
    rng = generator(seed)
    arrays = [x for x in (targets, inputs) if x is not None and not isinstance(x, Mapping)]
    named = hasattr(graph, "is_directed") and set(graph) != set(range(len(graph)))
    vertices = len(arrays[0]) if arrays else None
    graph = as_graph(graph, vertices, order=list(graph) if named and not arrays else None)
    if inputs is None:
        qubits = min(max(1, (graph.vertices - 1).bit_length()), 6) if qubits is None else qubits
        inputs = random_states(qubits, graph.vertices, rng)
    inputs = _by_row(inputs, graph, "inputs")
    targets = _by_row(_smooth_kets(graph, rng) if targets is None else targets, graph, "targets")
    whole = StatePairs(inputs, targets, graph=graph)
    train = whole.keeping(_labelled_rows(labelled, graph, rng))
    hidden = train.unlabelled
    return train, whole.supervised(hidden) if len(hidden) else None


def _between_poles(steps: np.ndarray) -> np.ndarray:
    kets = np.column_stack([steps[-1] - steps, steps])
    return kets / np.hypot(*kets.T)[:, None]


def _by_row(states: Any, graph: Graph, name: str) -> Any:
    if isinstance(states, Mapping):
        names = graph.names or range(graph.vertices)
        if missing := [vertex for vertex in names if vertex not in states]:
            raise InputError(
                f"{name}: expected a state for every vertex, got none for {missing[0]!r}"
            )
        states = [states[vertex] for vertex in names]
    if len(states) != graph.vertices:
        raise InputError(
            f"{name}: expected a state for each of the {graph.vertices} vertices, got {len(states)}"
        )
    return states


def _labelled_rows(labelled: Labelled, graph: Graph, rng: np.random.Generator) -> np.ndarray:
    if isinstance(labelled, Iterable):
        items = list(labelled)
        by_name = graph.names and not all(isinstance(item, bool | np.bool_) for item in items)
        rows = label_rows(graph.rows(items) if by_name else items, graph.vertices)
        whole_number(len(rows), "labelled: the count of vertices")
        return rows
    if whole_number(labelled, "labelled") > graph.vertices:
        raise InputError(
            f"labelled: expected at most the {graph.vertices} vertices, got {labelled}"
        )
    return np.sort(rng.permutation(graph.vertices)[:labelled])


def _smooth_kets(graph: Graph, rng: np.random.Generator, rounds: int = 30) -> np.ndarray:
    """Random Bloch vectors, averaged over neighbours until only slow variation is left."""
    adjacency = graph.adjacency()
    degrees = adjacency.sum(axis=1)[:, None]
    field = rng.standard_normal((graph.vertices, 3))
    for _ in range(rounds if len(graph.edges) else 0):
        field = field + adjacency @ field / np.where(degrees > 0, degrees, 1)
        field -= field.mean(axis=0)  # or the whole graph would end in one state
    x, y, z = field.T
    polar, azimuth = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
    return np.column_stack([np.cos(polar / 2), np.exp(1j * azimuth) * np.sin(polar / 2)])
