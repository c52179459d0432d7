import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons

import ketnet as kn
from ketnet.cli import main

POINTS, CLASSES = make_moons(160, noise=0.1, random_state=0)
NAMES = np.array(["<script>alert(1)</script>", "=1+1"])
FRAME = pd.DataFrame({"<b>$x_$": POINTS[:, 0], "Height": POINTS[:, 1], "kind": NAMES[CLASSES]})


def fit(table, out, *options):
    return main(["fit", str(table), "--out", str(out), "--epochs", "300", *options])


def predict(run, table, *options):
    out = table.with_name("predictions.csv")
    assert main(["predict", str(run / "model.npz"), str(table), "--out", str(out), *options]) == 0
    return pd.read_csv(out)


def summary(run):
    return json.loads((run / "summary.json").read_text())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    FRAME.to_csv(folder / "moons.csv", index=False)
    assert fit(folder / "moons.csv", folder / "run") == 0
    return folder / "run"


def test_the_results(run):
    scores = summary(run)
    assert (scores["train_rows"], scores["test_rows"]) == (120, 40)
    assert scores["test_accuracy"] > 0.95 > scores["linear_test_accuracy"] > 0.7
    history = pd.read_csv(run / "history.csv")
    assert history["test_accuracy"].iloc[-1] == pytest.approx(scores["test_accuracy"])
    page = (run / "report.html").read_text()
    for part in ("Learning curve", "Confusion matrix", "Decision regions", "logistic regression"):
        assert part in page
    assert "<script" not in page


def test_a_spreadsheet_gives_the_same_model(run, tmp_path):
    moved = FRAME[["kind", "<b>$x_$", "Height"]].assign(note="seen")
    text = "Moons;;;\n\n" + moved.to_csv(index=False, sep=";", decimal=",")
    (tmp_path / "saved.csv").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert fit(tmp_path / "saved.csv", tmp_path, "--target", "KIND", "--ignore", "note") == 0
    first, second = (kn.load(folder / "model.npz") for folder in (run, tmp_path))
    np.testing.assert_array_equal(first.parameters, second.parameters)


def test_predictions_match_columns_by_name_and_stay_text(run, tmp_path):
    shuffled = FRAME[["Height", "<b>$x_$"]].rename(columns=str.upper).assign(note="new")
    shuffled.to_excel(tmp_path / "new.xlsx", index=False)
    found, model = predict(run, tmp_path / "new.xlsx"), kn.load(run / "model.npz")
    expected = model.predict(FRAME.iloc[:, :2])
    assert found["prediction"].tolist() == [label.replace("=", "'=") for label in expected]
    np.testing.assert_allclose(found.iloc[:, 1:], model.predict_proba(FRAME.iloc[:, :2]), atol=1e-9)


def test_row_numbers_do_not_give_the_class_away(tmp_path, capsys):
    noise = pd.DataFrame({"Id": range(160), "a": POINTS[:, 0], "b": POINTS[:, 1]})
    noise.assign(kind=["elm"] * 80 + ["oak"] * 80).to_csv(tmp_path / "sorted.csv", index=False)
    assert fit(tmp_path / "sorted.csv", tmp_path) == 0
    assert summary(tmp_path)["features"] == ["a", "b"]
    assert summary(tmp_path)["test_accuracy"] < 0.75
    assert "['Id']" in capsys.readouterr().out


def test_many_numbered_classes_are_known_by_the_columns_name(tmp_path):
    FRAME.assign(kind=np.arange(160) % 24).rename(columns={"kind": "Label"}).to_csv(
        tmp_path / "many.csv", index=False
    )
    assert fit(tmp_path / "many.csv", tmp_path) == 0
    assert summary(tmp_path)["classes"] == list(range(24))
    assert "Commonest confusions" in (tmp_path / "report.html").read_text()


def test_regression_without_a_header(tmp_path):
    x = np.linspace(-1, 1, 160)
    np.savetxt(tmp_path / "sine.txt", np.c_[1000 * np.sin(3 * x), x])
    assert fit(tmp_path / "sine.txt", tmp_path, "--target", "1") == 0
    assert summary(tmp_path)["test_r2"] > 0.95
    assert "Residuals" in (tmp_path / "report.html").read_text()
    whole = predict(tmp_path, tmp_path / "sine.txt")["prediction"]
    assert abs(whole - 1000 * np.sin(3 * x)).mean() < 100
    np.savetxt(tmp_path / "new.txt", x)
    assert predict(tmp_path, tmp_path / "new.txt", "--force")["prediction"].equals(whole)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (FRAME, ["--target", "colour"], "named 'colour', but the names are"),
        (FRAME, ["--copies", "4"], "odd number"),
        (FRAME, ["--test-share", "1"], "--test-share"),
        (FRAME, ["--task", "regression"], "row 2, column 'kind'"),
        (FRAME, ["--preset", "best"], "'published'"),
        (FRAME.assign(kind="oak"), [], "at least two classes"),
        (FRAME.assign(kind=[f"tree {i}" for i in range(160)]), [], "check --target"),
        (
            FRAME.assign(Height=FRAME["Height"].where(FRAME.index != 3)),
            [],
            "row 5, column 'Height'",
        ),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(tmp_path, capsys, frame, options, message):
    frame.to_csv(tmp_path / "table.csv", index=False)
    assert fit(tmp_path / "table.csv", tmp_path / "run", *options) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "run").exists()


def test_another_run_is_not_overwritten(run, capsys):
    assert fit(run.parent / "moons.csv", run) == 2
    assert "--force" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [("Height,depth\n1,2\n", "named '<b>$x_$'"), ("5,2,3\n", "the model's 2 feature columns")],
)
def test_predictions_need_the_models_columns(run, tmp_path, capsys, text, message):
    (tmp_path / "new.csv").write_text(text)
    assert main(["predict", str(run / "model.npz"), str(tmp_path / "new.csv")]) == 2
    assert message in capsys.readouterr().err
