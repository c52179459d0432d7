"""Running one fit for the command, and writing its folder."""

import dataclasses
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer

import ketnet
from ketnet.cli import output
from ketnet.errors import InputError, TrainingError
from ketnet.report.training import Results
from ketnet.training.preparation import batch_size_of, check
from ketnet.training.task import Fit, Task

CHECKPOINT = "checkpoint.npz"
_INTERRUPTED = 130  # the shell's status for Ctrl-C


def check_run_folder(out: Path, force: bool, resume: bool) -> None:
    """Refuse a folder that holds another run, unless that is to be resumed or replaced."""
    if force and resume:
        raise InputError("expected --resume to go on or --force to start again, got both")
    stopped = (out / CHECKPOINT).exists()
    if stopped and not (force or resume):
        raise InputError(
            f"--out: {out} holds a run that was stopped; "
            "pass --resume to go on with it, or --force to start again"
        )
    if resume and not stopped and (out / "model.npz").exists():
        raise InputError(
            f"--resume: the run in {out} has ended, so there is nothing to go on with; "
            "pass --force instead to start again"
        )
    output.check_folder(out, force or stopped)


def run(task: Task, out: Path, given: Mapping[str, Any], *, resume: bool = False) -> None:
    """Train, write the results, and print them. `given` adds to the settings that are recorded."""
    checkpoint = out / CHECKPOINT
    check(task)  # before an older run's checkpoint is given up
    if not resume:
        checkpoint.unlink(missing_ok=True)
    task = dataclasses.replace(task, checkpoint=checkpoint)
    began = time.perf_counter()
    try:
        fit = ketnet.train(**vars(task))
    except TrainingError as error:
        reason = str(error).partition(". The error's `fit`")[0]  # the rest is advice for Python
        if error.fit is None or error.fit.epochs < 0:
            raise TrainingError(reason) from None
        _write(task, error.fit, out, given, time.perf_counter() - began)
        raise TrainingError(f"{reason}; the last good network is in {out}") from None
    _write(task, fit, out, given, time.perf_counter() - began)
    if fit.stopped == "interrupted":
        print("To go on, repeat the command with --resume.")
        raise typer.Exit(_INTERRUPTED)
    checkpoint.unlink(missing_ok=True)


def _write(task: Task, fit: Fit, out: Path, given: Mapping[str, Any], seconds: float) -> None:
    # The network goes first, so that nothing which follows can lose it. An older run's files must
    # not stay beside it.
    ketnet.save(fit.network, out / "model.npz")
    for name in output.RUN_FILES[1:]:
        (out / name).unlink(missing_ok=True)
    output.write_history(out, fit.history)

    results = Results(fit, task.data, task.test, task.validation, task.device)
    settings = _settings(task, fit, given)
    output.write_summary(out, {**_summary(results), "seconds": seconds, "settings": settings})
    # A report gets passed around, so it names files without the folders that they are in.
    shown = {name: _short(value) for name, value in given.items() if isinstance(value, str)}
    results.write(out / "report.html", settings | shown | output.versions())

    print(f"{results.title()}. {results.outcome()}")
    if fit.strategy and task.data.graph is not None:
        print(f"Strategy: {fit.strategy}. {fit.reason}")
    if fit.unreached:
        print(f"Vertices with no path to a label: {fit.unreached:,}.")
    for name, value in results.headlines().items():
        print(f"  {name.lower():<21}{value:.4f}")
    print(f"Wrote {', '.join(output.RUN_FILES)} to {out}")


def _short(text: str) -> str:
    name = Path(text).name
    return name if len(name) <= 120 else f"{name[:120]}..."


def _settings(task: Task, fit: Fit, given: Mapping[str, Any]) -> dict[str, Any]:
    net = fit.network
    rate = task.learning_rate or getattr(task.optimizer, "step", net.learning_rate)
    return {
        "network": net.kind,
        "widths": "-".join(map(str, net.widths)),
        **{name: value for name, value in net.to_record()[0].items() if name != "widths"},
        "train_pairs": len(task.data.labelled),
        "validation_pairs": task.validation and len(task.validation),
        "test_pairs": task.test and len(task.test),
        "epochs": task.epochs,
        "learning_rate": None if given["optimizer"] == "lbfgs" else rate,
        "batch_size": batch_size_of(task),
        "restarts": task.restarts,
        "seed": task.seed,
        "strategy": task.strategy and repr(task.strategy),
        "device": task.device.label if task.device else "exact simulation",
        **given,
    }


def _summary(results: Results) -> dict[str, Any]:
    fit, scores, graph = results.fit, results.scores(), results.data.graph
    summary: dict[str, Any] = {
        "train_fidelity": scores.get(results.names[0]),
        "test_fidelity": scores.get(results.names[1]),
        **{f"{name}_fidelity": value for name, value in scores.items()},
        "epochs": fit.epochs,
        "best_epoch": fit.best_epoch,
        "stopped": fit.stopped,
        "parameters": len(fit.network.parameters),
        "restart_losses": fit.restart_losses,
    }
    if results.measured:
        summary["noiseless"] = {
            f"{name}_fidelity": values.mean() for name, values in results.fidelities.items()
        }
    if graph is not None:
        summary["graph"] = {
            "vertices": graph.vertices,
            "edges": len(graph.edges),
            "labelled": len(results.data.labelled),
            "unreached": fit.unreached,
            "strategy": fit.strategy,
            "reason": fit.reason,
        }
    return summary
