"""`ketnet predict`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import ketnet
from ketnet.cli import fit, options
from ketnet.cli.output import ForceOption, check_file
from ketnet.errors import InputError


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model.npz.")],
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="States, or a table for a model made by `fit`.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A .csv file, or for states also .npy, .npz or .mat. By default CSV is printed.",
        ),
    ] = None,
    targets: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Print the fidelity with these states, in place of the outputs."
        ),
    ] = None,
    layout: options.Layout = None,
    normalize: options.Normalize = False,
    header: fit.Header = None,
    decimal: fit.Decimal = None,
    sheet: fit.Sheet = None,
    force: ForceOption = False,
) -> None:
    """Apply a saved model to new states, or to the rows of a table.

    Example: `ketnet predict run/model.npz new.txt --out outputs.npy`
    """
    from ketnet.files.spreadsheet import print_csv, write_csv
    from ketnet.files.states import read_states, state_columns, write_states, written_suffix

    if out is not None:
        check_file(out, force)
        written_suffix(out)
    loaded, read = ketnet.load(model), partial(read_states, layout=layout, normalize=normalize)
    if isinstance(loaded, ketnet.Network):
        states = read(file)
        loaded.check_states(states, file, 0)
        if targets is not None:
            _print_fidelity(loaded, states, read(targets), targets)
        if out is not None:
            write_states(out, loaded(states))
            print(f"Wrote {len(states):,} density matrices to {out}")
        elif targets is None:
            print_csv(sys.stdout, state_columns(loaded(states)))
        return
    if targets is not None:
        raise InputError(f"--targets: a {loaded.kind} model gives no states to compare with them")
    if out is not None and written_suffix(out) not in (".csv", ".txt"):
        raise InputError(f"--out: expected a .csv file for a {loaded.kind} model, got {out}")
    if loaded.kind == "qslp":
        columns = _expectations(loaded, read(file))
    else:
        columns = fit.predict_table(loaded, Path(file), header=header, decimal=decimal, sheet=sheet)
    if out is None:
        print_csv(sys.stdout, columns)
    else:
        write_csv(out, columns)
        print(f"Wrote {len(next(iter(columns.values()))):,} predictions to {out}")


def _print_fidelity(net: Any, inputs: Any, targets: Any, source: str) -> None:
    net.check_states(targets, source, -1)
    if len(targets) != len(inputs):
        raise InputError(
            f"{source}: expected a target for each of the {len(inputs)} inputs, got {len(targets)}"
        )
    values = ketnet.fidelities(net, ketnet.StatePairs(inputs, targets))
    print(
        f"Mean fidelity {values.mean():.4f} over {len(values):,} pairs; "
        f"the lowest is {values.min():.4f}, in row {values.argmin()}"
    )


def _expectations(perceptron: Any, kets: Any) -> dict[str, Any]:
    import numpy as np

    columns = np.asarray(perceptron.expectation(kets)).reshape(len(kets), -1).T
    if len(columns) == 1:
        return {"expectation": columns[0]}
    return {f"expectation {index}": column for index, column in enumerate(columns)}
