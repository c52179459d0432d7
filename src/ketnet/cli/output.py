"""What the commands write, and the guard that keeps them from overwriting it."""

import json
import math
import os
import platform
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from ketnet.errors import InputError
from ketnet.storage.atomic import atomic_write

RUN_FILES = ("model.npz", "history.csv", "summary.json", "report.html")
SUMMARY_VERSION = 1

OutOption = Annotated[Path, typer.Option("--out", metavar="DIR", help="Folder for the results.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace the results already there.")]


def check_folder(out: Path, force: bool, names: Iterable[str] = RUN_FILES) -> None:
    """Refuse, before any work, a folder that holds another run or that cannot be written.

    Nothing is made or removed, so a run that is refused later leaves the disk as it was.
    """
    existing = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not existing.is_dir():
        raise InputError(f"--out: expected a folder, but {existing} is a file")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"--out: no permission to write in {existing}")
    taken = [name for name in names if (out / name).exists()]
    if taken and not force:
        raise InputError(
            f"--out: {out} holds another run ({', '.join(taken)}); "
            "choose another folder, or pass --force to replace it"
        )


def check_file(out: Path, force: bool) -> None:
    """Refuse, before any work, to overwrite a file."""
    if out.is_dir():
        raise InputError(f"--out: expected the name of a file, but {out} is a folder")
    if out.is_file() and not force:
        raise InputError(f"--out: {out} exists; choose another name, or pass --force to replace it")
    check_folder(out.parent, force, ())


def versions() -> dict[str, str]:
    """The versions of the software that a result depends on."""
    import jax
    import numpy
    import optax

    import ketnet

    modules = {module.__name__: module.__version__ for module in (ketnet, jax, optax, numpy)}
    return {**modules, "python": platform.python_version()}


def write_summary(out: Path, summary: Mapping[str, Any]) -> None:
    """Write `summary.json`, adding its format and the versions. NaN becomes null."""
    header = {"format": "ketnet-summary", "version": SUMMARY_VERSION}
    with atomic_write(out / "summary.json", "w") as file:
        json.dump(_plain({**header, **summary, "versions": versions()}), file, indent=2)
        file.write("\n")


def write_history(out: Path, history: Mapping[str, Any]) -> None:
    """Write `history.csv`, with a row for the start and one for each epoch."""
    from ketnet.files.spreadsheet import write_csv

    epochs = range(len(next(iter(history.values()))))
    write_csv(out / "history.csv", {"epoch": epochs, **history})


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
