"""Extending values from some vertices of a graph smoothly to the others.

With the Laplacian `L` and the degrees `D`, the harmonic extension minimises `x' L x`. It has a
spike at each known vertex and fades to one constant away from them. This one is a spline: it
minimises the bending `x' L D^-1 L x` plus a little of `x' L x`, which keeps it from overshooting.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ketnet.data.graphs import Graph

_TENSION = 0.01
_LEAST_CONTRAST = 0.01
_TOLERANCE = 1e-7
_WORK = 5e8  # multiplications that one solve may spend, which keeps the time linear in the edges
_LEAST_STEPS = 30


def interpolate(graph: Graph, known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Extend real `values`, shape `(len(known), k)`, to shape `(vertices, k)`.

    Each row is a combination of the known rows of its component, with coefficients that sum to 1.
    A component with no known vertex gets zeros.
    """
    from scipy import sparse
    from scipy.sparse import csgraph

    adjacency = graph.adjacency() / graph.weights.max(initial=np.finfo(float).tiny)
    degrees = adjacency.sum(axis=1)
    degrees[degrees == 0] = 1
    field = np.zeros((graph.vertices, values.shape[1]))
    field[known] = values

    # Starting from the nearest known value, a solve that runs out of steps is still sensible.
    nearest = csgraph.dijkstra(
        adjacency, indices=known, unweighted=True, min_only=True, return_predecessors=True
    )[2]
    free = nearest >= 0
    free[known] = False
    field[free] = field[nearest[free]]

    roots = np.sqrt(degrees)
    scale = sparse.diags_array(1 / roots)
    laplacian = (sparse.eye_array(graph.vertices) - scale @ adjacency @ scale).tocsr()
    steps = max(_LEAST_STEPS, int(_WORK / ((laplacian.nnz + 10 * len(field)) * field.shape[1])))
    # The harmonic solve is the better conditioned, so it carries values further in its steps.
    field = _minimise(lambda x: laplacian @ x, field * roots[:, None], free, steps)
    field = _minimise(lambda x: laplacian @ (laplacian @ x + _TENSION * x), field, free, steps)
    field /= roots[:, None]

    around = adjacency[known] @ field / degrees[known, None]
    field = _restore_contrast(field, graph.components(), known, around)
    field[known] = values
    return field


def _minimise(apply: Callable[..., Any], field: np.ndarray, free: np.ndarray, steps: int) -> Any:
    """Lower the quadratic form of `apply` over the free rows, by conjugate gradients."""
    from scipy.sparse.linalg import LinearOperator, cg

    mask = np.repeat(free, field.shape[1]).astype(float)

    def slope(flat: np.ndarray) -> np.ndarray:
        return apply(flat.reshape(field.shape)).ravel() * mask

    operator = LinearOperator((field.size, field.size), slope, dtype=float)
    change = cg(operator, -slope(field), rtol=_TOLERANCE, atol=1e-12, maxiter=steps)[0]
    return field + change.reshape(field.shape)


def _restore_contrast(field: Any, part: np.ndarray, known: np.ndarray, around: Any) -> np.ndarray:
    """Stretch each component about its mean, until known vertices no longer stand out.

    In a well-connected graph even a spline keeps only a faint trace of each known value. `around`,
    the mean over each known vertex's neighbours, shows how faint.
    """
    sums = np.column_stack([np.bincount(part, column) for column in field.T])
    centre = (sums / np.bincount(part)[:, None])[part]
    peaks = field[known] - centre[known]
    height = np.vdot(peaks, peaks)
    contrast = np.vdot(around - centre[known], peaks) / height if height > 1e-12 else 1
    if not contrast > 0:  # neighbours are no nearer to the known values than any other vertex
        return field
    return centre + (field - centre) / np.clip(contrast, _LEAST_CONTRAST, 1)
