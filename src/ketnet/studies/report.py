"""The page of a sweep, and its figures as files."""

from __future__ import annotations

import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from ketnet.errors import InputError
from ketnet.report.page import Badge, Page
from ketnet.report.style import GREY, STYLE, plain
from ketnet.storage.atomic import atomic_write
from ketnet.studies.claims import FAILS, HOLDS, IN_PART, UNDECIDED, Judgement, judge
from ketnet.studies.figures import Panel, describe, panels, short
from ketnet.studies.results import Estimate, Results
from ketnet.studies.spec import METRICS, SECTIONS, Claim, Plot

_SIZE = (5.2, 3.6)
_MOST_PANELS = 60
_MOST_FAILURES = 20

_TALLY = {
    HOLDS: "Claims that hold",
    IN_PART: "Hold in part",
    UNDECIDED: "Undecided",
    FAILS: "Do not hold",
}
_METHOD = (
    "Points and curves are means over the repeats. Bars, bands and \N{PLUS-MINUS SIGN} show 95% "
    "confidence intervals, so one repeat gives none. The folder figures/ has PDF and PNG files."
)
_VERDICTS = (
    " A claim holds if the interval of its effect lies wholly in the claimed range, and does not "
    "hold if it lies wholly outside; otherwise it is undecided. Of several cases, one that fails "
    "refutes the claim."
)


def write_report(studies: Sequence[Results], out: Path) -> None:
    """Write `report.html` and `figures/`."""
    several, first = len(studies) > 1, studies[0].study
    page = Page("Results of the studies" if several else first.title or first.name)
    rows = {row["id"]: row for results in studies for row in results.rows()}
    failed = [row for row in rows.values() if row["status"] != "ok"]
    judgements = [[judge(each, claim) for claim in each.study.claims] for each in studies]
    counts = Counter(judgement.verdict for some in judgements for judgement in some)
    tally = {words: counts[name] for name, words in _TALLY.items() if counts}
    page.highlights({"Runs": len(rows), "Failed runs": len(failed), **tally})
    page.text(_METHOD + (_VERDICTS if counts else ""))
    if failed:
        errors = Counter(row["error"] for row in failed).most_common(_MOST_FAILURES)
        title = "Failed runs (a repeat with one is left out of each mean that needs it)"
        page.table(["error", "runs"], errors, title)

    for results, judged in zip(studies, judgements, strict=True):
        study = results.study
        if several:
            page.heading(study.title or study.name)
        for paragraph in filter(None, [*study.description.strip().split("\n\n"), study.footnote]):
            page.text(paragraph)
        if judged:
            lines = [line for judgement in judged for line in _claim_rows(judgement)]
            page.table(["claim", "effect", "verdict"], lines, "Claims")
        for number, plot in enumerate(study.plots or _default_plots(results), 1):
            _add_plot(
                page, results, plot, out / "figures" / (plot.name or f"{study.name}-{number}")
            )
        page.settings(_settings(results))
    page.write(out / "report.html")


def _add_plot(page: Page, results: Results, plot: Plot, stem: Path) -> None:
    title = plot.title or ", ".join(METRICS[metric] for metric in plot.y).capitalize()
    if plot.kind == "table":
        _add_table(page, results, plot, title)
        return
    try:
        if (count := len(results.grid.choices(plot.panels, plot.where))) > _MOST_PANELS:
            raise InputError(f"it has {count} panels, and the limit is {_MOST_PANELS}")
        found = panels(results, plot)
        _save(found, plot.title, f"{plot.caption} {results.study.footnote}".strip(), stem)
    except InputError as error:
        page.text(f"{title} cannot be drawn: {error}.")
        return
    # A card for each panel, so that they stack in a narrow window.
    if len(found) > 1:
        page.text(f"{title}. {plot.caption}")
    for panel in found:
        name = f"{plot.name or title}: {panel.title}" if len(found) > 1 else title
        with page.figure(name, plot.caption if len(found) == 1 else "", size=_SIZE) as ax:
            panel.draw(ax)


