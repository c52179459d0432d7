"""The studies that repeat the papers' figures. Each is a TOML file in this folder."""

from collections.abc import Iterable
from pathlib import Path

from ketnet.studies.spec import Study, read_study, unknown

NAMES = (
    "noisy-generalisation",
    "noisy-training",
    "gate-noise",
    "graph-training",
    "graph-labels",
    "qaoa-depth",
    "generalisation-limit",
    "qslp",
)


def shipped(names: Iterable[str] = ()) -> list[Study]:
    """The studies with these names, or with figures of these numbers, such as `6.9`; or all."""
    studies = {name: read_study(Path(__file__).with_name(f"{name}.toml")) for name in NAMES}
    known = {name: name for name in studies}
    for name, study in studies.items():
        known |= dict.fromkeys(figures(study), name)
    spelt = {key.lower(): name for key, name in known.items()}
    for name in (names := list(names)):
        if name.lower() not in spelt:
            raise unknown("NAME", "study or figure", name, known)
    wanted = {spelt[name.lower()] for name in names} or set(NAMES)
    return [study for name, study in studies.items() if name in wanted]


def figures(study: Study) -> list[str]:
    """The numbers of the papers' figures and tables in a study."""
    return list(dict.fromkeys(plot.name.partition("_")[0] for plot in study.plots if plot.name))
