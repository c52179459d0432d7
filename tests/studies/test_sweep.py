"""A sweep gives what `train` gives, once, whatever the batches."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest

import ketnet as kn
from ketnet.cli import main
from ketnet.studies import Store, read_study
from ketnet.studies.batches import fidelity_limit
from ketnet.studies.fingerprint import fingerprint


def fields(path, **changes):
    return read_study(path).model_dump() | changes


def test_a_run_is_what_train_gives_for_its_seed(study_file, tmp_path):
    frame = kn.sweep(study_file(), out=tmp_path / "out")
    assert len(frame) == frame.id.nunique() == 8
    row, store = frame.iloc[6], Store(tmp_path / "out")
    assert (row["training.learning_rate"], row["repeat"]) == (0.1, 2)
    train, test = kn.datasets.random_unitary(1, 3, 3, seed=row.seed)
    net = kn.CanDQNN([1, 1], seed=row.seed + 1)
    fit = kn.train(net, train, test=test, epochs=10, learning_rate=0.1)
    assert row.test_fidelity == pytest.approx(fit.history["test_fidelity"][-1], abs=1e-10)
    assert row.overall_fidelity == pytest.approx((row.test_fidelity + row.train_fidelity) / 2)
    np.testing.assert_allclose(store.history(row.id)["loss"], fit.history["loss"], atol=1e-10)
    np.testing.assert_allclose(store.network(row.id).parameters, fit.network.parameters, atol=1e-8)
    stored = pd.read_csv(tmp_path / "out" / "results.csv")
    pd.testing.assert_frame_equal(stored.drop(columns="error"), frame.drop(columns="error"))


def test_neither_order_nor_batching_changes_a_result(study_file):
    first = kn.sweep(study_file()).set_index("id")
    turned = study_file(replace=("0.01, 0.1", "0.1, 0.01"))
    second = kn.sweep(fields(turned, runs_per_batch=1)).set_index("id")
    pd.testing.assert_frame_equal(second.loc[first.index], first, atol=1e-8, rtol=0)


def test_only_missing_runs_are_done_and_they_compile_nothing(study_file, tmp_path, capsys, caplog):
    command = ["sweep", str(study_file()), "--out", str(tmp_path / "out")]
    kn.sweep(command[1], out=command[3])
    before = (tmp_path / "out" / "results.csv").read_bytes()
    study_file(replace=("0.1]", "0.1, 0.3]"))
    with jax.log_compiles():
        assert main(command) == 0
    assert "Compiling" not in caplog.text
    assert "12 runs: 4 new, 8 kept, 0 failed" in capsys.readouterr().out
    after = (tmp_path / "out" / "results.csv").read_bytes()
    assert after.startswith(before)
    assert after.count(b"\n") == 13


GRAPHS = {"data": "connected_line", "network": {"kind": "can", "widths": [3, 1]}}
NOISE = {"device": {"kind": "depolarising", "backend": "fake_vigo"}}


@pytest.mark.parametrize(
    ("settings", "first", "second"),
    [
        (
            GRAPHS | {"strategy": "constant"},
            {"strategy.gamma": [-1], "data.labelled": [2]},
            {"strategy.gamma": [-0.25], "data.labelled": [[0, 3, 7]]},
        ),
        (NOISE, {"device.scale": [0]}, {"device.scale": [1.5]}),
    ],
)
def test_gamma_labels_and_noise_compile_nothing(study_file, caplog, settings, first, second):
    if "device" in settings:
        pytest.importorskip("qiskit_aer")
    before = kn.sweep(fields(study_file(), **settings, axes=first))
    with jax.log_compiles():
        after = kn.sweep(fields(study_file(), **settings, axes=second, seed=1))
    assert "Compiling" not in caplog.text
    assert list(after.status) == list(before.status) == ["ok"] * 4


def test_a_failed_run_is_recorded_and_tried_again(study_file, tmp_path, monkeypatch, capsys):
    train_many = kn.train_many

    def flaky(tasks):
        if any(task.learning_rate == 0.1 and task.seed % 2 for task in tasks):
            raise MemoryError("no room")
        return train_many(tasks)

    out = tmp_path / "out"
    monkeypatch.setattr(kn, "train_many", flaky, raising=False)
    assert main(["sweep", str(study_file()), "--out", str(out)]) == 1
    assert "MemoryError: no room" in capsys.readouterr().err
    rows = pd.read_csv(out / "results.csv")
    doomed = (rows["training.learning_rate"] == 0.1) & (rows.seed % 2 == 1)
    assert 0 < doomed.sum() < 4
    assert list(rows.status == "failed") == list(doomed)
    assert "no room" in (out / "report.html").read_text()

    monkeypatch.undo()
    kn.sweep(study_file(), out=out)
    rows = pd.read_csv(out / "results.csv")
    assert list(rows.status) == ["ok"] * 8


def test_a_diverging_run_fails_alone(study_file):
    with pytest.warns(UserWarning, match="4 runs failed"):
        frame = kn.sweep(study_file(replace=("0.1]", "1e308]")))
    assert list(frame.status) == ["ok"] * 4 + ["failed"] * 4
    assert frame.error[4:].str.contains("non-finite").all()


def test_own_network_data_loss_and_optimiser(tmp_path):
    def excited(outputs, targets):
        return jnp.mean(outputs[:, 1, 1].real)

    study = kn.studies.Study(
        repeats=2,
        data=kn.StatePairs(kn.random_states(1, 3, seed=0)),
        network=kn.CanDQNN([1, 1]),
        training={"epochs": 150, "loss": excited, "optimizer": optax.adam(0.1)},
    )
    frame = kn.sweep(study, out=tmp_path)
    assert list(frame["training.loss"]) == ["excited"] * 2
    nets = [Store(tmp_path).network(run) for run in frame.id]
    assert not np.allclose(nets[0].parameters, nets[1].parameters)
    np.testing.assert_allclose(nets[0](study.data.inputs)[:, 0, 0].real, 1, atol=0.01)


LOSSES = """
import types, jax.numpy as jnp, numpy as np, optax
import ketnet as kn
from ketnet.studies.fingerprint import fingerprint
WEIGHTS = np.array([1, {weight}])
mine = types.ModuleType("mine")
mine.inner = lambda x: x + {shift}
def helper(x): return mine.inner(x) ** {power}
def loss(outputs, targets): return jnp.sum(WEIGHTS * helper(outputs)) if "a" in {{"a", "b"}} else 0
class Mine(kn.CanDQNN):
    def draw(self, random): return super().draw(random) * {scale}
