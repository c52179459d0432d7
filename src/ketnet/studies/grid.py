"""From a study's axes to its runs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ketnet.errors import InputError
from ketnet.limits import require_memory
from ketnet.studies import kinds
from ketnet.studies.axes import Setting, Settings, read_axes, settings_of
from ketnet.studies.fingerprint import digest, seed_from
from ketnet.studies.parts import Part, in_words, new_part, options_of
from ketnet.studies.spec import SECTIONS, Study, unknown

_BYTES_A_RUN = 6000


@dataclass(frozen=True, eq=False)
class Cell:
    """One choice on every axis. Its runs differ only in their random draws.

    Attributes:
        labels: The choice on each axis.
        places: Where each setting was written, for messages.
        columns: What its runs' rows of `results.csv` have in common.
    """

    labels: dict[str, Any]
    parts: dict[str, Part]
    places: dict[str, str]
    columns: dict[str, Any]
    digest: str


class Run(NamedTuple):
    """One repeat of a cell. Data draw from `seed`, network from `seed + 1`, the rest `seed + 2`."""

    id: str
    cell: Cell
    repeat: int
    seed: int


class Grid:
    """All runs of a study. Making it checks every key and reads the data files.

    Attributes:
        axes: The labels along each axis.
        cells: Every combination of them.
    """

    def __init__(self, study: Study) -> None:
        self.study = study
        self._parts: dict[tuple[Any, ...], Part] = {}
        self._makers: dict[tuple[str, int], tuple[Any, list[str]]] = {}
        self._offered: dict[str, dict[str, None]] = {name: {"kind": None} for name in SECTIONS}
        self._offered["training"] = {}

        base = {f"{name}.kind": Setting(kind, name) for name, kind in kinds.DEFAULTS.items()}
        for section in SECTIONS:
            if getattr(study, section) is not None:
                base |= settings_of(getattr(study, section), section, section)
        axes = read_axes(study.axes)
        self.axes = {name: list(choices) for name, choices in axes.items()}
        runs = study.repeats * math.prod(map(len, axes.values()))
        require_memory(runs * _BYTES_A_RUN, f"the table of {runs:,} runs")

        combinations = []
        for picks in itertools.product(*(choices.items() for choices in axes.values())):
            settings = dict(base)
            for _, changes in picks:
                settings |= changes
            labels = dict(zip(axes, (label for label, _ in picks), strict=True))
            combinations.append((labels, settings))
        self._refuse_unknown_keys([settings for _, settings in combinations])
        self.cells = [self._cell(*combination) for combination in combinations]
        self._seeds = [seed_from(study.seed, repeat) for repeat in range(study.repeats)]

    def runs(self, cell: Cell) -> list[Run]:
        """The repeats of a cell. All cells share a repeat's seed, so comparisons are paired."""
        seeds = enumerate(self._seeds)
        return [Run(digest(cell.digest, seed), cell, repeat, seed) for repeat, seed in seeds]

    def select(self, where: Mapping[str, Any]) -> list[Cell]:
        """The cells that have the given label, or one of a list of labels, on each given axis."""
        wanted = {axis: self.labels(axis, value, "where") for axis, value in where.items()}
        return [
            cell for cell in self.cells if all(cell.labels[axis] in wanted[axis] for axis in wanted)
        ]

    def choices(self, axes: Sequence[str], where: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Every combination of labels on some axes that `where` allows."""
        allowed = [
            self.labels(axis, where[axis], "where") if axis in where else self.axes[axis]
            for axis in axes
        ]
        return [dict(zip(axes, labels, strict=True)) for labels in itertools.product(*allowed)]

    def labels(self, axis: str, value: Any, place: str) -> list[Any]:
        """The labels that `value` names on an axis."""
        self.require_axis(axis, place)
        if in_words(value) in self.axes[axis]:
            return [in_words(value)]
        if not isinstance(value, list) or not value:
            raise unknown(f"{place}.{axis}", "value", value, self.axes[axis])
        return [label for item in value for label in self.labels(axis, item, place)]

    def require_axis(self, axis: str, place: str) -> None:
        """Refuse a name that is not one of the study's axes."""
        if axis not in self.axes:
            raise unknown(place, "axis", axis, self.axes)

    def _maker(self, section: str, settings: Settings) -> tuple[Any, list[str]]:
        if f"{section}.kind" not in settings:
            choices = ", ".join(kinds.catalogue(section))
            raise InputError(f"{section}.kind: this key is required; expected one of: {choices}")
        kind, place = settings[f"{section}.kind"]
        if (section, id(kind)) not in self._makers:
            make = kinds.maker(section, kind, place)
            self._makers[section, id(kind)] = make, list(options_of(make))
        return self._makers[section, id(kind)]

    def _refuse_unknown_keys(self, combinations: list[Settings]) -> None:
        """An option need not suit every kind on an axis, but it must suit one."""
        written: Settings = {}
        used = {f"{section}.kind" for section in SECTIONS}
        for settings in combinations:
            for section in SECTIONS:
                names = self._maker(section, settings)[1]
                self._offered[section] |= dict.fromkeys(names)
                used.update(key for name in names if (key := f"{section}.{name}") in settings)
            written = settings | written
        for key, (_, place) in written.items():
            section, _, name = key.partition(".")
            if key not in used:
                misspelt = unknown(place, "key", name, self._offered[section])
                raise _misplaced(place, section, name) or misspelt

    def _cell(self, labels: dict[str, Any], settings: Settings) -> Cell:
        parts = {section: self._part(section, settings) for section in SECTIONS}
        columns = {"study": self.study.name}
        columns |= {axis: label for axis, label in labels.items() if "." not in axis}
        for part in parts.values():
            columns |= part.columns
        places = {key: setting.place for key, setting in settings.items()}
        joint = digest(*(part.digest for part in parts.values()))
        return Cell(labels, parts, places, columns, joint)

    def _part(self, section: str, settings: Settings) -> Part:
        make, names = self._maker(section, settings)
        kind = settings[f"{section}.kind"].value
        given = {n: settings[key].value for n in names if (key := f"{section}.{n}") in settings}
        known = (section, id(kind), *((name, id(value)) for name, value in given.items()))
        if known not in self._parts:
            folder = self.study.file.parent if self.study.file else Path()
            self._parts[known] = kinds.with_files_read(new_part(section, kind, make, given), folder)
        return self._parts[known]


def _misplaced(place: str, section: str, name: str) -> InputError | None:
    """The error for a key that is spelt right, but belongs elsewhere or to another kind."""
    if name in SECTIONS:
        return InputError(f"{place}: {name} is a section of its own")
    if name in Study.model_fields:
        return InputError(f"{place}: {name} goes at the top of the file, above the first section")
    if takers := [
        kind for kind, make in kinds.catalogue(section).items() if name in options_of(make)
    ]:
        return InputError(
            f"{place}: unknown key for this kind; it needs one of: {', '.join(takers)}"
        )
    return None
