"""`ketnet demo`."""

import shlex
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from ketnet.cli.output import RUN_FILES, ForceOption, check_folder
from ketnet.cli.train import train

_FOLDER = "ketnet-demo"
_DATA = {name: f"{name}.txt" for name in ("inputs", "targets", "test_inputs", "test_targets")}


def demo(
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help=f"By default {_FOLDER}, or {_FOLDER}-2 if that is taken."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Draws the unitary.")] = 0,
    force: ForceOption = False,
) -> None:
    """Learn an unknown two-qubit unitary from 10 pairs of states, and write a report.

    The states are saved beside the results, as files to try the other commands on.
    """
    import numpy as np

    import ketnet
    from ketnet.cli.run import CHECKPOINT
    from ketnet.storage.atomic import atomic_write

    if out is None:
        folders = (Path(_FOLDER if n == 1 else f"{_FOLDER}-{n}") for n in count(1))
        out = next(folder for folder in folders if force or not folder.exists())
    check_folder(out, force, [*RUN_FILES, CHECKPOINT, *_DATA.values()])
    pairs, test = ketnet.datasets.random_unitary(qubits=2, train=10, test=20, seed=seed)
    files: dict[str, Any] = {name: str(out / file) for name, file in _DATA.items()}
    arrays: Any = pairs.inputs, pairs.targets, test.inputs, test.targets
    for path, states in zip(files.values(), arrays, strict=True):
        with atomic_write(path, "w") as file:
            np.savetxt(file, states)
    words = [f"--{name.replace('_', '-')} {shlex.quote(path)}" for name, path in files.items()]
    print("Learning an unknown two-qubit unitary from 10 pairs of states, as this command does:\n")
    print(" \\\n    ".join(["  ketnet train", *words, "--widths 2-2 --out run\n"]), flush=True)
    train(**files, widths="2-2", seed=seed, out=out, force=True)
    print(f"Open {(out / 'report.html').resolve().as_uri()}")
