"""Graphs that join similar states.

The similarity of two states is `1 - Tr((a - b)^2) / 2`. For pure states that is their fidelity.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ketnet.data.graphs import Graph
from ketnet.errors import InputError, positive_number, whole_number
from ketnet.limits import WORKING_BYTES, require_memory
from ketnet.quantum.states import as_states, density_matrices, purities

_ROUNDING = 1e-12
_BYTES_PER_EDGE = 128


def threshold_graph(states: Any, threshold: float) -> Graph:
    """Join every two states whose similarity is at least `threshold` (thesis, 6.5)."""
    states = as_states(states)
    if positive_number(threshold, "threshold") > 1:
        raise InputError(f"threshold: expected a fidelity of at most 1, got {threshold!r}")
    reach = 2 * (1 - threshold) + _ROUNDING
    job = f"the graph of {len(states)} states at threshold {threshold}"
    if (tree := _search_tree(states)) is not None:
        require_memory(_BYTES_PER_EDGE * int(tree.count_neighbors(tree, reach**0.5)) // 2, job)
        return Graph(len(states), tree.query_pairs(reach**0.5, output_type="ndarray"))
    edges = []
    for start, distances in _distances(states):
        edges.append(np.argwhere(np.triu(distances <= reach, start + 1)) + np.array([start, 0]))
        require_memory(_BYTES_PER_EDGE * sum(map(len, edges)), job)
    return Graph(len(states), np.concatenate(edges))


def nearest_neighbour_graph(states: Any, neighbours: int = 5) -> Graph:
    """Join each state to the `neighbours` most similar others. A vertex may gain more edges."""
    states = as_states(states)
    count = len(states)
    if whole_number(neighbours, "neighbours") >= count:
        raise InputError(f"neighbours: expected fewer than the {count} states, got {neighbours}")
    require_memory(_BYTES_PER_EDGE * count * neighbours, f"{count * neighbours} edges")
    if (tree := _search_tree(states)) is not None:
        nearest = tree.query(tree.data, neighbours + 1)[1]
    else:
        ranks = (block.argpartition(neighbours, axis=1) for _, block in _distances(states))
        nearest = np.concatenate([block[:, : neighbours + 1].copy() for block in ranks])
    # Among equal states, a state need not be in its own list.
    others = nearest != np.arange(count)[:, None]
    left, rank = np.nonzero(others & (others.cumsum(axis=1) <= neighbours))
    return Graph(count, np.column_stack([left, nearest[left, rank]]))


def _search_tree(states: np.ndarray) -> Any:
    """A k-d tree of one-qubit states. For wider ones it loses to comparing all pairs."""
    if states.shape[1] > 2:
        return None
    from scipy.spatial import KDTree

    return KDTree(_coordinates(states))


def _coordinates(states: np.ndarray) -> np.ndarray:
    """Real vectors whose dot products are `Tr(a b)`."""
    matrices = density_matrices(states)
    return (matrices.real + matrices.imag).reshape(len(states), -1)


def _distances(states: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The rows of the matrix `Tr((a - b)^2)` in blocks, each with the index of its first row."""
    rows = max(1, WORKING_BYTES // (256 * len(states)))
    vectors = states if states.ndim == 2 else _coordinates(states)
    purity = purities(states)
    for start in range(0, len(states), rows):
        block = slice(start, start + rows)
        overlaps = vectors[block].conj() @ vectors.T
        if states.ndim == 2:
            overlaps = overlaps.real**2 + overlaps.imag**2
        yield start, purity[block, None] + purity - 2 * overlaps
