import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import dense
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import ketnet as kn
from ketnet.training import epochs, groups, kernel

TRAIN, TEST = kn.datasets.random_unitary(qubits=2, train=4, test=20, seed=0)
NET = kn.CanDQNN([2, 2], seed=0)


def assert_same(one, other):
    np.testing.assert_array_equal(one.network.parameters, other.network.parameters)
    np.testing.assert_equal(one.history, other.history)


@pytest.fixture
def short_chunks(monkeypatch):
    monkeypatch.setattr(groups, "CHUNK", 7)


def test_the_history_starts_at_the_given_network_and_ends_at_the_result():
    fit = kn.train(NET, TRAIN, test=TEST, epochs=600)
    assert (fit.epochs, fit.best_epoch, fit.stopped) == (600, 600, "epochs")
    for name, data in ("train_fidelity", TRAIN), ("test_fidelity", TEST):
        ends = [kn.mean_fidelity(net, data) for net in (NET, fit.network)]
        np.testing.assert_allclose(fit.history[name][[0, -1]], ends, atol=1e-12)
    np.testing.assert_allclose(fit.history["loss"], 1 - fit.history["train_fidelity"], atol=1e-12)
    assert_same(kn.train(NET, TRAIN, epochs=0), kn.train(NET, TRAIN, epochs=0, learning_rate=9))


@pytest.mark.parametrize("kind", [kn.CanDQNN, kn.UnitaryDQNN, kn.QAOA])
def test_the_defaults_learn_a_unitary(kind):
    fit = kn.train(kind([2, 2], seed=0), TRAIN, restarts=4)
    assert fit.stopped == "converged"
    assert kn.mean_fidelity(fit.network, TEST) > 0.99
    assert fit.history["loss"][-1] == min(fit.restart_losses)


def test_generalisation_follows_the_limit_for_unitaries():
    draws = [kn.datasets.random_unitary(3, train=10, seed=seed)[0] for seed in range(12)]
    for n in range(1, 9):
        tasks = [
            kn.Task(kn.UnitaryDQNN([3, 3], seed=seed), pairs.supervised(slice(n)))
            for seed, pairs in enumerate(draws)
        ]
        fits = zip(kn.train_many(tasks), draws, strict=True)
        mean = np.mean([kn.mean_fidelity(fit.network, pairs) for fit, pairs in fits])
        assert mean == pytest.approx(n / 10 + (10 - n) / 720 * (8 + min(n**2 + 1, 64)), abs=0.05)


@pytest.mark.parametrize("kind", [kn.CanDQNN, kn.UnitaryDQNN])
def test_the_default_start_trains_a_deep_network(kind):
    assert kn.train(kind([2] * 10), TEST).history["train_fidelity"][-1] > 0.99


@pytest.mark.parametrize("kind", [kn.CanDQNN, kn.UnitaryDQNN, kn.QAOA])
@pytest.mark.parametrize("diagonal", [None, [0.5, 0.5, 0, 0]])
def test_a_step_follows_the_dense_simulators_gradient(kind, diagonal):
    net, inputs = kind([2, 2], seed=1), kn.random_density_matrices(2, 2, 0)
    targets = (
        TRAIN.targets[:2] if diagonal is None else np.array([np.diag(diagonal), np.eye(4) / 4])
    )
    fit = kn.train(
        net, kn.StatePairs(inputs, targets), epochs=1, optimizer=optax.sgd, learning_rate=1
    )
    direction = np.random.default_rng(0).normal(size=len(net.parameters))

    def loss(t):
        outputs = dense.outputs(net, inputs, np.asarray(net.parameters) + t * direction)
        if diagonal is None:
            return 1 - np.einsum("ni,nij,nj->", targets.conj(), outputs, targets).real / 2
        return (abs(outputs - targets) ** 2).sum() / 2

    assert fit.history["loss"][0] == pytest.approx(loss(0), abs=1e-12)
    slope = (net.parameters - fit.network.parameters) @ direction
    assert slope == pytest.approx(dense.gradient(loss, [0.0])[0], abs=1e-7)
    pairs = zip(dense.outputs(net, inputs), targets, strict=True)
    expected = np.mean([kn.fidelity(*pair) for pair in pairs])
    assert fit.history["train_fidelity"][0] == pytest.approx(expected, abs=1e-7)


