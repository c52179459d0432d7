import pickle
from pathlib import Path

import jax
import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import ketnet as kn
from ketnet.estimators import published_blobs
from ketnet.estimators.objective import bucket

FIXTURES = Path(__file__).parent / "fixtures"

# Most tests share this shape, and so one compilation.
X, Y = datasets.make_moons(120, noise=0.1, random_state=0)
FRAME = pd.DataFrame(X, columns=["width", "height"])


def classifier(**options):
    return kn.QSLPClassifier(**{"random_state": 0, "epochs": 300, **options})


def regressor(**options):
    return kn.QSLPRegressor(**{"random_state": 0, "epochs": 300, **options})


@pytest.fixture(scope="module")
def fitted():
    return classifier().fit(FRAME, Y)


@pytest.mark.parametrize("model", [kn.QSLPClassifier, kn.QSLPRegressor])
def test_scikit_learn_checks(model):
    check_estimator(model(hidden_neurons=8, copies=7, rank=1, epochs=100), on_skip=None)


def test_the_published_set_up_reaches_the_slides_accuracy():
    points, labels = published_blobs()
    scores = []
    for seed in range(10):
        train, test, train_labels, test_labels = train_test_split(points, labels, random_state=seed)
        model = kn.QSLPClassifier.preset(random_state=seed).fit(train, train_labels)
        scores.append(model.score(test, test_labels))
    assert np.median(scores) >= 0.94
    assert model.score(train, train_labels) == pytest.approx(model.history_["train_accuracy"].max())
    padded = np.array([-0.4, 0.2, 0.3, 0])
    np.testing.assert_allclose(model.encoding_([padded[:2]]), [padded / np.linalg.norm(padded)])
    assert (len(model.parameters), model.network_.scale) == (14, pytest.approx(1))


def test_the_activation_is_what_learns_a_checkerboard():
    points = np.random.default_rng(0).uniform(0, 3, (1500, 2))
    labels = np.floor(points).sum(axis=1) % 2

    def score(**options):
        model = kn.QSLPClassifier(random_state=0, **options).fit(points[:800], labels[:800])
        return model.score(points[800:], labels[800:])

    assert score() > 0.93
    assert score(copies=1) < 0.7


@pytest.mark.parametrize("names", [(-1, 1), (8, 3), ("yes", "no"), (True, False), (0.0, 2.0)])
def test_renaming_the_labels_changes_nothing_else(fitted, names):
    names = np.array(names)
    model = classifier().fit(FRAME, names[Y])
    assert model.predict(FRAME).dtype == names.dtype
    np.testing.assert_array_equal(model.predict(FRAME), names[fitted.predict(FRAME)])
    np.testing.assert_allclose(
        model.predict_proba(FRAME)[:, names.argsort().argsort()],
        fitted.predict_proba(FRAME),
        atol=1e-6,
    )


def test_four_classes_sorted_or_not():
    labels = np.array(list("dbca"))[2 * (X[:, 0] > 0.5) + (X[:, 1] > 0.25)]
    order = labels.argsort()
    model, other = classifier().fit(X, labels), classifier().fit(X[order], labels[order])
    assert model.score(X, labels) > 0.97
    assert model.decision_function(X).shape == (120, 4)
    np.testing.assert_array_equal(model.parameters, other.parameters)


@pytest.mark.parametrize("standardize", [True, False])
def test_awkward_rows_stay_finite_and_keep_their_signs(standardize):
    rows = np.array([[1, 0, 0, 0], [0, 0, 0, 0], [-1, 0, 0, 0], [0, -2, 1e-200, 0], [0, 2, 0, 0]])
    model = classifier(standardize=standardize).fit(rows, [0, 0, 1, 0, 1])
    assert model.predict(rows).tolist() == [0, 0, 1, 0, 1]
    kets = model.encoding_(rows)
    assert kets[0, 0] > 0 > kets[2, 0]
    np.testing.assert_allclose(np.linalg.norm(kets, axis=1), 1)
    assert np.isfinite(model.predict_proba([[1e308, -1e308, 1e308, 5], [1e-320] * 4])).all()


