"""The form of a study, and how it is read from TOML."""

from __future__ import annotations

import difflib
import tomllib
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, ValidationError

from ketnet.errors import InputError

SECTIONS = ("data", "network", "training", "strategy", "device")

#: What a run measures, and its name in words. The first group is also known for every epoch.
CURVES = {
    "loss": "loss",
    "train_fidelity": "training fidelity",
    "test_fidelity": "test fidelity",
    "identity_fidelity": "identity fidelity",
    "graph_cost": "graph cost",
    "train_accuracy": "training accuracy",
    "test_accuracy": "test accuracy",
}
METRICS = CURVES | {
    "overall_fidelity": "fidelity on all pairs",
    "fidelity_limit": "estimated limit",
    "device_accuracy": "test accuracy on the device",
    "calibrated_accuracy": "the same, refitted on the device",
    "epochs": "epochs",
    "parameters": "parameters",
}

_LARGEST_FILE = 2**22


def flatten(table: Any, prefix: str = "") -> Any:
    """Nested tables as one table with dotted keys. Anything else is returned as it is."""
    if not isinstance(table, Mapping):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        name = f"{prefix}{key}"
        flat.update(flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value})
    return flat


def unknown(place: str, what: str, got: Any, choices: Iterable[Any]) -> InputError:
    """The error for a misspelt key or value: its place, the nearest choice and all of them."""
    names = [str(choice) for choice in choices]
    near = difflib.get_close_matches(str(got).lower(), names, n=1)
    hint = f" (did you mean {near[0]!r}?)" if near else ""
    valid = f"expected one of: {', '.join(names)}" if names else "there are none here"
    return InputError(f"{place}: unknown {what} {got!r}{hint}; {valid}")


Selection = Annotated[dict[str, Any], BeforeValidator(flatten)]
Names = Annotated[list[str], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Plot(_Table):
    """One figure. Axes that it neither shows nor fixes with `where` are averaged over."""

    kind: Literal["curve", "points", "table", "data", "outputs"] = "points"
    name: str | None = Field(default=None, pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,79}$")
    title: str = ""
    caption: str = ""
    y: Names = Field(default=["test_fidelity"], min_length=1, max_length=4)
    x: str | None = None
    x_label: str | None = None
    colour: str | None = None
    panels: Names = Field(default=[], max_length=2)
    where: Selection = {}
    reference: Selection | None = None


class Claim(_Table):
    """A statement about `mean(of) - mean(against)`, which the data confirm, refute or leave open.

    `of` and `against` pick runs by their axes, and may name a `metric` or an `epoch` of their own.
    """

    text: str
    metric: str = "test_fidelity"
    where: Selection = {}
    of: Selection = {}
    against: Annotated[float | dict[str, Any], BeforeValidator(flatten)]
    baseline: Selection | None = None
    each: Names = []
    statistic: Literal["mean", "spread"] = "mean"
    expect: Literal["greater", "less", "close"] = "greater"
    margin: float = Field(0.0, ge=0)


class Study(_Table):
    """Settings, the axes along which they vary, and what to draw and test.

    The fields are those of a study file. Here a section, or its `kind`, may also be an object of
    your own, and `training["loss"]` a function.
    """

    name: str = "study"
    title: str = ""
    description: str = ""
    footnote: str = ""
    repeats: int = Field(1, ge=1)
    seed: int = Field(0, ge=0)
    runs_per_batch: int | None = Field(None, ge=1)
    data: Any = None
    network: Any = None
    training: dict[str, Any] = {}
    strategy: Any = None
    device: Any = None
    axes: dict[str, Any] = {}
    plots: list[Plot] = []
    claims: list[Claim] = []

    _file: Path | None = PrivateAttr(None)

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise _explained(error) from None

    @property
    def file(self) -> Path | None:
        """The file that the study came from. Data files are found relative to it."""
        return self._file


def read_study(study: Study | Mapping[str, Any] | str | PathLike[str]) -> Study:
    """A `Study` from a TOML file or from a dict of the same form."""
    if isinstance(study, Study):
        return study
    if isinstance(study, Mapping):
        return Study(**study)
    if not isinstance(study, str | PathLike):
        raise InputError(f"study: expected a TOML file, a dict or a Study, got {study!r}")
    path = Path(study)
    if (size := path.stat().st_size) > _LARGEST_FILE:
        raise InputError(f"{path}: expected at most {_LARGEST_FILE:,} bytes, got {size:,}")
    try:
        result = Study(**{"name": path.stem, **tomllib.loads(path.read_text("utf-8-sig"))})
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: expected UTF-8 text, as TOML is ({error})") from None
    except tomllib.TOMLDecodeError as error:
        hint = ""
        if "hex value" in str(error) or "\\" in str(error):
            hint = "; write a Windows path in 'single quotes' or with forward slashes"
        raise InputError(f"{path}: not valid TOML: {error}{hint}") from None
    except RecursionError:
        raise InputError(f"{path}: its tables or lists are nested too deeply") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    result._file = path
    return result


def _explained(error: ValidationError) -> InputError:
    # A misspelt key is also reported as a missing one; the misspelling is the cause.
    first = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
    location = first["loc"][:3]
    steps = (f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in location)
    place = "".join(steps)[1:]
    if first["type"] == "extra_forbidden":
        tables: dict[Any, type[BaseModel]] = {"plots": Plot, "claims": Claim}
        return unknown(place, "key", location[-1], tables.get(location[0], Study).model_fields)
    if first["type"] == "list_type" and place in ("plots", "claims"):
        return InputError(f"{place}: expected each under a line [[{place}]], with two brackets")
    if first["type"] == "missing":
        return InputError(f"{place}: this key is required")
    return InputError(f"{place}: {first['msg'].replace('Input ', '')}, got {first['input']!r}")