def test_an_output_equal_to_its_mixed_target_stays():
    data = kn.StatePairs(TRAIN.inputs, NET(TRAIN.inputs))
    fit = kn.train(NET, data, epochs=3, optimizer=optax.sgd)
    np.testing.assert_allclose(fit.network.parameters, NET.parameters, atol=1e-12)
    np.testing.assert_allclose(fit.history["train_fidelity"], 1, atol=1e-7)


def test_pure_density_matrices_train_like_kets():
    data = kn.StatePairs(dense.projectors(TRAIN.inputs), dense.projectors(TRAIN.targets))
    losses = [kn.train(NET, pairs, epochs=20).history["loss"] for pairs in (TRAIN, data)]
    np.testing.assert_allclose(*losses, atol=1e-9)


def test_a_kernel_and_vectorised_lanes_give_the_same_runs(monkeypatch):
    tasks = [
        kn.Task(NET.redrawn(seed), TRAIN, epochs=30, learning_rate=0.1 / seed)
        for seed in range(1, 6)
    ]
    alone = [kn.train(**vars(task)) for task in tasks]
    monkeypatch.setattr(kernel, "is_small", lambda jaxpr: False)
    monkeypatch.setattr(epochs, "_CACHE", epochs.OrderedDict())
    for one, other in zip(alone, kn.train_many(tasks), strict=True):
        np.testing.assert_allclose(one.history["loss"], other.history["loss"], atol=1e-9)
    for task, fit in zip(
        tasks, kn.train_many([replace(x, epochs=None) for x in tasks]), strict=True
    ):
        assert fit.epochs == kn.train(**vars(replace(task, epochs=None))).epochs


@pytest.mark.parametrize(
    "optimizer",
    [optax.lbfgs(), optax.adamw(optax.cosine_decay_schedule(0.1, 300), weight_decay=1e-4)],
)
def test_optax_optimisers(optimizer):
    assert kn.train(NET, TRAIN, epochs=300, optimizer=optimizer).history["loss"][-1] < 0.01


def test_batches_cover_every_pair_once():
    whole, batched = (
        kn.train(NET, TEST, epochs=1, optimizer=optax.sgd, learning_rate=rate, batch_size=size)
        for rate, size in ((3e-7, None), (1e-7, 7))
    )
    steps = [(fit.network.parameters - NET.parameters) * 1e7 for fit in (whole, batched)]
    np.testing.assert_allclose(*steps, atol=1e-6)


def test_test_data_choose_nothing():
    wrong = kn.StatePairs(TEST.inputs, TEST.targets[::-1])
    fits = [kn.train(NET, TRAIN, test=test, restarts=3) for test in (TEST, wrong)]
    np.testing.assert_array_equal(*(fit.network.parameters for fit in fits))


def test_validation_data_stop_training_and_choose_the_epoch():
    wrong = kn.StatePairs(TEST.inputs, TEST.targets[::-1])
    fit = kn.train(NET, TRAIN, validation=wrong, learning_rate=0.003)
    assert fit.stopped == "validation"
    assert fit.best_epoch == np.argmin(fit.history["validation_loss"]) < fit.epochs
    assert kn.mean_fidelity(fit.network, wrong) == pytest.approx(
        fit.history["validation_fidelity"].max()
    )


def test_an_own_loss_needs_no_targets():
    fit = kn.train(
        NET, kn.StatePairs(TRAIN.inputs, None), loss=lambda x, _: -x[:, 3, 3].real.mean()
    )
    assert fit.history["loss"][-1] == pytest.approx(-1, abs=1e-3)


@pytest.mark.parametrize("kind", [float, np.array])
def test_functions_that_read_a_changed_variable_are_compiled_anew(kind):
    def loss(outputs, _):
        return (sign * outputs[:, 0, 0].real).mean()

    def optimizer(rate):
        return optax.sgd(sign * rate)

    ends = []
    for value in 1.0, -1.0:
        sign = kind(value) if kind is float else kind([value])
        fits = (
            kn.train(NET, TRAIN, epochs=50, **x) for x in ({"loss": loss}, {"optimizer": optimizer})
        )
        own, stepped = fits
        assert own.history["loss"][-1] == pytest.approx(
            float(loss(own.network(TRAIN.inputs), None))
        )
        ends.append(stepped.history["loss"][-1])
    assert ends[0] < stepped.history["loss"][0] < ends[1]