def _save(found: list[Panel], title: str, caption: str, stem: Path) -> None:
    columns = 3 if len(found) == 3 else min(len(found), 2)
    rows = math.ceil(len(found) / columns)
    above, below = (
        textwrap.wrap(plain(text), letters * columns)
        for text, letters in ((title, 58), (caption, 86))
    )
    height = _SIZE[1] * rows + 0.25 * len(above) + 0.15 * len(below)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(_SIZE[0] * columns, height), layout="constrained")
        if above:
            figure.suptitle("\n".join(above), x=0.01, ha="left", size=11.5)
        if below:
            figure.supxlabel("\n".join(below), x=0.01, ha="left", size=8, color=GREY)
        places = figure.subfigures(rows, columns, squeeze=False).flat
        for place, panel in zip(places, found, strict=False):
            panel.draw(place.add_subplot())
            if panel.title:
                place.suptitle(plain(panel.title), weight="bold", size=10.5)
        for form in ("png", "pdf"):
            with atomic_write(f"{stem}.{form}") as file:
                figure.savefig(file, format=form, dpi=150)
            figure.set_layout_engine("none")  # laying it out once is half of the work


def _add_table(page: Page, results: Results, plot: Plot, title: str) -> None:
    axes = [axis for axis in (*plot.panels, plot.colour, plot.x) if axis]
    rows = []
    for labels in results.grid.choices(axes, plot.where):
        means = [results.mean(plot.where | labels, metric) for metric in plot.y]
        rows.append([*map(str, labels.values()), *(interval(mean, "") for mean in means)])
    page.table([*map(short, axes), *(METRICS[metric] for metric in plot.y)], rows, title)
    if plot.caption:
        page.text(plot.caption)


def interval(value: Estimate, sign: str = "+") -> str:
    """An estimate with half the width of its interval, which never breaks over two lines."""
    if not value.repeats:
        return "not measured"
    half = f" \N{PLUS-MINUS SIGN} {value.high - value.mean:.3f}" if value.repeats > 1 else ""
    return f"{value.mean:{sign}.3f}{half}".replace(" ", "\N{NO-BREAK SPACE}")


def _claim_rows(judgement: Judgement) -> list[list[object]]:
    claim, findings, verdict = judgement
    text = f"{claim.text} ({_claimed_range(claim)})"
    if not claim.each:
        return [[text, interval(findings[0].effect), _badge(verdict)]]
    cases: list[list[object]] = [
        [f"\N{EM SPACE}\N{BULLET} {describe(labels)}", interval(effect), word]
        for labels, effect, word in findings
    ]
    return [[text, judgement.tally, _badge(verdict)], *cases]


def _badge(verdict: str) -> Badge:
    return Badge(verdict, "good" if verdict == HOLDS else "bad" if verdict == FAILS else "neutral")


def _claimed_range(claim: Claim) -> str:
    if claim.expect == "close":
        return f"effect within \N{PLUS-MINUS SIGN}{claim.margin:g}"
    if claim.expect == "greater":
        return f"effect above {claim.margin:g}"
    return f"effect below {0 - claim.margin:g}"


def _default_plots(results: Results) -> list[Plot]:
    """The learning curves and the final score along each axis, averaged over the other axes."""
    measured = {name for row in results.rows() for name in row}
    scores = ("test_fidelity", "test_accuracy", "train_fidelity")
    y = [next((name for name in scores if name in measured), "loss")]
    found = []
    for axis, labels in results.grid.axes.items():
        title = f"{METRICS[y[0]].capitalize()} by {short(axis)}"
        caption = "Averaged over the other axes." if len(results.grid.axes) > 1 else ""
        found.append(Plot(kind="points", x=axis, y=y, title=title, caption=caption))
        if len(labels) <= 7:
            found.append(Plot(kind="curve", colour=axis, y=y, title=f"{title}, in training"))
    return found or [Plot(kind="curve", y=y)]


def _settings(results: Results) -> dict[str, str]:
    """For each section, the values that its keys take."""
    values: dict[str, dict[str, dict[str, None]]] = {section: {} for section in SECTIONS}
    for cell in results.grid.cells:
        for name, value in cell.columns.items():
            section, dot, key = name.partition(".")
            if dot:
                values[section].setdefault(key, {})[str(value)] = None
    listed = {
        section: "; ".join(f"{key} = {', '.join(taken)[:300]}" for key, taken in keys.items())
        for section, keys in values.items()
    }
    return {"repeats": str(results.study.repeats), "seed": str(results.study.seed), **listed}
