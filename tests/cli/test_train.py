import csv
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ketnet as kn
from ketnet.cli import choices, main

TRAIN = "train --inputs a.npz:x --targets a.npz:y --out run"
SMALL = f"{TRAIN} --network CAN --restarts 1"
RESULTS = {"model.npz", "history.csv", "summary.json", "report.html"}


@pytest.fixture(autouse=True)
def pairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train, test = kn.datasets.random_unitary(1, train=6, test=6, seed=0)
    np.savez("a.npz", x=train.inputs, y=train.targets, tx=test.inputs, ty=test.targets)
    return train, test


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("ketnet.report.training.Results.write", lambda *_: None)


def command(line):
    return main(line.split())


def summary(folder="run"):
    return json.loads(Path(folder, "summary.json").read_text())


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_the_demo_learns_and_a_second_one_leaves_the_first(capsys):
    assert command("demo") == 0
    first = contents()
    assert command("demo") == 0
    assert first.items() <= contents().items()
    assert summary("ketnet-demo-2")["test_fidelity"] > 0.999
    assert command("demo --out ketnet-demo") == 2

    files = "ketnet-demo/model.npz ketnet-demo/test_inputs.txt"
    targets = np.loadtxt("ketnet-demo/test_targets.txt", complex)
    assert command(f"predict {files} --out new/outputs.npy") == 0
    overlaps = np.einsum("ni,nij,nj->n", targets.conj(), np.load("new/outputs.npy"), targets)
    assert overlaps.real.mean() == pytest.approx(summary("ketnet-demo")["test_fidelity"])
    assert command(f"predict {files} --out new/outputs.npy") == 2
    capsys.readouterr()
    assert command(f"predict {files}") == 0
    Path("printed.csv").write_text(capsys.readouterr().out)
    np.testing.assert_allclose(
        kn.files.read_states("printed.csv"), np.load("new/outputs.npy"), atol=1e-12
    )
    assert command(f"predict {files} --targets ketnet-demo/test_targets.txt") == 0
    assert "Mean fidelity 1.0000 over 20 pairs" in capsys.readouterr().out


def test_the_command_writes_what_the_library_computes(pairs):
    tests = [f"--test-inputs={Path.cwd() / 'a.npz'}:tx", "--test-targets=a.npz:ty"]
    assert main([*f"{SMALL} --epochs 7 --seed 3".split(), *tests]) == 0
    fit = kn.train(kn.CanDQNN([1, 1], seed=3), pairs[0], test=pairs[1], epochs=7)
    assert set(os.listdir("run")) == RESULTS
    np.testing.assert_allclose(kn.load("run/model.npz").parameters, fit.network.parameters)
    rows = list(csv.DictReader(Path("run/history.csv").read_text().splitlines()))
    assert [row["epoch"] for row in rows] == list("01234567")
    for name in ("train_fidelity", "test_fidelity"):
        np.testing.assert_allclose([float(row[name]) for row in rows], fit.history[name])
        assert summary()[name] == pytest.approx(fit.history[name][-1])
        assert f"{summary()[name]:.4f}" in Path("run/report.html").read_text(encoding="utf-8")
    assert str(Path.cwd()) not in Path("run/report.html").read_text(encoding="utf-8")
    assert summary()["versions"]["ketnet"] == kn.__version__


@pytest.mark.usefixtures("no_report")
def test_another_run_is_replaced_only_on_request_and_can_be_trained_on(capsys):
    assert command(f"{SMALL} --epochs 7") == 0
    before, first = contents(), summary()
    assert command(f"{SMALL} --epochs 7 --seed 1") == 2
    assert "--force" in capsys.readouterr().err
    assert command(f"{SMALL} --widths 2-2 --force") == 2
    assert command(f"{SMALL} --epochs 7 --resume") == 2
    assert "has ended" in capsys.readouterr().err
    assert contents() == before
    assert command(f"{TRAIN} --model run/model.npz --epochs 7 --force") == 0
    start = next(csv.DictReader(Path("run/history.csv").read_text().splitlines()))
    assert float(start["train_fidelity"]) == pytest.approx(first["train_fidelity"])
    assert summary()["train_fidelity"] > first["train_fidelity"]


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("optimizer", ["backprop", "lbfgs", "sgd --learning-rate 0.5"])
def test_each_optimiser_learns(optimizer):
    network = "--network can" * (optimizer != "backprop")
    assert command(f"{TRAIN} {network} --optimizer {optimizer} --restarts 1 --epochs 300") == 0
    assert summary()["train_fidelity"] > 0.99


