"""The options of the commands that work on states."""

from typing import Annotated, Any, Literal

import typer


def _group(panel: str) -> Any:
    def option(text: str, metavar: str | None = None) -> Any:
        return typer.Option(help=text, metavar=metavar, rich_help_panel=panel, case_sensitive=False)

    return option


_data, _graph, _network, _training = map(_group, ("Data", "Graph", "Network", "Training"))

Inputs = Annotated[str, _data("Input states: text, .npy, file.npz:key or file.mat:name.", "FILE")]
Targets = Annotated[str, _data("A target state for each input, or each labelled one.", "FILE")]
TestInputs = Annotated[str | None, _data("Inputs to test on. They never steer training.", "FILE")]
TestTargets = Annotated[str | None, _data("Their targets.", "FILE")]
Validation = Annotated[
    float | None,
    _data("The share held out to stop early. By default 0.1 from 200 pairs on, else 0.", "SHARE"),
]
Layout = Annotated[
    Literal["rows", "columns"] | None,
    _data("Whether states are `rows` or `columns`, if a file fits both.", "NAME"),
]
Normalize = Annotated[
    bool,
    typer.Option("--normalize", help="Rescale states whose norm is not 1.", rich_help_panel="Data"),
]

GraphFile = Annotated[str | None, _graph("An edge list, adjacency matrix or GraphML.", "FILE")]
Labelled = Annotated[
    str | None, _graph("The vertices whose targets are known: 0,3,5..7 or a file.", "LIST")
]
Vertices = Annotated[
    str | None, _graph("The vertex of each input, if not 0, 1, ...: 1..8 or a file.", "LIST")
]
Strategy = Annotated[
    str | None,
    _graph(
        "`auto` (the default), `ignore`, `propagate`, `constant`, `delayed` or `alternating`. "
        "Its one setting may follow, as in `constant:-0.3` or `delayed:100`.",
        "NAME",
    ),
]

Network = Annotated[
    Literal["can", "unitary", "qaoa"] | None,
    _network("`unitary` (the default), `can` (the default if wide or noisy) or `qaoa`.", "NAME"),
]
Widths = Annotated[
    str | None, _network("Qubits in each layer, such as 2-3-2. By default no hidden layer.", "N-N")
]
Layers = Annotated[int | None, _network("The number of A, B layers of a QAOA network.", "N")]
Start = Annotated[
    str | None,
    _network("`thesis` draws the thesis's start; unitary also has `small` and `haar`.", "NAME"),
]
Model = Annotated[str | None, _network("Go on training this saved network.", "FILE")]

Epochs = Annotated[int | None, _training("By default, training runs until it converges.", "N")]
Optimizer = Annotated[
    Literal["adam", "lbfgs", "sgd", "backprop"] | None,
    _training("`adam` (the default), `lbfgs`, `sgd`, or quantum `backprop`.", "NAME"),
]
LearningRate = Annotated[
    float | None, _training("The optimiser's step. By default one that suits the network.", "X")
]
BatchSize = Annotated[
    int | None, _training("Pairs in each step. By default all, up to 4,096.", "N")
]
Restarts = Annotated[
    int | None, _training("Starts to try; the lowest training loss wins. By default up to 4.", "N")
]
Seed = Annotated[
    int,
    typer.Option(
        help="Seeds the starts, batches and shots.", metavar="N", min=0, rich_help_panel="Training"
    ),
]
Resume = Annotated[
    bool, typer.Option("--resume", help="Go on from the checkpoint of a run that was stopped.")
]
