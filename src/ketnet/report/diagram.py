"""A drawing of a network."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from ketnet.report import style
from ketnet.report.style import BLUE, GREEN, GREY, ORANGE


def network(net: Any, ax: Any = None) -> Any:
    """Draw a dissipative network as layers of qubits, or a QAOA network as its circuit."""
    ax = style.axes(ax)
    (_alternating if net.kind == "qaoa" else _layers)(net, ax)
    ax.set_axis_off()
    return ax


def _layers(net: Any, ax: Any) -> None:
    """The lines that end on one qubit are its perceptron."""
    columns = [
        [(layer, (width - 1) / 2 - qubit) for qubit in range(width)]
        for layer, width in enumerate(net.widths)
    ]
    lines = [(a, b) for before, after in pairwise(columns) for a in before for b in after]
    ax.add_collection(LineCollection(lines, colors="#aab1c0", linewidths=1))
    last, reach = len(columns) - 1, max(3, *net.widths) / 2
    size = min(24, 170 / max(net.widths), 240 / len(columns))
    for layer, column in enumerate(columns):
        colour = {0: BLUE, last: ORANGE}.get(layer, GREEN)
        ax.plot(*np.transpose(column), "o", ms=size, color=colour, markeredgecolor="white")
        if layer in (0, last) or last <= 4:
            name = {0: "input", last: "output"}.get(layer, "hidden")
            ax.text(layer, -1.1 * reach, name, ha="center", va="center", color=GREY)
    margin = max(0.45, 0.07 * last)
    ax.set(xlim=(-margin, last + margin), ylim=(-1.25 * reach, reach))


def _alternating(net: Any, ax: Any) -> None:
    inputs, outputs = net.widths[0], net.widths[-1]
    circuit, layers = net.circuit(), len(net.parameters) // 2
    qubits = max(inputs, outputs)
    shown = list(range(1, layers + 1)) if layers <= 3 else [1, 2, None, layers]
    x = 0.9
    for layer in shown:
        if layer is None:
            ax.text(x - 0.1, (1 - qubits) / 2, "\N{HORIZONTAL ELLIPSIS}", ha="center", va="bottom")
            x += 0.8
            continue
        for name, colour in (("A", "#d9e5fa"), ("B", "#d3f0e9")):
            ax.bar(x, qubits - 0.3, 0.75, 0.65 - qubits, color=colour, edgecolor=GREY, zorder=2)
            ax.text(x, (1 - qubits) / 2, name, ha="center", va="center", size="large")
            x += 1
        ax.text(x - 1.5, 0.3 - qubits, f"layer {layer}", ha="center", va="center", color=GREY)
    ax.hlines(-np.arange(qubits), 0, x, color=GREY, linewidth=1, zorder=1)
    for qubit in range(qubits):
        for place, used, colour in ((0, circuit.inputs, BLUE), (x, circuit.outputs, ORANGE)):
            fill = colour if qubit in used else "white"
            ax.plot(place, -qubit, "o", ms=11, color=fill, markeredgecolor=colour)
    margin = max(0, (4 - qubits) / 2)
    ax.set(xlim=(-0.4, x + 0.4), ylim=(-qubits - margin, 0.6 + margin))