result = fingerprint([loss, Mine, Mine([1, 1]), optax.adam({rate}), kn.graph.Constant()], "")
"""


def test_own_code_is_hashed_by_what_it_does():
    def hashed(**changes):
        scope = {"__name__": "__main__"}
        exec(LOSSES.format(**usual | changes), scope)
        return scope["result"]

    usual = {"weight": 2, "power": 2, "scale": 1, "rate": 0.1, "shift": 0}
    assert len({hashed(), hashed(), *(hashed(**{name: 3}) for name in usual)}) == 6
    script = LOSSES.format(**usual) + "print(result)"
    other = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert other.stdout.strip() == hashed(), other.stderr
    with pytest.raises(kn.InputError, match="training: cannot be hashed"):
        fingerprint((item for item in [1]), "training")


def test_using_an_object_does_not_change_its_hash():
    train, _ = kn.datasets.connected_line()
    before = fingerprint(train, "data")
    assert train.reached.all()
    assert fingerprint(train, "data") == before != fingerprint(train.supervised(), "data")


def test_the_generalisation_limit_at_known_points():
    assert fidelity_limit(1, 10, 4) == pytest.approx(0.1 + 0.9 * 6 / 20)
    assert fidelity_limit(4, 10, 4) == fidelity_limit(8, 10, 8) == pytest.approx(1)
