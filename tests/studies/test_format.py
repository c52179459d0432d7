"""Study files: what they expand to, and how their mistakes are named."""

import numpy as np
import pytest

import ketnet as kn
from ketnet.cli import main
from ketnet.studies.optimizers import can_angles
from ketnet.studies.runner import Plan

PLOT = '[[plots]]\nx = "training.learning_rate"\n'
CLAIM = '[[claims]]\ntext = "t"\n'


def ids(study):
    return {run for group in Plan([study]).groups.values() for run in group}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("repeats", "repeets", ["repeets: unknown key", "did you mean 'repeats'", "axes"]),
        ("repeats = 4", "repeats = 0", ["repeats:", "got 0"]),
        ("repeats = 4", 'repeats = "4"', ["repeats:", "integer"]),
        ("repeats = 4", "repeats = 1000000000000", ["bytes of memory"]),
        ("[network]", "[netwrok]", ["netwrok: unknown key", "'network'"]),
        ('"can"', '"CAN"', ["network.kind: unknown kind 'CAN'", "did you mean 'can'", "qaoa"]),
        ('"can"', '"os.system"', ["network.kind: unknown kind"]),
        ('kind = "can"', "", ["network.kind: this key is required", "unitary"]),
        ("widths = [1, 1]", "", ["network.widths: this key is required"]),
        ("widths", "width", ["network.width: unknown key", "widths"]),
        ("[1, 1]", "[2, 1]", ["2 qubits"]),
        ("[1, 1]", "[16, 16]", ["bytes of memory"]),
        ("[1, 1]", '[1, 1]\nstart = "smal"', ["network.start:", "thesis"]),
        ("qubits = 1", "qubits = 1\nseed = 3", ["data.seed:", "top of the file"]),
        ("train = 3", "train = -3", ["data.train:", "-3"]),
        ("epochs = 10", "epochs = 1.5", ["training.epochs:", "1.5"]),
        ("epochs = 10", 'optimizer = "adma"', ["training.optimizer:", "'adam'", "nesterov"]),
        ("epochs = 10", 'loss = "os:system"', ["training.loss:", "only Python"]),
        ("epochs = 10", 'strategy = "auto"', ["training.strategy:", "a section of its own"]),
        ("epochs = 10", "repeats = 3", ["training.repeats:", "top of the file"]),
        ("[axes]", "[axes]\nseed = [1, 2]", ["axes.seed[1]:", "`repeats`"]),
        ("[axes]", "[device]\nshots = 10\n[axes]", ["device.shots:", "noisy, depolarising"]),
        ("[axes]", '[plots]\nx = "a"\n[axes]', ["plots:", "[[plots]]"]),
        ("[axes]", PLOT + "reference.net = 1\n[axes]", ["plots[1].reference:", "'net'"]),
        ("0.1]", "-0.1]", ["axes.training.learning_rate[2]:", "-0.1"]),
        ("0.1]", "0.01]", ["axes.training.learning_rate[2]:", "twice"]),
        ("[0.01, 0.1]", "0.1", ["axes.training.learning_rate:", "expected a list"]),
        ("training.learning_rate", "training.rate", ["axes.training.rate[1]:", "learning_rate"]),
        ("training.learning_rate", "trainig.epochs", ["unknown section 'trainig'", "'training'"]),
        ("[axes]", "[axes]\nspeed.slow = { training.learning_rate = 1 }", ["sets training.lear"]),
        ("[axes]", '[strategy]\nkind = "constant"\ngamma = 1\n[axes]', ["strategy.gamma:"]),
        ("[axes]", '[strategy]\nkind = "delayed"\ngamma = -1\n[axes]', ["strategy.gamma: unknown"]),
        ("[axes]", '[device]\nkind = "sampler"\n[axes]', ["device.kind:", "exact, noisy"]),
        ("[axes]", PLOT + 'y = "fidelity"\n[axes]', ["plots[1].y:", "test_fidelity"]),
        ("[axes]", PLOT + 'color = "a"\n[axes]', ["plots[1].color:", "'colour'"]),
        ("[axes]", PLOT + 'kind = "bar"\n[axes]', ["plots[1].kind:", "'curve'"]),
        ("[axes]", PLOT + 'name = "../up"\n[axes]', ["plots[1].name:"]),
        ("[axes]", PLOT + 'colour = "net"\n[axes]', ["plots[1].colour:", "training.learning_rate"]),
        ("[axes]", CLAIM + "[axes]", ["claims[1].against: this key is required"]),
        (
            "[axes]",
            CLAIM + "against = { training.learning_rate = 1 }\n[axes]",
            ["claims[1].against.training.learning_rate:", "0.01, 0.1"],
        ),
        ('"A small study"', '"C:\\Users\\me"', ["line 1", "'single quotes'"]),
        ('"A small study"', "[" * 5000, ["nested too deeply"]),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_mistake_is_named_before_anything_runs(study_file, tmp_path, capsys, old, new, words):
    path = study_file(replace=(old, new))
    assert main(["sweep", str(path), "--out", str(tmp_path / "out")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert all(word in line for word in [str(path), *words]), line
    assert not (tmp_path / "out").exists()


def test_a_file_saved_on_windows_gives_the_same_runs(study_file):
    path = study_file()
    expected, text = ids(path), path.read_text()
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert ids(path) == expected
    path.write_text(text, "utf-16")
    with pytest.raises(kn.InputError, match="expected UTF-8"):
        ids(path)


def test_ids_follow_the_settings_and_not_their_spelling(study_file):
    expected = ids(study_file())
    assert len(expected) == 8
    assert ids(study_file(replace=("0.01, 0.1", "0.1, 0.01"))) == expected
    assert ids(study_file(replace=("epochs = 10", "restarts = 1\nepochs = 10"))) == expected
    assert ids(study_file(replace=("A small", "Another"))) == expected
    assert ids(study_file(repeats=5)) > expected
    assert not ids(study_file(replace=("epochs = 10", "epochs = 11"))) & expected
    assert not ids(study_file(replace=("repeats", "seed = 1\nrepeats"))) & expected


def test_ids_follow_the_contents_of_data_files_and_not_their_names(tmp_path):
    def study(name):
        data = {"kind": "files", "inputs": str(tmp_path / name), "targets": str(tmp_path / name)}
        return {"data": data, "network": {"kind": "can", "widths": [1, 1]}}

    for name in ("a.npy", "b.npy"):
        np.save(tmp_path / name, kn.random_states(1, 3, seed=0))
    before = ids(study("a.npy"))
    assert ids(study("b.npy")) == before
    np.save(tmp_path / "a.npy", kn.random_states(1, 3, seed=1))
    assert ids(study("a.npy")) != before


def test_a_dry_run_counts_runs_and_compilations(tmp_path, capsys):
    path = tmp_path / "graphs.toml"
    path.write_text("""
        repeats = 5
        data = "connected_line"
        network.widths = [3, 1]
        training.epochs = 10
        [axes]
        network = ["can", "qaoa"]
        strategy = ["constant", "delayed"]
        strategy-gamma.weak = { strategy.gamma = -0.1 }
        strategy-gamma.strong = { strategy.gamma = -1 }
        data.labelled = [2, 3, [0, 7]]
        training.learning_rate = [0.01, 0.1]
    """)
    assert main(["sweep", str(path), "--dry-run", "--out", str(tmp_path / "out")]) == 0
    # Delayed has no gamma, so there are three strategies and not four.
    runs = 5 * 2 * 3 * 3 * 2
    assert capsys.readouterr().out == f"runs: {runs}\nstill to do: {runs}\ncompilations: 2\n"
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("widths", [(2, 2), (3, 1), (2, 3, 2)])
def test_can_step_scales_the_angles_of_the_can_gates(widths):
    gates = [gate for gate in kn.CanDQNN(widths).circuit().gates if len(gate.qubits) == 2]
    expected = sorted(at for gate in gates for at in gate.parameters)
    assert np.flatnonzero(can_angles(widths)).tolist() == expected