@pytest.mark.parametrize(("unit", "origin"), [(1e-200, 0), (1e200, 0), (1, 1e6)])
def test_units_and_constant_columns_do_not_matter(unit, origin):
    rows = np.c_[X * unit + origin, np.full(120, 0.1)]
    model = classifier().fit(rows, Y)
    assert model.score(rows, Y) > 0.97
    np.testing.assert_array_equal(model.predict(rows * [1, 1, 70]), model.predict(rows))
    targets = X[:, 0] ** 2 * unit + origin
    errors = (regressor().fit(rows, targets).predict(rows) - targets) / unit
    assert abs(errors).mean() < 0.1


@pytest.mark.parametrize("rows", [[[1, 1], [3, 3]], [[1, -2], [-1, 2]]])
def test_the_encoding_keeps_length_and_overall_sign(rows):
    assert classifier().fit(rows, ["a", "b"]).predict(rows).tolist() == ["a", "b"]


def test_columns_are_matched_by_name(fitted):
    swapped = FRAME[["height", "width"]]
    np.testing.assert_array_equal(fitted.predict_proba(swapped), fitted.predict_proba(FRAME))
    with pytest.raises(kn.InputError, match="height"):
        fitted.predict(FRAME.rename(columns={"height": "depth"}))


def test_weights_decide_between_conflicting_labels():
    rows, labels = np.r_[X[:60], X[:60]], np.r_[np.zeros(60), np.ones(60)]
    model = classifier().fit(rows, labels, sample_weight=1 + 3 * labels)
    np.testing.assert_allclose(model.predict_proba(X[:60])[:, 1], 0.8, atol=0.02)


def test_the_history_holds_the_scores_and_test_rows_do_not_steer():
    targets = np.sin(2 * X[:, 0]) + X[:, 1]
    model = regressor().fit(X[:100], targets[:100], test=(X[100:], targets[100:]))
    assert len(model.history_["loss"]) == 301
    assert model.history_["train_r2"][-1] == pytest.approx(model.score(X[:100], targets[:100]))
    assert model.history_["test_r2"][-1] == pytest.approx(model.score(X[100:], targets[100:]))
    assert model.history_["test_r2"][-1] > 0.95
    alone = regressor().fit(X[:100], targets[:100])
    np.testing.assert_allclose(alone.predict(X), model.predict(X), atol=1e-6)


def test_many_rows_go_through_in_blocks():
    points, labels = datasets.make_moons(10_000, noise=0.1, random_state=0)
    test = points[5000:], labels[5000:]
    model = classifier(epochs=5, batch_size=100).fit(points[:5000], labels[:5000], test=test)
    assert model.history_["test_accuracy"][-1] == pytest.approx(model.score(*test))
    assert model.score(*test) > 0.97
    assert all(rows <= bucket(rows) <= max(1.25 * rows, rows + 32) for rows in range(1, 9000))


def test_cross_validation_and_search_compile_nothing_new(fitted, caplog):
    points, labels = datasets.make_moons(153, noise=0.1, random_state=1)  # folds of 122 and 123
    with jax.log_compiles():
        assert cross_val_score(classifier(), points, labels).mean() > 0.95
        grid = {"qslpclassifier__alpha": [1e4, 0.1], "qslpclassifier__learning_rate": [0.03]}
        pipeline = make_pipeline(FunctionTransformer(), classifier())
        search = GridSearchCV(pipeline, grid, refit=False).fit(points, labels)
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(1.0)
        assert "Compiling" in caplog.text
    assert search.best_params_["qslpclassifier__alpha"] == 0.1


