"""Saving and loading networks and estimators."""

from typing import Any

import numpy as np

import ketnet
from ketnet.errors import InputError
from ketnet.storage.archive import read_archive, write_archive
from ketnet.storage.arrays import parsing
from ketnet.storage.atomic import FilePath

FORMAT = "ketnet-model"
VERSION = 1

# A file names a kind, never a module, so loading one imports nothing but these.
_BUILT_IN = {
    "can": "CanDQNN",
    "unitary": "UnitaryDQNN",
    "qaoa": "QAOA",
    "qslp": "QSLP",
    "qslp-classifier": "QSLPClassifier",
    "qslp-regressor": "QSLPRegressor",
}


def save(model: Any, path: FilePath) -> None:
    """Write a network or a fitted estimator to `path`, atomically and without pickle."""
    if not hasattr(model, "to_record"):
        hint = "; save its `.network`" if hasattr(model, "network") else ""
        raise InputError(
            f"model: expected a network or an estimator, got {type(model).__name__}{hint}"
        )
    name = type(model).__name__
    if not hasattr(model, "kind") or model_class(model.kind, path).__name__ != name:
        raise InputError(f'model: {name} needs a kind of its own to be saved, like kind = "mine"')
    settings, arrays = model.to_record()
    _require_finite(arrays, "model")
    header = {"format": FORMAT, "version": VERSION, "ketnet": ketnet.__version__}
    write_archive(path, {**header, "kind": model.kind, "settings": settings}, arrays)


def load(path: FilePath) -> Any:
    """Read what `save` wrote.

    A network of your own kind loads once its class has been imported.

    Raises:
        InputError: If the file is truncated, damaged, a pickle, or of a newer format.
    """
    header, arrays = read_archive(path, FORMAT, VERSION)
    _require_finite(arrays, str(path))
    found = model_class(str(header.get("kind")), path)
    with parsing(path, "a whole model"):
        try:
            return found.from_record(header["settings"], arrays)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def model_class(kind: str, path: FilePath) -> Any:
    """The class of the kind of model that the file `path` names."""
    if kind in _BUILT_IN:
        return getattr(ketnet, _BUILT_IN[kind])
    if kind not in ketnet.Network.kinds:
        raise InputError(
            f"{path}: expected a model of the kind {', '.join(_BUILT_IN)}, got {kind!r}; "
            "for a network of your own, import its class first"
        )
    return ketnet.Network.kinds[kind]


def _require_finite(arrays: dict[str, Any], source: str) -> None:
    for name, array in arrays.items():
        if np.asarray(array).dtype.kind in "fc" and not np.isfinite(array).all():
            raise InputError(f"{source}: {name} holds NaN or infinity; expected finite numbers")
