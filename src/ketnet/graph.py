"""Strategies that use a graph in training, and ways to make graphs."""

from ketnet.data.graphs import Graph, as_graph
from ketnet.data.similarity import nearest_neighbour_graph, threshold_graph
from ketnet.training.graph.auto import Auto
from ketnet.training.graph.propagate import Propagate, guess_targets
from ketnet.training.graph.schedules import Alternating, Constant, Delayed, Ignore
from ketnet.training.strategy import Strategy

#: The strategies by name. Each can be made with no argument.
STRATEGIES: dict[str, type[Strategy]] = {
    kind.__name__.lower(): kind
    for kind in (Auto, Ignore, Constant, Delayed, Alternating, Propagate)
}

__all__ = [
    "STRATEGIES",
    "Alternating",
    "Auto",
    "Constant",
    "Delayed",
    "Graph",
    "Ignore",
    "Propagate",
    "Strategy",
    "as_graph",
    "guess_targets",
    "nearest_neighbour_graph",
    "threshold_graph",
]
