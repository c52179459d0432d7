"""Runs that fit a qSLP to a table. It trains exactly, and is then scored on the run's device."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

import ketnet
from ketnet.devices.base import Device
from ketnet.errors import InputError, positive_number, whole_number
from ketnet.quantum.random import generator
from ketnet.studies.spec import unknown

Result = tuple[Any, dict[str, Any]]

_TRAINING = ("epochs", "optimizer", "learning_rate", "batch_size")


class Rows(NamedTuple):
    """A table's features and labels, split in two."""

    train: tuple[np.ndarray, np.ndarray]
    test: tuple[np.ndarray, np.ndarray]


def blobs(test_share: float = 0.25, *, seed: int) -> Rows:
    """The 500 points of *A Variational Algorithm for Quantum Neural Networks*, split at random."""
    from ketnet.estimators import published_blobs

    return _split(*published_blobs(), test_share, seed)


def table(
    path: Any, target: Any = None, ignore: Any = (), test_share: float = 0.25
) -> Callable[..., Rows]:
    """Read the user's table, and return what splits it at random."""
    from ketnet.files.tables import read_table

    features, labels = read_table(path).split(
        target, [ignore] if isinstance(ignore, str) else ignore
    )
    return functools.partial(_split, features.to_numpy(), np.array(labels.tolist()), test_share)


def qslp(
    preset: str | None = None,
    hidden_neurons: int | None = None,
    copies: int | None = None,
    form: str = "shallow",
    *,
    seed: int,
) -> Any:
    """An unfitted `QSLPClassifier`."""
    from ketnet.estimators.readout import FORMS

    if form not in FORMS:
        raise unknown("form", "value", form, FORMS)
    sizes = {"hidden_neurons": hidden_neurons, "copies": copies}
    options = {name: whole_number(size, name) for name, size in sizes.items() if size is not None}
    if options.get("copies", 1) % 2 == 0:
        raise InputError(f"copies: expected an odd number, got {copies}")
    kind: Any = ketnet.QSLPClassifier
    make = kind if preset is None else functools.partial(kind.preset, preset)
    return make(**options, form=form, random_state=seed)


def prepare(
    model: Any, data: Any, training: Mapping[str, Any], device: Device
) -> Callable[[], Result]:
    """Check that a run's parts suit each other, and return the call that does it."""
    if not isinstance(data, Rows):
        raise InputError("data.kind: a qslp learns a table, so expected blobs or table")
    if training["loss"] is not None or training["restarts"] != 1:
        raise InputError(f"training: a qslp takes only {', '.join(_TRAINING)}")
    options = {name: training[name] for name in _TRAINING if training[name] is not None}
    if options.get("optimizer", "adam") not in ("adam", "nesterov"):
        raise unknown("training.optimizer", "value", options["optimizer"], ("adam", "nesterov"))
    return functools.partial(_fit, type(model)(**{**model.get_params(), **options}), data, device)


def _fit(model: Any, data: Rows, device: Device) -> Result:
    model.fit(*data.train, test=data.test)
    values = {name: float(curve[model.best_epoch_]) for name, curve in model.history_.items()}
    values |= {"epochs": len(model.history_["loss"]) - 1, "parameters": model.parameters.size}
    there = model.on(device, form=model.form)
    values["device_accuracy"] = there.score(*data.test)
    values["calibrated_accuracy"] = there.calibrate(*data.train).score(*data.test)
    return model, values


def _split(features: np.ndarray, labels: np.ndarray, share: float, seed: int) -> Rows:
    count = round(positive_number(share, "test_share") * len(labels))
    if not 0 < count < len(labels):
        raise InputError(f"test_share: {share!r} of {len(labels)} rows leaves one part empty")
    held = generator(seed).permutation(len(labels)) < count
    return Rows((features[~held], labels[~held]), (features[held], labels[held]))
