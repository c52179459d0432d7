import numpy as np
import pytest
from sklearn.model_selection import cross_val_score, train_test_split

import ketnet as kn
from ketnet.estimators import published_blobs

TRAIN, TEST, LABELS, TEST_LABELS = train_test_split(*published_blobs(), random_state=0)


@pytest.fixture(scope="module")
def published():
    return kn.QSLPClassifier.preset(random_state=0).fit(TRAIN, LABELS)


def test_the_shallow_form_survives_vigo(published):
    noisy = published.on(kn.devices.Noisy("fake_vigo", shots=1024, seed=0))
    assert noisy.score(TEST, TEST_LABELS) >= published.score(TEST, TEST_LABELS) - 0.02
    assert 0.01 < abs(noisy.decision_function(TEST) - published.decision_function(TEST)).max() < 0.3
    assert published.device is None


def test_calibration_undoes_the_shrinking_of_the_coherent_form(published):
    noisy = published.on(kn.devices.Noisy("fake_vigo"), form="coherent")

    def error():
        return np.mean((noisy.decision_function(TEST) - TEST_LABELS) ** 2)

    before = error()
    noisy.calibrate(TRAIN, LABELS)
    assert error() < 0.7 * before
    assert noisy.score(TEST, TEST_LABELS) > 0.93
    np.testing.assert_array_equal(
        noisy.network_.neurons.weights, published.network_.neurons.weights
    )
    assert published.network_.scale == pytest.approx(1)


def test_without_noise_a_device_gives_the_closed_form():
    rows, labels = np.c_[TRAIN, TRAIN**2][:30], np.arange(30) % 3
    model = kn.QSLPClassifier(2, 3, rank=2, epochs=20, random_state=0).fit(rows, labels)
    measured = model.on(kn.devices.Noisy("aer")).decision_function(rows[:4])
    np.testing.assert_allclose(measured, model.decision_function(rows[:4]), atol=1e-8)


def test_training_on_a_noisy_device():
    device = kn.devices.Noisy("fake_vigo", shots=1024)
    model = kn.QSLPClassifier(4, 3, epochs=5, device=device, random_state=0).fit(TRAIN, LABELS)
    assert model.score(TEST, TEST_LABELS) > 0.93


def test_training_on_a_sampler_follows_the_exact_gradient(tmp_path):
    def fit(device, rate=0.3):
        # From this start both neurons have far to turn, so a wrong gradient would show.
        options = {"real": True, "head": "signed", "epochs": 3, "keep": "last", "random_state": 2}
        model = kn.QSLPClassifier.preset(**options, learning_rate=rate, device=device)
        return model.fit(TRAIN[:4], LABELS[:4], test=(TEST[:2], TEST_LABELS[:2]))

    start, exact = (fit(None, rate) for rate in (1e-12, 0.3))
    model = fit(kn.devices.Sampler("aer", shots=8000, seed=0))
    turns = abs(exact.network_.neurons.weights - start.network_.neurons.weights)
    assert turns.max(axis=1).min() > 0.3
    np.testing.assert_allclose(model.parameters, exact.parameters, atol=0.04)
    np.testing.assert_allclose(
        model.decision_function(TEST[:3]), exact.decision_function(TEST[:3]), atol=0.1
    )
    kn.save(model, tmp_path / "model.npz")
    assert kn.load(tmp_path / "model.npz").device is None


def test_the_folds_of_a_search_share_one_budget():
    device = kn.devices.Sampler("aer", shots=10, max_shots=1000)
    model = kn.QSLPClassifier.preset(real=True, epochs=1, device=device)
    with pytest.raises(kn.InputError, match="max_shots"):
        cross_val_score(model, TRAIN[:6], LABELS[:6], cv=3, error_score="raise")


def test_what_a_device_cannot_do_is_refused_at_once():
    with pytest.raises(kn.InputError, match="max_shots"):
        kn.QSLPClassifier(device=kn.devices.Sampler("aer", max_shots=1000)).fit(TRAIN, LABELS)
    with pytest.raises(kn.InputError, match=r"\.on\(device\)"):
        kn.QSLPClassifier(neurons="general", device=kn.devices.Noisy("aer")).fit(TRAIN, LABELS)
