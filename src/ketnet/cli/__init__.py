"""The `ketnet` command. Its modules import JAX only once a command runs, so help is instant."""

import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import ketnet
from ketnet.errors import DeviceError, InputError, TrainingError

_COMMANDS = ("demo", "train", "fit", "predict", "export", "sweep", "reproduce")
_HELP = ["-h", "--help"]
_CACHE_BYTES = 2**29


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status: 2 for bad input, 1 for a failed run."""
    _turn_on_compilation_cache()
    try:
        _command()(args=argv, prog_name="ketnet")
    except SystemExit as stop:
        return int(stop.code or 0)
    except InputError as error:
        return _fail(str(error), 2)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)
    except MemoryError as error:
        return _fail(f"out of memory ({error})", 2)
    except (TrainingError, DeviceError) as error:
        return _fail(str(error), 1)
    return 0


def _command() -> Any:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": _HELP},
    )
    app.callback()(_root)
    for name in _COMMANDS:
        app.command(name)(getattr(importlib.import_module(f"ketnet.cli.{name}"), name))
    root: Any = typer.main.get_command(app)
    for command in (root, *root.commands.values()):
        for parameter in command.get_params(typer.Context(command, help_option_names=_HELP)):
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""  # or the help would suggest that a flag takes a <bool>
    return root


def _show_version(asked: bool) -> None:
    if asked:
        print(f"ketnet {ketnet.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Train quantum neural networks. Start with `ketnet demo`."""


def _fail(message: str, status: int) -> int:
    line = "".join(letter if letter.isprintable() else " " for letter in message)
    print(f"ketnet: error: {line}", file=sys.stderr)
    return status


def _turn_on_compilation_cache() -> None:
    """JAX reads these variables when it loads. The user's own values win."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ketnet", "jax")
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    except (OSError, RuntimeError):  # no home folder, or a read-only one
        return
    if os.access(folder, os.W_OK):
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_CACHE_BYTES))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")
