"""The report's plots. Each draws on the Matplotlib axes `ax`, or on new ones, and returns them."""

from ketnet.report.bloch import bloch_sphere
from ketnet.report.curves import cost_curves, fidelity_per_pair, learning_curves
from ketnet.report.diagram import network
from ketnet.report.graphs import graph
from ketnet.report.training import write_report

__all__ = [
    "bloch_sphere",
    "cost_curves",
    "fidelity_per_pair",
    "graph",
    "learning_curves",
    "network",
    "write_report",
]
