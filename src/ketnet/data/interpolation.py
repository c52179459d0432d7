"""Extending values from some vertices of a graph smoothly to the others.

With the Laplacian `L` and the degrees `D`, the harmonic extension minimises `x' L x`. It has a
spike at each known vertex and fades to one constant away from them. This one is a spline: it
minimises the bending `x' L D^-1 L x` plus a little of `x' L x`, which keeps it from overshooting.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ketnet.data.graphs import Graph

_TENSION = 0.01
_LEAST_CONTRAST = 0.01
_SMALL = 128  # up to this many vertices, a dense solve is quicker than setting up a sparse one
_TOLERANCE = 1e-7
_WORK = 5e8  # multiplications that one solve may spend, which keeps the time linear in the edges
_LEAST_STEPS = 30


def interpolate(graph: Graph, known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Extend real `values`, shape `(len(known), k)`, to shape `(vertices, k)`.

    Each row is a combination of the known rows of its component, with coefficients that sum to 1.
    A component with no known vertex gets zeros.
    """
    small, part = graph.vertices <= _SMALL, graph.components()
    adjacency = graph.adjacency(dense=small) / graph.weights.max(initial=np.finfo(float).tiny)
    degrees = adjacency.sum(axis=1)
    degrees[degrees == 0] = 1
    free = np.isin(part, part[known])
    free[known] = False
    field = np.zeros((graph.vertices, values.shape[1]))
    field[known] = values
    if small:
        field[free] = _means(values, part[known])[part[free]]
    else:
        field[free] = field[_nearest(adjacency, known)[free]]

    # In the variables sqrt(D) x, both energies are powers of the normalised Laplacian.
    roots = np.sqrt(degrees)[:, None]
    solve = _solve_densely if small else _solve_sparsely
    field = solve(adjacency / roots / roots.T, field * roots, free) / roots

    around = adjacency[known] @ field / degrees[known, None]
    field = _restore_contrast(field, _means(field, part)[part], known, around)
    field[known] = values
    return field


def _means(rows: np.ndarray, part: np.ndarray) -> np.ndarray:
    """The mean of the rows in each part."""
    sums = np.column_stack([np.bincount(part, column) for column in rows.T])
    return sums / np.bincount(part).clip(1)[:, None]


def _nearest(adjacency: Any, known: np.ndarray) -> np.ndarray:
    """The known vertex nearest to each. From its value, a solve that is cut short is still good."""
    from scipy.sparse.csgraph import dijkstra

    options = {"unweighted": True, "min_only": True, "return_predecessors": True}
    return dijkstra(adjacency, indices=known, **options)[2]


def _solve_densely(walk: np.ndarray, field: np.ndarray, free: np.ndarray) -> np.ndarray:
    laplacian = np.eye(len(walk)) - walk
    energy = (laplacian @ laplacian + _TENSION * laplacian)[free]
    # The ridge keeps vertices at their start if their edges to the rest are lost in rounding.
    field[free] -= np.linalg.solve(energy[:, free] + 1e-12 * np.eye(free.sum()), energy @ field)
    return field


def _solve_sparsely(walk: Any, field: np.ndarray, free: np.ndarray) -> np.ndarray:
    from scipy.sparse import eye_array

    laplacian = (eye_array(len(field)) - walk).tocsr()
    steps = max(_LEAST_STEPS, int(_WORK / ((laplacian.nnz + 10 * len(field)) * field.shape[1])))
    # The harmonic solve is the better conditioned, so it carries values further in its steps.
    field = _minimise(lambda x: laplacian @ x, field, free, steps)
    return _minimise(lambda x: laplacian @ (laplacian @ x + _TENSION * x), field, free, steps)


def _minimise(apply: Callable[..., Any], field: np.ndarray, free: np.ndarray, steps: int) -> Any:
    """Lower the quadratic form of `apply` over the free rows, by conjugate gradients."""
    # SciPy's `cg` takes its dot products through threaded BLAS, which stalls on a busy machine.
    dot = partial(np.einsum, "ij,ij")
    fixed = np.flatnonzero(~free)
    residual = -apply(field)
    residual[fixed] = 0
    direction, error = residual.copy(), dot(residual, residual)
    goal = _TOLERANCE**2 * error + 1e-24
    for _ in range(steps):
        if error <= goal:
            break
        bend = apply(direction)
        bend[fixed] = 0
        length = error / dot(direction, bend)
        field += length * direction
        residual -= length * bend
        previous, error = error, dot(residual, residual)
        direction = residual + error / previous * direction
    return field


def _restore_contrast(field: Any, centre: Any, known: np.ndarray, around: Any) -> np.ndarray:
    """Stretch each component about its mean `centre`, until known vertices no longer stand out.

    In a well-connected graph even a spline keeps only a faint trace of each known value. `around`,
    the mean over each known vertex's neighbours, shows how faint.
    """
    peaks = field[known] - centre[known]
    height = np.vdot(peaks, peaks)
    contrast = np.vdot(around - centre[known], peaks) / height if height > 1e-12 else 1
    if not contrast > 0:  # neighbours are no nearer to the known values than any other vertex
        return field
    return centre + (field - centre) / np.clip(contrast, _LEAST_CONTRAST, 1)
