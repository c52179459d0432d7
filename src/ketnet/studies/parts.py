"""One section of one run's settings, checked against its kind and ready to be built."""

from __future__ import annotations

import functools
import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ketnet.errors import InputError
from ketnet.studies.fingerprint import fingerprint

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@dataclass(frozen=True, eq=False)
class Part:
    """How to make a run's data, network, training, strategy or device.

    Attributes:
        kind: The name of `make`.
        make: What builds it, from `options` and, if `seeded`, a seed.
        columns: Its settings in words, for `results.csv`.
        digest: The hash of all that decides the result.
    """

    kind: str
    make: Callable[..., Any]
    options: dict[str, Any]
    seeded: bool
    columns: dict[str, Any]
    digest: str

    def build(self, seed: int) -> Any:
        """The object itself."""
        return self.make(**self.options, **({"seed": seed} if self.seeded else {}))


def new_part(section: str, kind: Any, make: Callable[..., Any], given: Mapping[str, Any]) -> Part:
    """Complete the options with their defaults, so that spelling one out changes no run's id."""
    options = {}
    for name, default in options_of(make).items():
        if name not in given and default is inspect.Parameter.empty:
            raise InputError(f"{section}.{name}: this key is required for {in_words(kind)}")
        options[name] = given.get(name, default)
    counted = {name: value for name, value in options.items() if value is not None}
    digest = fingerprint([kind, counted], section)
    shown = counted if section == "training" else {"kind": kind, **counted}
    columns = {f"{section}.{name}": in_words(value) for name, value in shown.items()}
    if not all(isinstance(value, str | int | float | list | tuple) for value in shown.values()):
        columns[f"{section}.hash"] = digest
    return Part(in_words(kind), make, options, "seed" in _parameters(make), columns, digest)


def options_of(make: Callable[..., Any]) -> dict[str, Any]:
    """The options that a study may set, with their defaults. Seeds are the study's to choose."""
    return {name: default for name, default in _parameters(make).items() if name != "seed"}


def _parameters(make: Callable[..., Any]) -> dict[str, Any]:
    parameters = inspect.signature(make).parameters.values()
    return {item.name: item.default for item in parameters if item.kind not in _VARIADIC}


def in_words(value: Any) -> Any:
    """A setting as a table cell or a label: itself if it is a number or text."""
    if value is None or isinstance(value, str | int | float):
        return value
    if getattr(value, "shape", None) == ():
        return value.item()
    if isinstance(value, Mapping):
        words = (
            item if key == "kind" else f"{key} {in_words(item)}" for key, item in value.items()
        )
        return ", ".join(str(in_words(word)) for word in words)
    if isinstance(value, list | tuple | range):
        return json.dumps([in_words(item) for item in value], ensure_ascii=False)
    if isinstance(value, functools.partial):
        return in_words(value.func)
    return getattr(value, "__name__", type(value).__name__)
