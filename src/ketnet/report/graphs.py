"""A graph, coloured by the fidelity at each vertex."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from ketnet.data.graphs import Graph, as_graph
from ketnet.errors import InputError
from ketnet.report import style
from ketnet.report.style import FAINT, INK

MOST_VERTICES = 5000
MOST_EDGES = 5000
_MOST_NAMED = 40
_MOST_RELAXED = 150


def graph(
    graph: Any, fidelities: Any, labelled: Any = (), ax: Any = None, *, positions: Any = None
) -> Any:
    """Draw a graph coloured by fidelity, with its labelled vertices as squares.

    Of a larger graph, a random 5,000 vertices and 5,000 edges are drawn.

    Args:
        graph: Anything that `as_graph` reads.
        fidelities: One for each vertex. NaN, for an unknown target, is drawn grey.
        labelled: The rows of the labelled vertices.
        ax: The axes to draw on.
        positions: Shape `(n, 2)`. By default distances on the page follow those in the graph.
    """
    values = np.asarray(fidelities, dtype=float).ravel()
    graph = as_graph(graph, len(values))
    places = layout(graph) if positions is None else np.asarray(positions, dtype=float)
    if places.shape != (len(values), 2):
        raise InputError(f"positions: expected shape ({len(values)}, 2), got {places.shape}")
    ax = style.axes(ax)
    edges = style.sample(len(graph.edges), MOST_EDGES)
    rows = style.sample(len(values), MOST_VERTICES)
    squares = np.asarray(labelled, dtype=int)
    if len(squares) <= MOST_VERTICES // 10:  # a few labels must not get lost among the others
        rows = np.union1d(rows, squares)
    many = len(rows) + len(edges) > 600
    widths = (0.3 if many else 1.2) * (
        0.4 + 0.6 * graph.weights[edges] / graph.weights.max(initial=1e-300)
    )
    lines = list(places[graph.edges[edges]])
    ax.add_collection(LineCollection(lines, colors="#b9bfcc", linewidths=widths, rasterized=many))
    known = np.isfinite(values)
    lowest = min(0.9, np.floor(10 * values[known].min(initial=1)) / 10)
    size = np.clip(3200 / len(rows), 5, 300)
    seen = np.isin(rows, squares)
    square = {"marker": "s", "s": max(size, 10), "linewidths": max(size**0.5 / 12, 0.5)}
    for members, shape in ((rows[~seen], {"s": size, "linewidths": 0}), (rows[seen], square)):
        look = {**shape, "edgecolors": INK, "zorder": 2}
        ax.scatter(*places[members[~known[members]]].T, color=FAINT, rasterized=many, **look)
        members = members[known[members]]
        dots = ax.scatter(
            *places[members].T,
            c=values[members],
            cmap="viridis",
            vmin=lowest,
            vmax=1,
            rasterized=many,
            **look,
        )
    if graph.vertices <= _MOST_NAMED:
        bright = ~known | (values > lowest + 0.6 * (1 - lowest))
        _name_vertices(graph, places, bright, size, ax)
    ax.figure.colorbar(
        dots, ax=ax, label="fidelity", ticks=MaxNLocator(5), shrink=0.85, aspect=25
    ).outline.set_linewidth(0)
    ax.margins(0.08)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()
    return ax


def _name_vertices(graph: Graph, places: Any, bright: Any, size: float, ax: Any) -> None:
    for row, name in enumerate(graph.names or range(graph.vertices)):
        inside = len(str(name)) <= 2
        ax.annotate(
            style.plain(str(name)[:14]),
            places[row],
            (0, 0 if inside else size**0.5 / 2 + 6),
            textcoords="offset points",
            ha="center",
            va="center_baseline",
            size=min(9, 0.65 * size**0.5),
            color="white" if inside and not bright[row] else INK,
        )


def layout(graph: Graph) -> np.ndarray:
    """Places for the vertices, shape `(n, 2)`, in time that grows with the edges.

    This is pivot MDS (Brandes and Pich): the principal axes of the distances to a few vertices.
    A small graph is then relaxed by the method of Kamada and Kawai.
    """
    from scipy.sparse import csgraph

    count = graph.vertices
    pivots = style.sample(count, _MOST_RELAXED if count <= 2000 else 8)
    hops = csgraph.dijkstra(graph.adjacency(), indices=pivots, unweighted=True)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    centred = hops**2 - (hops**2).mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    axes = np.linalg.eigh(centred @ centred.T)[1][:, :-3:-1]
    places = np.zeros((count, 2))
    places[:, : axes.shape[1]] = centred.T @ axes
    # Vertices that are alike to all pivots would lie on top of each other.
    places *= hops.max() / max(np.ptp(places), 1e-9)
    places += np.random.default_rng(0).normal(0, 0.2, places.shape)
    if not 2 < count <= _MOST_RELAXED:
        return places
    import networkx as nx

    distances = {row: dict(enumerate(hops[row] ** 0.8)) for row in range(count)}
    relaxed = nx.kamada_kawai_layout(nx.empty_graph(count), distances, dict(enumerate(places)))
    return np.array([relaxed[row] for row in range(count)])