def test_an_offset_in_an_own_loss_does_not_end_training_early():
    for offset in 0, -75:
        fit = kn.train(NET, TRAIN, loss=lambda x, y, c=offset: c - kn.fidelity(x, y).mean())
        assert kn.mean_fidelity(fit.network, TRAIN) > 1 - 1e-4


@pytest.mark.parametrize("size", [2, 3])
def test_an_own_loss_in_batches_on_a_graph_weighs_all_labels_alike(size):
    targets = dense.projectors([[1, 0], [0, 1], [0, 1]])
    data = kn.StatePairs([[1, 0]] * 4, targets, [0, 1, 2], [(0, 1), (1, 2), (2, 3)])
    options = {"strategy": kn.graph.Constant(0), "batch_size": size, "learning_rate": 0.003}
    loss = lambda outputs, targets: kn.hilbert_schmidt(outputs, targets).mean()  # noqa: E731
    fit = kn.train(kn.CanDQNN([1, 1]), data, loss=loss, epochs=2000, **options)
    assert fit.network([1, 0])[0, 0].real.item() == pytest.approx(1 / 3, abs=0.04)


def test_numpy_scalars_are_numbers_and_only_true_stops():
    plain = kn.train(NET, TRAIN, epochs=255, seed=3, learning_rate=0.1)
    scalars = {"epochs": np.uint8(255), "seed": np.int64(3), "learning_rate": jnp.array(0.1)}
    assert_same(kn.train(NET, TRAIN, **scalars), plain)
    assert kn.train(NET, TRAIN, epochs=600, callback=lambda fit: 0.5).stopped == "epochs"


def test_the_mean_fidelity_with_mixed_targets_has_its_gradient():
    data = kn.StatePairs(TRAIN.inputs, kn.random_density_matrices(2, 4, 0))
    gradient = jax.grad(lambda net: kn.mean_fidelity(net, data))(NET).parameters

    def along(t):
        return kn.mean_fidelity(NET.with_parameters(NET.parameters + t[0] * gradient), data)

    assert 0 < gradient @ gradient == pytest.approx(dense.gradient(along, [0.0])[0], abs=1e-7)


def test_a_checkpoint_tells_generators_and_late_schedules_apart(tmp_path):
    net, options = kn.QAOA([2, 2]), {"epochs": 30, "checkpoint": tmp_path / "checkpoint.npz"}
    slow, fast = (optax.sgd(optax.piecewise_constant_schedule(0.5, {20: x})) for x in (0.1, 2.0))
    kn.train(net, TRAIN, optimizer=slow, **options)
    other = kn.QAOA([2, 2], seed=1).with_parameters(net.parameters)
    for start, optimizer in (net, fast), (other, slow):
        with pytest.raises(kn.InputError, match="other data or settings"):
            kn.train(start, TRAIN, optimizer=optimizer, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"epochs": 60},
        {"restarts": 2},
        {"epochs": 60, "batch_size": 3},
        {"epochs": 60, "optimizer": optax.noisy_sgd(0.1, key=0)},
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(options, tmp_path, short_chunks):
    saved = options | {"checkpoint": tmp_path / "checkpoint.npz"}
    broken = kn.train(NET, TRAIN, callback=lambda fit: fit.epochs > 20, **saved)
    assert broken.stopped == "callback"
    seen = []
    resumed = kn.train(NET, TRAIN, callback=lambda fit: seen.append(fit.epochs), **saved)
    assert seen[0] > broken.epochs
    assert_same(resumed, kn.train(NET, TRAIN, **options))


def test_a_checkpoint_goes_on_to_more_epochs_and_serves_no_other_fit(tmp_path):
    file = tmp_path / "checkpoint.npz"
    kn.train(NET, TRAIN, epochs=10, checkpoint=file)
    assert_same(kn.train(NET, TRAIN, epochs=30, checkpoint=file), kn.train(NET, TRAIN, epochs=30))
    before = file.read_bytes()
    task = kn.Task(NET, TRAIN, epochs=30, checkpoint=file)
    other = kn.StatePairs(TRAIN.targets, TRAIN.inputs)
    for change in (
        {"data": other},
        {"learning_rate": 1},
        {"optimizer": optax.adam(0.3)},
        {"epochs": 5},
    ):
        with pytest.raises(kn.InputError, match=r"checkpoint\.npz"):
            kn.train_many([replace(task, **change)])
    assert file.read_bytes() == before


