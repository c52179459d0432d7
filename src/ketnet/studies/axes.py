"""The axes of a study: what each choice on each of them sets."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ketnet.errors import InputError
from ketnet.studies.parts import in_words
from ketnet.studies.spec import METRICS, SECTIONS, flatten, unknown

_COLUMNS = (
    "id",
    "study",
    "repeat",
    "seed",
    "status",
    "error",
    "stopped",
    "chosen",
    "epoch",
    "metric",
)


class Setting(NamedTuple):
    """A value, and where in the study it was written."""

    value: Any
    place: str


Settings = dict[str, Setting]
Axis = dict[Any, Settings]


def settings_of(value: Any, key: str, place: str) -> Settings:
    """The settings that `key = value` makes. A section's name alone stands for its kind."""
    section, _, name = key.partition(".")
    if section not in SECTIONS:
        hint = "`repeats` varies the seed" if key == "seed" else "write it as in training.epochs"
        raise InputError(f"{unknown(place, 'section', section, SECTIONS)}; {hint}")
    if name:
        return {key: Setting(value, place)}
    if not isinstance(value, Mapping):
        return {f"{section}.kind": Setting(value, place)}
    return {f"{section}.{n}": Setting(item, f"{place}.{n}") for n, item in value.items()}


def read_axes(tables: Mapping[str, Any]) -> dict[str, Axis]:
    """Each axis, from a list of values or from a table of named cases."""
    axes = dict(_axes(tables))
    owner: dict[str, str] = {}
    for name, axis in axes.items():
        for settings in axis.values():
            for key, setting in settings.items():
                if owner.setdefault(key, name) != name:
                    raise InputError(f"{setting.place}: the axis {owner[key]} sets {key} already")
    return axes


def _axes(tables: Mapping[str, Any]) -> Iterator[tuple[str, Axis]]:
    for name, entry in tables.items():
        if not isinstance(entry, Mapping) or not entry:
            yield name, _values(name, entry)
            continue
        # TOML puts `network.layers = [...]` and the cases of `network` into one table.
        if cases := {key: case for key, case in entry.items() if isinstance(case, Mapping)}:
            yield name, _cases(name, cases)
        for key, values in entry.items():
            if key not in cases:
                yield f"{name}.{key}", _values(f"{name}.{key}", values)


def _values(name: str, values: Any) -> Axis:
    values = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(values, list | tuple | range) or not values:
        raise InputError(
            f"axes.{name}: expected a list of values or a table of named cases, got {values!r}"
        )
    axis: Axis = {}
    for number, value in enumerate(values, 1):
        label, place = in_words(value), f"axes.{name}[{number}]"
        if label in axis and isinstance(value, str | int | float | list):
            raise InputError(f"{place}: {value!r} is listed twice")
        axis[f"{label} {number}" if label in axis else label] = settings_of(value, name, place)
    return axis


def _cases(name: str, cases: Mapping[Any, Mapping[str, Any]]) -> Axis:
    if "." in name or name in _COLUMNS or name in METRICS:
        raise InputError(f"axes.{name}: expected a name that has no dot and is no result's name")
    axis: Axis = {}
    for label, case in cases.items():
        axis[label] = {}
        for key, value in flatten(case).items():
            # On an axis that is named after a section, that section's keys need no prefix.
            short = name in SECTIONS and key.partition(".")[0] not in SECTIONS
            place = f"axes.{name}.{label}.{key}"
            axis[label] |= settings_of(value, f"{name}.{key}" if short else key, place)
    return axis
