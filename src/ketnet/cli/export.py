"""`ketnet export`: a saved model as OpenQASM or as a drawing."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ketnet.cli.backends import ReuseQubits
from ketnet.errors import InputError

_PICTURES = (".png", ".svg", ".pdf")
_SUFFIXES = (".qasm", ".qasm3", ".txt", *_PICTURES)
_MOST_DRAWN = 1000


def export(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model.npz.")],
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE", help="OpenQASM (.qasm, .qasm3) or a drawing (.png, .svg, .pdf, .txt)."
        ),
    ],
    qasm: Annotated[
        int | None,
        typer.Option(metavar="N", min=2, max=3, help="The version of OpenQASM; 2 for .qasm."),
    ] = None,
    reuse_qubits: ReuseQubits = False,
    shallow: Annotated[
        bool, typer.Option("--shallow", help="For a qSLP, write one small circuit a neuron.")
    ] = False,
    output_index: Annotated[
        int | None,
        typer.Option(metavar="N", help="For a qSLP with several classes, the one to export."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite existing files.")] = False,
) -> None:
    """Write a model's circuit as OpenQASM, or draw it."""
    from ketnet.devices.export import to_qiskit
    from ketnet.storage.models import load

    suffix = out.suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(f"--out: expected a name that ends in {', '.join(_SUFFIXES)}, got {out}")
    net: Any = load(model)
    if (shallow or output_index is not None) and not hasattr(net, "shallow_circuits"):
        raise InputError(f"--shallow and --output-index need a qSLP, got a {net.kind} network")
    sources = {out: (net, None)}
    if shallow:
        sources = {
            out.with_stem(f"{out.stem}-{number}"): source
            for number, source in enumerate(net.shallow_circuits())
        }
    for path in sources:
        if path.is_file() and not force:
            raise InputError(f"{path} exists; --force overwrites it")
    options = {} if shallow or output_index is None else {"output": output_index}
    for path, source in sources.items():
        elementary = suffix.startswith(".qasm")
        circuit = to_qiskit(*source, reuse_qubits=reuse_qubits, elementary=elementary, **options)
        _write(circuit, path, qasm or (3 if suffix == ".qasm3" else 2))
        inputs, outputs = circuit.metadata.values()
        print(f"{path}: {circuit.num_qubits} qubits, input on {inputs}, output on {outputs}")


def _write(circuit: Any, path: Path, version: int) -> None:
    from ketnet.devices.export import to_qasm
    from ketnet.storage.atomic import atomic_write

    suffix = path.suffix.lower()
    if suffix in _PICTURES:
        import matplotlib.pyplot as plt

        if len(circuit) > _MOST_DRAWN:
            raise InputError(
                f"--out: a picture holds at most {_MOST_DRAWN} gates, but this circuit has "
                f"{len(circuit):,}; draw it as .txt"
            )
        figure = circuit.draw("mpl", reverse_bits=True)
        with atomic_write(path) as file:
            figure.savefig(file, format=suffix[1:], bbox_inches="tight")
        plt.close(figure)
        return
    if suffix == ".txt":
        text = f"{circuit.draw('text', fold=120, reverse_bits=True)}\n"
    else:
        text = to_qasm(circuit, version)
    with atomic_write(path, "w") as file:
        file.write(text)