def test_a_graph_run_reports_both_kinds_of_vertex_and_never_sees_hidden_targets(pairs):
    names = ["<script>", "=1+1", "c", "d", "e", "lone"]
    Path("names.txt").write_text("\n".join(names))
    Path("edges.csv").write_text("source,target\n<script>,=1+1\n=1+1,c\nc,d\nd,e\n")
    line = f"{SMALL} --epochs 7 --graph edges.csv --vertices names.txt --labelled e,<script>"
    assert command(f"{line} --strategy propagate:0.5") == 0
    result, net = summary(), kn.load("run/model.npz")
    each = kn.fidelities(net, pairs[0])
    assert result["labelled_fidelity"] == pytest.approx(each[[4, 0]].mean())
    assert result["unlabelled_fidelity"] == pytest.approx(each[[1, 2, 3, 5]].mean())
    assert (result["graph"]["strategy"], result["graph"]["unreached"]) == ("propagate", 1)
    html = Path("run/report.html").read_text(encoding="utf-8")
    assert all(part in html for part in ("Unlabelled fidelity", ">Graph<", ">Bloch sphere<"))
    assert "<script" not in html

    np.savez("a.npz", x=pairs[0].inputs, y=pairs[0].targets[[4, 0]])
    assert command(f"{line} --strategy propagate:0.5 --force") == 0
    np.testing.assert_allclose(kn.load("run/model.npz").parameters, net.parameters, atol=1e-12)
    assert summary()["test_fidelity"] is None


def test_a_noisy_run_is_labelled_as_simulated_and_has_an_identity_cost(capsys):
    pytest.importorskip("qiskit_ibm_runtime")
    assert command(f"{TRAIN} --backend fake_vigo --shots 1000 --epochs 60") == 0
    result = summary()
    assert (result["settings"]["network"], result["settings"]["restarts"]) == ("can", 4)
    assert 0.6 < result["identity_fidelity"] < 0.99
    assert result["noiseless"]["train_fidelity"] > result["train_fidelity"]
    html = Path("run/report.html").read_text(encoding="utf-8")
    for text in (capsys.readouterr().out, html, result["settings"]["device"]):
        assert "simulated" in text
    assert "Identity cost" in html


@pytest.mark.usefixtures("no_report")
def test_a_loss_that_turns_non_finite_keeps_the_last_good_network(capsys):
    assert command(f"{SMALL} --epochs 7 --learning-rate 1e308") == 1
    assert "the last good network is in run" in capsys.readouterr().err
    assert summary()["stopped"] == "failed"
    assert np.isfinite(kn.load("run/model.npz").parameters).all()


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_stopped_run_resumes_to_the_result_of_an_unbroken_one(capsys, name):
    # The process signals itself from within the third chunk, and saves after each.
    script = f"""
import os, signal, sys
from ketnet.cli import main
from ketnet.training import groups, loop
signal.signal(signal.SIGINT, signal.default_int_handler)
loop._SAVE_SECONDS, advance, chunks = 0, groups.Group.advance, iter(range(3, -1, -1))
def advance_or_stop(group):
    if next(chunks) == 1:
        os.kill(os.getpid(), signal.{name})
    advance(group)
groups.Group.advance = advance_or_stop
sys.exit(main(sys.argv[1:]))
"""
    line = f"{SMALL} --epochs 20000 --optimizer sgd --learning-rate 1e-4"
    status = subprocess.run([sys.executable, "-c", script, *line.split()], check=False).returncode
    if name == "SIGINT":
        assert (status, summary()["stopped"]) == (130, "interrupted")
        assert 0 < summary()["epochs"] < 20000
        assert kn.load("run/model.npz").widths == (1, 1)
    else:
        assert (status, os.listdir("run")) == (-signal.SIGKILL, ["checkpoint.npz"])
    assert command(line) == 2
    assert "--resume" in capsys.readouterr().err
    assert command(f"{line} --resume --seed 1") == 2
    assert command(f"{line} --resume") == command(f"{line} --out unbroken") == 0
    assert Path("run/history.csv").read_text() == Path("unbroken/history.csv").read_text()
    assert not Path("run/checkpoint.npz").exists()


def test_pairs_are_held_out_only_where_there_are_enough_and_epochs_are_free():
    def held(count, share=None, epochs=None):
        data = kn.datasets.random_unitary(1, train=count)[0]
        rest, held_out = choices.hold_out(data, share, epochs, seed=0)
        assert len(rest) + len(held_out or ()) == count
        return len(held_out or ())

    assert [held(199), held(200), held(50_000)] == [0, 20, 2000]
    assert [held(200, epochs=5), held(200, share=0), held(4, share=0.5)] == [0, 0, 2]


@pytest.mark.usefixtures("no_report")
def test_many_pairs_converge_in_a_few_epochs_of_batches():
    train, _ = kn.datasets.random_unitary(1, train=5000)
    np.savez("a.npz", x=train.inputs, y=train.targets)
    assert command(TRAIN) == 0
    settings = summary()["settings"]
    assert (settings["batch_size"], settings["validation_pairs"]) == (256, 500)
    assert summary()["epochs"] < 100
    assert summary()["validation_fidelity"] > 0.9999


def test_help_loads_no_heavy_library_and_the_cache_goes_to_the_users_folder(tmp_path):
    script = """
import sys
from ketnet.cli import main
assert main(["--help"]) == main(["train", "--help"]) == main(["predict", "-h"]) == 0
assert not {"jax", "numpy", "matplotlib", "scipy"} & set(sys.modules)
import jax
print(jax.config.jax_compilation_cache_dir)
"""
    environment = {name: value for name, value in os.environ.items() if "JAX" not in name}
    environment["XDG_CACHE_HOME"] = str(tmp_path)
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.splitlines()[-1] == str(tmp_path / "ketnet" / "jax")