def test_parallel_fits_give_the_same_scores():
    model, scoring = classifier(), "neg_log_loss"
    with joblib.parallel_config("threading"):
        scores = [cross_val_score(model, X, Y, cv=6, scoring=scoring, n_jobs=n) for n in (2, 1)]
    np.testing.assert_array_equal(*scores)


def with_cell(value):
    frame = FRAME.astype(object)
    frame.iloc[7, 1] = value
    return frame


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, {"X": with_cell(np.nan)}, "row 7, column 'height'.*an empty cell"),
        ({}, {"X": with_cell(pd.NA)}, "row 7, column 'height'.*an empty cell"),
        ({}, {"X": with_cell("tall")}, "row 7, column 'height'.*'tall'"),
        ({}, {"X": with_cell(np.inf).to_numpy(float)}, "row 7, column 1.*inf"),
        ({}, {"y": np.ones(120)}, "at least two classes"),
        ({}, {"y": X[:, 0]}, "QSLPRegressor"),
        ({}, {"y": [None, *Y[1:]]}, "y: row 0"),
        ({}, {"y": pd.Series(["a", *Y[1:]])}, "text and numbers"),
        ({}, {"y": Y[1:]}, "expected 120 targets"),
        ({}, {"sample_weight": -np.ones(120)}, "sample_weight: row 0"),
        ({}, {"test": (FRAME, Y + 1)}, "a label seen in training"),
        ({"copies": 4}, {}, "odd number.*tie"),
        ({"loss": "hinge"}, {}, "'log', 'square'"),
        ({"alpha": -1}, {}, "alpha"),
        ({"constant": 0}, {}, "constant"),
        ({"epochs": 0.5}, {}, "epochs"),
        ({"device": "vigo"}, {}, "device"),
        ({"hidden_neurons": 10**9}, {}, "bytes"),
        ({"head": "angles"}, {"y": np.arange(120) % 3}, "3 classes need 'signed'"),
    ],
)
def test_bad_input_is_named_and_keeps_the_earlier_fit(fitted, options, arguments, message):
    model = pickle.loads(pickle.dumps(fitted)).set_params(**options)
    with pytest.raises(kn.InputError, match=message):
        model.fit(**{"X": FRAME, "y": Y, **arguments})
    assert model.set_params(device=None).score(FRAME, Y) == fitted.score(FRAME, Y)


def test_a_diverging_fit_is_an_error():
    with pytest.raises(kn.TrainingError, match="learning_rate"):
        regressor(learning_rate=1e300).fit(X, X[:, 0])


@pytest.mark.parametrize("names", [("<b>", "=1+1"), (True, False), (8, 3)])
def test_save_and_load(tmp_path, names):
    model = classifier().fit(FRAME, pd.Series(np.array(names)[Y]))
    kn.save(model, tmp_path / "model.npz")
    loaded, swapped = kn.load(tmp_path / "model.npz"), FRAME[["height", "width"]]
    assert loaded.predict(swapped).tolist() == model.predict(FRAME).tolist()
    np.testing.assert_array_equal(loaded.predict_proba(swapped), model.predict_proba(FRAME))
    assert clone(loaded).get_params() == model.get_params()
    with pytest.raises(kn.InputError, match="not been fitted"):
        kn.save(classifier(), tmp_path / "model.npz")


def test_files_of_the_first_format_still_load():
    expected = np.load(FIXTURES / "expected.npz")
    rows = FRAME[:10]
    model = kn.load(FIXTURES / "qslp-classifier.npz")
    assert model.classes_.tolist() == ["ash", "elm", "oak"]
    np.testing.assert_allclose(model.predict_proba(rows), expected["probabilities"], atol=1e-10)
    values = kn.load(FIXTURES / "qslp-regressor.npz").predict(rows)
    np.testing.assert_allclose(values, expected["values"], atol=1e-10)
    outputs = kn.load(FIXTURES / "qslp.npz")(expected["kets"])
    np.testing.assert_allclose(outputs, expected["outputs"], atol=1e-10)
