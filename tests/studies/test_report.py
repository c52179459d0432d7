"""Intervals, verdicts, the page, and the shipped studies."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import ketnet as kn
from ketnet.cli import main
from ketnet.estimators import published_blobs
from ketnet.studies import Store
from ketnet.studies.claims import judge, verdict
from ketnet.studies.figures import panels
from ketnet.studies.grid import Grid
from ketnet.studies.papers import figures, shipped
from ketnet.studies.results import Estimate, check_views, estimate
from ketnet.studies.runner import Plan
from ketnet.studies.spec import Claim, Plot

RATE = "training.learning_rate"


def test_the_interval_is_students():
    samples = np.random.default_rng(0).normal(size=9)
    found = estimate(np.append(samples, np.nan))
    assert found[1:3] == pytest.approx(stats.ttest_1samp(samples, 0).confidence_interval(0.95))
    assert found.repeats == 9
    assert np.isnan(estimate(samples[:1]).low)


@pytest.mark.parametrize(
    ("low", "high", "expect", "margin", "word"),
    [
        (0.1, 0.3, "greater", 0, "holds"),
        (-0.1, 0.3, "greater", 0, "undecided"),
        (-0.3, -0.1, "greater", 0, "does not hold"),
        (0.1, 0.3, "greater", 0.4, "does not hold"),
        (0, 0, "greater", 0, "does not hold"),
        (-0.3, -0.1, "less", 0, "holds"),
        (0.1, 0.3, "less", 0, "does not hold"),
        (-0.1, 0.1, "close", 0.2, "holds"),
        (-0.1, 0.3, "close", 0.2, "undecided"),
        (-0.4, -0.3, "close", 0.2, "does not hold"),
        (np.nan, np.nan, "greater", 0, "undecided"),
    ],
)
def test_verdicts(low, high, expect, margin, word):
    assert verdict(Estimate((low + high) / 2, low, high, 5), expect, margin) == word


def test_claims_are_paired_comparisons_of_the_stored_runs(study_file, tmp_path):
    (results,) = Plan([study_file(repeats=12)]).run(tmp_path / "out", report=False)
    frame, store = results.frame(), Store(tmp_path / "out")
    slow, fast = (frame[frame[RATE] == rate] for rate in (0.01, 0.1))

    def effect(**fields):
        judgement = judge(results, Claim(text="", **fields))
        return judgement.findings[0].effect[1:3], judgement.verdict

    paired = stats.ttest_rel(fast.test_fidelity, slow.test_fidelity).confidence_interval()
    assert effect(of={RATE: 0.1}, against={RATE: 0.01}) == (pytest.approx(paired), "holds")
    assert effect(of={RATE: 0.01}, against={RATE: 0.1})[1] == "does not hold"
    # Both cells start alike, so the difference of their gains is the same difference.
    gains = effect(where={RATE: 0.1}, against={"epoch": 0}, baseline={RATE: 0.01})
    assert gains[0] == pytest.approx(paired)
    between = (fast.test_fidelity.mean() + slow.test_fidelity.mean()) / 2
    assert effect(against=float(between), each=RATE)[1] != "holds"
    spreads = [abs(side.loss - side.loss.mean()) for side in (fast, slow)]
    spread = effect(metric="loss", of={RATE: 0.1}, against={RATE: 0.01}, statistic="spread")
    assert spread[0] == pytest.approx(stats.ttest_rel(*spreads).confidence_interval())

    epochs, pooled = results.curve(results.grid.cells, "loss")
    curves = np.array([store.history(run)["loss"] for run in frame.id]).reshape(2, 12, 11)
    expected = stats.ttest_1samp(curves.mean(axis=0), 0).confidence_interval()
    np.testing.assert_allclose([pooled.low, pooled.high], expected)
    assert list(epochs) == list(range(11))


def test_a_reference_is_the_final_mean_of_its_runs(study_file, tmp_path):
    (results,) = Plan([study_file()]).run(tmp_path / "out", report=False)
    (panel,) = panels(results, Plot(kind="curve", where={RATE: 0.01}, reference={RATE: 0.1}))
    panel.draw(ax := Figure().add_subplot())
    means = results.frame().groupby(RATE).test_fidelity.mean()
    assert [line.get_ydata()[-1] for line in ax.lines] == pytest.approx(list(means))


VIEWS = """
[axes.label]
"=1+1" = {}
"<script>$x^$" = { data.test = 2 }

[[plots]]
name = "rates"
x = "training.learning_rate"
colour = "label"

[[plots]]
name = "sphere"
kind = "outputs"

[[claims]]
text = "<script>Faster is better"
of = { training.learning_rate = 0.1 }
against = { training.learning_rate = 0.01 }
"""


def test_the_page_and_the_table_keep_text_as_text(study_file, tmp_path):
    out = tmp_path / "out"
    kn.sweep(study_file(append=VIEWS), out=out)
    page = (out / "report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;Faster is better" in page
    assert page.count("<img") == 2
    assert (out / "figures" / "rates.pdf").read_bytes().startswith(b"%PDF")
    assert (out / "figures" / "sphere.png").read_bytes().startswith(b"\x89PNG")
    assert set(pd.read_csv(out / "results.csv").label) == {"'=1+1", "<script>$x^$"}


def test_the_shipped_studies_are_valid_and_cover_the_papers():
    for study in shipped():
        check_views(Grid(study))
        assert study.repeats >= 10
        assert study.claims
        assert study.network.get("start") or study.network["kind"] == "qslp"
    wanted = {"5.2", "5.4", "C.1", "D.1", "E.1", "E.2", "slides-3", "slides-table-1"}
    wanted |= {"generalisation", *(f"6.{number}" for number in range(1, 11))}
    assert {figure for study in shipped() for figure in figures(study)} == wanted


def test_reproduce_takes_a_figure_and_names_the_choices(tmp_path, capsys):
    assert main(["reproduce", "6.11", "--out", str(tmp_path)]) == 2
    assert "graph-labels" in capsys.readouterr().err
    assert main(["reproduce", "c.1", "--dry-run", "--repeats", "2"]) == 0
    assert "runs: 14\n" in capsys.readouterr().out


def test_a_qslp_learns_a_table(tmp_path):
    points, labels = published_blobs()
    table = pd.DataFrame(points, columns=["x", "y"]).assign(side=np.where(labels > 0, "a", "b"))
    table.to_csv(tmp_path / "points.csv", index=False)
    study = {
        "data": {"kind": "table", "path": str(tmp_path / "points.csv")},
        "network": {"kind": "qslp", "preset": "published"},
    }
    (row,) = kn.sweep(study, out=tmp_path / "out").itertuples()
    assert row.device_accuracy == pytest.approx(row.test_accuracy)
    overall = 0.75 * row.train_accuracy + 0.25 * row.test_accuracy
    assert Store(tmp_path / "out").network(row.id).score(points, table.side) == pytest.approx(
        overall
    )
    assert overall > 0.9
