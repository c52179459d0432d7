"""`ketnet fit`, and the side of `ketnet predict` that reads tables."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ketnet.cli.backends import Backend, MaxShots, Real, Shots, UseSampler, device_from_options
from ketnet.cli.output import ForceOption, OutOption, write_history, write_summary
from ketnet.errors import InputError, whole_number

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from ketnet.files.tables import Table

_MOST_CLASSES = 20  # whole numbers with more values than this are taken for a quantity
_NAMES_CLASSES = re.compile(r"(^|[ _.])(class|label|category)([ _.]?id)?$", re.IGNORECASE)

Task = Literal["auto", "classification", "regression"]


def _table_option(name: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(
        name, help=text, metavar=metavar, rich_help_panel="Table", show_default=False
    )


def _model_option(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Model")


Header = Annotated[
    bool | None,
    _table_option("--header/--no-header", "Whether a row names the columns, if that is unclear."),
]
Decimal = Annotated[
    str | None, _table_option("--decimal", "The decimal mark, if it is unclear.", "MARK")
]
Sheet = Annotated[str | None, _table_option("--sheet", "The sheet of an .xlsx file.", "NAME")]


def fit(
    table: Annotated[Path, typer.Argument(help="CSV, TSV, space-separated text or .xlsx.")],
    out: OutOption,
    target: Annotated[
        str | None,
        _table_option(
            "--target", "The column to predict, by name or number; else the last.", "COLUMN"
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        _table_option("--ignore", "A column to leave out. May be repeated.", "COLUMN"),
    ] = None,
    header: Header = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    task: Annotated[
        Task,
        _model_option(f"`auto` takes text, or up to {_MOST_CLASSES} whole numbers, for classes."),
    ] = "auto",
    preset: Annotated[str | None, _model_option("`published` is the authors' set-up.")] = None,
    hidden_neurons: Annotated[int | None, _model_option("The number of neurons.")] = None,
    copies: Annotated[int | None, _model_option("The odd number of copies that vote.")] = None,
    epochs: Annotated[int | None, _model_option("Passes over the training rows.")] = None,
    test_share: Annotated[float, typer.Option(help="The share of rows to hold out.")] = 0.25,
    seed: Annotated[int, typer.Option(help="Draws the test rows and the start.")] = 0,
    backend: Backend = None,
    shots: Shots = None,
    sampler: UseSampler = False,
    real: Real = False,
    max_shots: MaxShots = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with a run on a device that was stopped.")
    ] = False,
    force: ForceOption = False,
) -> None:
    """Learn a table with a quantum single layer perceptron, and report on held-out rows."""
    from ketnet.cli.run import CHECKPOINT, check_run_folder

    check_run_folder(out, force, resume)
    whole_number(seed, "--seed", least=0)
    if not 0 <= test_share < 1:
        raise InputError(f"--test-share: expected at least 0 and less than 1, got {test_share}")
    from ketnet.files.tables import read_table

    contents = read_table(table, header=header, decimal=decimal, sheet=sheet)
    rows, targets, task = _examples(contents, target, ignore or [], task)
    held = _held_out(targets.to_numpy(), task, test_share, seed)
    splits = {"train": (rows[~held], targets[~held])}
    if held.any():
        splits["test"] = (rows[held], targets[held])

    import ketnet
    from ketnet.report.tables import Part, table_page, table_scores

    journal = out / "journal"
    device = device_from_options(
        backend, shots, sampler, real, max_shots, journal=journal, seed=seed
    )
    chosen = {"hidden_neurons": hidden_neurons, "copies": copies, "epochs": epochs}
    options = {name: value for name, value in chosen.items() if value is not None}
    model = _estimator(task, preset, device=device, random_state=seed, verbose=True, **options)
    header_note = "" if contents.named else " (the table has no header)"
    print(
        f"{task.capitalize()} of {targets.name!r} from {_counted(rows.shape[1], 'column')}"
        f"{header_note}: {sum(~held)} rows to train on, {sum(held)} held out"
    )
    if skipped := [name for name in contents.identifiers if name != targets.name]:
        print(f"Left out, since they only tell rows apart: {skipped}")
    if task == "classification" and (lone := targets.drop_duplicates(keep=False).tolist()):
        print(f"Labels that occur only once, and may be slips: {lone[:5]}")
    checkpoint = out / CHECKPOINT
    if force:
        checkpoint.unlink(missing_ok=True)
    model.fit(*splits["train"], test=splits.get("test"), checkpoint=checkpoint if device else None)
    ketnet.save(model.set_params(verbose=False), out / "model.npz")
    for name in ("summary.json", "report.html"):  # an older run's must not stay beside it
        (out / name).unlink(missing_ok=True)
    write_history(out, model.history_)

    parts = {name: Part(*split, model.predict(split[0])) for name, split in splits.items()}
    scores = table_scores(model, parts)
    settings = {
        "table": str(table),
        "target": targets.name,
        "task": task,
        "device": device.label if device else "exact simulation",
        "preset": preset,
        **model.network_.to_record()[0],
        "epochs": len(model.history_["loss"]) - 1,
        "test_share": test_share,
        "seed": seed,
    }
    sizes = {f"{name}_rows": len(part.rows) for name, part in parts.items()}
    names = {"features": list(rows), "classes": getattr(model, "classes_", None)}
    write_summary(out, {**scores, **sizes, **names, "settings": settings})
    table_page(table.name, model, parts, scores, settings).write(out / "report.html")
    checkpoint.unlink(missing_ok=True)
    for name, score in scores.items():
        if not name.startswith("linear"):
            words = name.replace("_", " ").replace("r2", "R^2")
            print(f"{words} {score:.4f} (a linear model: {scores[f'linear_{name}']:.4f})")
    print(f"On {settings['device']}. Report: {out / 'report.html'}")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _estimator(task: str, preset: str | None, **options: Any) -> Any:
    from ketnet.estimators import QSLPClassifier, QSLPRegressor

    if task == "classification":
        return QSLPClassifier.preset(preset, **options) if preset else QSLPClassifier(**options)
    if preset:
        raise InputError("--preset: the presets are classifiers, but the target is a quantity")
    return QSLPRegressor(**options)


def _examples(
    table: Table, target: str | None, ignore: list[str], task: Task
) -> tuple[pd.DataFrame, pd.Series, Task]:
    """The features, the targets, and the task that they pose."""
    rows, targets = table.split(target, ignore, verbatim=task == "classification")
    if task == "auto":
        most = len(targets) if _NAMES_CLASSES.search(targets.name) else _MOST_CLASSES
        most = max(2, min(most, len(targets) // 2)) if targets.dtype.kind == "i" else 2
        classes = targets.dtype.kind == "O" or targets.nunique() <= most
        task = "classification" if classes else "regression"
        if classes and targets.dtype.kind == "f":
            targets = targets.astype(str)
    if task == "regression":
        targets = table.numbers([targets.name])[targets.name]
    return rows, targets, task


def _held_out(targets: np.ndarray, task: str, share: float, seed: int) -> np.ndarray:
    """Which rows to test on: the same share of each class, and never all of one."""
    import numpy as np
    import pandas as pd

    order = np.random.default_rng(seed).permutation(len(targets))
    shuffled = pd.Series(targets[order] if task == "classification" else np.zeros(len(order)))
    groups = shuffled.groupby(shuffled)
    sizes, held = groups.transform("size"), np.zeros(len(order), bool)
    held[order] = groups.cumcount() < np.minimum((share * sizes).round(), sizes - 1)
    if share and held.sum() < 2 and (task == "regression" or groups.ngroups > 1):
        raise InputError(
            f"--test-share: {share} of {len(targets)} rows, with {len(set(targets))} different "
            "targets, leaves fewer than 2 to test on; check --target, or pass --test-share 0"
        )
    return held


def predict_table(model: Any, path: Path, **reading: Any) -> dict[str, Any]:
    """The columns of predictions for a table. `reading` holds the options of `read_table`."""
    from ketnet.files.tables import read_table

    table = read_table(path, **reading)
    rows = table.numbers(_feature_columns(model, table))
    names = getattr(model, "feature_names_in_", None)
    rows = rows.to_numpy() if names is None else rows.set_axis(names, axis=1)
    if not hasattr(model, "classes_"):
        return {"prediction": model.predict(rows)}
    shares = model.predict_proba(rows)
    columns = {f"probability {label}": shares[:, i] for i, label in enumerate(model.classes_)}
    return {"prediction": model.classes_[shares.argmax(axis=1)], **columns}


def _feature_columns(model: Any, table: Table) -> list[str]:
    """The table's columns in the model's order: by name if both have names, else by position."""
    count = model.n_features_in_
    names = getattr(model, "feature_names_in_", [f"column {i + 1}" for i in range(count)])
    numbers = [int(name[7:]) for name in names if re.fullmatch(r"column [1-9]\d{0,8}", name)]
    if table.named and len(numbers) < count:
        return list(names)
    if len(table.names) == count:
        return table.names
    if len(numbers) == count and 0 <= len(table.names) - max(numbers) <= 1:
        return [table.names[number - 1] for number in numbers]  # laid out as in training
    hint = "" if len(numbers) == count else f", or a header that names {', '.join(names[:20])}"
    raise InputError(
        f"{table.source}: expected the model's {_counted(count, 'feature column')}{hint}; "
        f"got {_counted(len(table.names), 'column')}"
    )
