"""What each `kind` in a study stands for. A file can choose among these and name nothing else."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import ketnet
from ketnet import datasets, devices
from ketnet.data.pairs import StatePairs
from ketnet.devices.base import Device
from ketnet.errors import InputError
from ketnet.graph import STRATEGIES, Strategy
from ketnet.networks.base import Network
from ketnet.studies import classifiers
from ketnet.studies.fingerprint import fingerprint
from ketnet.studies.optimizers import training
from ketnet.studies.parts import Part
from ketnet.studies.spec import unknown

DEFAULTS = {"training": "training", "strategy": "auto", "device": "exact"}

_LAYOUTS = ("rows", "columns")
_FILE_OPTIONS = ("inputs", "targets", "test_inputs", "test_targets", "graph", "path")


def maker(section: str, kind: Any, place: str) -> Callable[..., Any]:
    """What builds `kind`: a name in the catalogue, or the user's class, function or object."""
    if isinstance(kind, str):
        if kind not in catalogue(section):
            raise unknown(place, "kind", kind, catalogue(section))
        return catalogue(section)[kind]
    if section == "network" and isinstance(kind, Network):
        return kind.redrawn
    pairs = kind[0] if isinstance(kind, tuple) and len(kind) == 2 else kind
    expected = {"data": StatePairs, "strategy": Strategy, "device": Device}.get(section, ())
    if isinstance(pairs, expected):
        return functools.partial(_itself, kind)
    if callable(kind):
        return kind
    raise unknown(place, "kind", kind, catalogue(section))


def with_files_read(part: Part, folder: Path) -> Part:
    """Read a part's files once, here. It then carries their contents, and its hash is theirs."""
    if part.make not in (_files, classifiers.table):
        return part
    options = dict(part.options)
    for name, value in options.items():
        if name in _FILE_OPTIONS and value is not None:
            if not isinstance(value, str | Path):
                raise InputError(f"data.{name}: expected the name of a file, got {value!r}")
            options[name] = folder / value
        elif name in ("labelled", "vertices") and isinstance(value, str):
            options[name] = folder / value if (folder / value).is_file() else value
    make = part.make(**options)
    digest = fingerprint([make.args, make.keywords], "data")
    columns = {**part.columns, "data.hash": digest}
    return dataclasses.replace(
        part, make=make, options={}, seeded=True, columns=columns, digest=digest
    )


def catalogue(section: str) -> Mapping[str, Callable[..., Any]]:
    """The kinds of a section, by name."""
    if section == "data":
        built_in = {name: getattr(datasets, name) for name in datasets.__all__}
        return {**built_in, "files": _files, "blobs": classifiers.blobs, "table": classifiers.table}
    if section == "network":
        built_in = {kind.kind: kind for kind in (ketnet.CanDQNN, ketnet.UnitaryDQNN, ketnet.QAOA)}
        return {**Network.kinds, **built_in, "qslp": classifiers.qslp}
    if section == "device":
        return {"exact": _exact, "noisy": _noisy, "depolarising": _depolarising}
    return STRATEGIES if section == "strategy" else {"training": training}


def _itself(value: Any, /) -> Any:
    return value


def _files(
    inputs: Any,
    targets: Any,
    test_inputs: Any = None,
    test_targets: Any = None,
    test_share: float | None = None,
    labelled: Any = None,
    graph: Any = None,
    vertices: Any = None,
    layout: str | None = None,
    normalize: bool = False,
) -> Callable[..., Any]:
    from ketnet.files.pairs import read_pairs

    if layout not in (None, *_LAYOUTS):
        raise unknown("data.layout", "value", layout, _LAYOUTS)
    if not isinstance(normalize, bool):
        raise InputError(f"data.normalize: expected true or false, got {normalize!r}")
    train, test = read_pairs(
        inputs,
        targets,
        test_inputs=test_inputs,
        test_targets=test_targets,
        labelled=labelled,
        graph=graph,
        vertices=vertices,
        layout=layout,
        normalize=normalize,
    )
    if test_share is not None and test is not None:
        raise InputError("data.test_share: expected it only where the files give no test pairs")
    return functools.partial(_split, train, test, test_share)


def _split(train: StatePairs, test: StatePairs | None, share: float | None, seed: int) -> Any:
    try:
        return (train, test) if share is None else train.split(share, seed)
    except InputError as error:
        raise InputError(f"test_share: {str(error).removeprefix('share: ')}") from None


def _exact() -> Device:
    return devices.Exact()


def _noisy(
    backend: str, scale: float = 1, shots: int | None = None, can_gate: str = "short", *, seed: int
) -> Device:
    return devices.Noisy(backend, shots=shots, can_gate=can_gate, scale=scale, seed=seed)


def _depolarising(
    backend: str, scale: float = 1, shots: int | None = None, can_gate: str = "short", *, seed: int
) -> Device:
    noise = devices.depolarising(scale)
    return devices.Noisy(backend, noise, shots=shots, can_gate=can_gate, seed=seed)