def test_a_stored_checkpoint_of_format_1_resumes(tmp_path, short_chunks):
    file, seen = shutil.copy(Path(__file__).parent / "fixtures/checkpoint-1.npz", tmp_path), []
    fit = kn.train(NET, TRAIN, epochs=30, checkpoint=file, callback=lambda x: seen.append(x.epochs))
    assert seen[0] > 10
    unbroken = kn.train(NET, TRAIN, epochs=30)
    np.testing.assert_allclose(fit.history["loss"], unbroken.history["loss"], atol=1e-7)


def test_ctrl_c_keeps_the_network_so_far(short_chunks):
    fit = kn.train(NET, TRAIN, epochs=10**6, callback=lambda _: signal.raise_signal(signal.SIGINT))
    assert fit.stopped == "interrupted"
    assert_same(fit, kn.train(NET, TRAIN, epochs=fit.epochs))


def test_a_loss_that_is_not_finite_keeps_the_last_good_network():
    def loss(outputs, targets):
        return jnp.log(0.8 - kn.fidelity(outputs, targets).mean())

    with pytest.raises(kn.TrainingError, match="not finite") as caught:
        kn.train(NET, TRAIN, loss=loss, epochs=500)
    fit = caught.value.fit
    assert np.isfinite(fit.history["loss"]).all()
    assert kn.mean_fidelity(fit.network, TRAIN) == pytest.approx(fit.history["train_fidelity"][-1])


def test_new_data_seeds_and_rates_compile_nothing_and_keep_nothing(caplog):
    kn.train(NET, TRAIN, epochs=5)
    arrays = len(jax.live_arrays())
    with jax.log_compiles():
        for seed in range(200):
            data = kn.datasets.random_unitary(2, 4, 1, seed=seed)[0]
            kn.train(NET.redrawn(seed), data, epochs=seed, seed=seed, learning_rate=1 / (1 + seed))
    assert "Compiling" not in caplog.text
    assert len(jax.live_arrays()) < arrays + 20


def test_a_new_process_gives_the_same_history_and_loads_little():
    code = """import sys, jax, ketnet as kn
data = kn.datasets.random_unitary(qubits=2, train=4, test=20, seed=0)[0]
print(kn.train(kn.CanDQNN([2, 2]), data, epochs=50, restarts=3, seed=4).history["loss"].tolist())
assert not {"sklearn", "pandas", "matplotlib", "networkx", "qiskit"} & set(sys.modules)"""
    environment = {name: x for name, x in os.environ.items() if name != "JAX_ENABLE_X64"}
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, env=environment)
    fit = kn.train(NET, TRAIN, epochs=50, restarts=3, seed=4)
    assert printed.strip() == str(fit.history["loss"].tolist())


def test_a_terminal_shows_a_progress_bar(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    kn.train(NET, TRAIN, epochs=5)
    assert not capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    kn.train(NET, TRAIN, epochs=5)
    assert "5/5" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epochs": -1}, "epochs"),
        ({"restarts": 0}, "restarts"),
        ({"batch_size": 0}, "batch_size"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"learning_rate": 0.1, "optimizer": optax.sgd(0.1)}, "step size of its own"),
        ({"optimizer": "adam"}, "optimizer"),
        ({"optimizer": {"lr": 0.1}}, "optimizer"),
        ({"optimizer": optax.cosine_decay_schedule(0.1, 5)}, "optimizer"),
        ({"checkpoint": True}, "checkpoint"),
        ({"loss": lambda outputs: 0}, r"loss\(outputs, targets\)"),
        ({"loss": lambda outputs, targets: np.linalg.norm(outputs)}, "jax.numpy"),
        ({"device": "ibm"}, "device"),
        ({"loss": lambda outputs, targets: outputs}, "real scalar"),
        ({"test": (TEST.inputs, TEST.targets)}, "test: expected StatePairs"),
        ({"test": kn.StatePairs(TEST.inputs, [[1, 0]] * 20)}, "test.targets.*has 2 qubits"),
        ({"strategy": kn.graph.Propagate()}, "needs a graph"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(kn.InputError, match=message):
        kn.train(NET, TRAIN, **options)
