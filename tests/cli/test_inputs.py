"""Awkward numbers, files and graphs, each through the command."""

import csv
import json
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import dense
import networkx as nx
import numpy as np
import pytest
from scipy import io, sparse

import ketnet as kn
from ketnet.cli import main
from ketnet.storage.archive import read_archive, write_archive
from ketnet.storage.models import FORMAT, VERSION

KETS, TARGETS = kn.random_states(1, 6, seed=0), kn.random_states(1, 6, seed=1)
TRAIN = "train --inputs x.npy --targets y.npy --out run --force --restarts 1"
ON_GRAPH = f"{TRAIN} --network can --epochs 3 --labelled 0,2 --graph"
EDGES = [(0, 1, 1.0), (1, 2, 2.5), (3, 4, 0.5)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ketnet.report.training.Results.write", lambda *_: None)
    np.save("x.npy", KETS)
    np.save("y.npy", TARGETS)
    kn.save(kn.CanDQNN([1, 1], seed=0), "model.npz")


def trained(line):
    """The history and the summary of a run that must succeed."""
    assert main(line.split()) == 0
    rows = list(csv.DictReader(Path("run/history.csv").read_text().splitlines()))
    history = {name: np.array([float(row[name]) for row in rows]) for name in rows[0]}
    return history, json.loads(Path("run/summary.json").read_text())


def predicted(source, options=""):
    assert main(f"predict model.npz {source} --out outputs.npy --force {options}".split()) == 0
    return np.load("outputs.npy")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refusal(line, capsys):
    """The one line of a refusal, which must leave the disk as it was."""
    before = contents()
    assert main(line.split()) == 2
    (error,) = capsys.readouterr().err.splitlines()
    assert contents() == before
    assert not Path("run").exists()
    return error


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("targets", [KETS, dense.projectors(KETS)])
def test_a_pure_state_has_fidelity_1_with_itself(targets):
    np.save("y.npy", targets)
    kn.save(kn.CanDQNN([1, 1]).identity(), "model.npz")
    _, summary = trained(f"{TRAIN} --model model.npz --epochs 0")
    assert 1 - 1e-12 < summary["train_fidelity"] <= 1


@pytest.mark.parametrize("diagonal", [(0.5, 0.5, 0, 0), (0.25,) * 4])
def test_mixed_targets_with_repeated_eigenvalues_are_reached(diagonal):
    np.save("x.npy", kn.random_states(2, 1, seed=0))
    np.save("y.npy", [np.diag(diagonal)])
    history, _ = trained(f"{TRAIN} --widths 2-2 --epochs 600")
    assert np.isfinite(list(history.values())).all()
    output = kn.load("run/model.npz")(np.load("x.npy"))[0]
    np.testing.assert_allclose(output, np.diag(diagonal), atol=0.01)


@pytest.mark.parametrize("case", ["zero", "norm 100", "multiple of 1"])
def test_degenerate_starts_have_the_right_gradient(case):
    net = kn.UnitaryDQNN([1, 1], seed=0)
    if case == "multiple of 1":
        net = kn.QAOA([1, 1], generators=(2 * np.eye(2), [[0, 1], [1, 0]]), seed=0)
    else:
        net = net.with_parameters(net.parameters / np.linalg.norm(net.parameters) * 100)
        net = net.with_parameters(net.parameters * (case != "zero"))
    kn.save(net, "model.npz")
    trained(f"{TRAIN} --model model.npz --optimizer sgd --learning-rate 1 --epochs 1")

    def fidelity(parameters):
        outputs = dense.outputs(net, KETS, parameters)
        return np.einsum("ni,nij,nj->", TARGETS.conj(), outputs, TARGETS).real / len(KETS)

    step = kn.load("run/model.npz").parameters - net.parameters
    np.testing.assert_allclose(step, dense.gradient(fidelity, np.array(net.parameters)), atol=1e-8)


def test_long_backpropagation_saves_the_network_that_it_trained():
    history, summary = trained(f"{TRAIN} --optimizer backprop --epochs 100000")
    # The saved perceptrons are unitary by their form, so any drift would part these two figures.
    assert summary["train_fidelity"] == pytest.approx(history["train_fidelity"][-1], abs=1e-10)
    assert summary["train_fidelity"] > history["train_fidelity"][0]


def test_a_seed_gives_one_history_in_a_new_process_and_after_another_fit():
    line = f"{TRAIN} --network can --restarts 2 --batch-size 2 --epochs 3 --seed"
    subprocess.run([sys.executable, "-m", "ketnet", *line.split(), "5"], check=True)
    first = Path("run/history.csv").read_text()
    for seed in (6, 5):
        trained(f"{line} {seed}")
        assert (Path("run/history.csv").read_text() == first) == (seed == 5)


def test_qubit_0_is_the_most_significant():
    net = kn.CanDQNN([3, 2], seed=0)
    kn.save(net, "model.npz")
    Path("001.txt").write_text("0 1 0 0 0 0 0 0")
    np.testing.assert_allclose(predicted("001.txt"), dense.outputs(net, np.eye(8)[[1]]), atol=1e-12)


def test_every_kind_of_state_file_gives_the_same_outputs():
    np.savetxt("numpy.txt", KETS)
    np.savetxt("columns.txt", KETS.T, delimiter=",")
    np.savez("a.npz", x=KETS, vectors=KETS[:, :, None], rho=dense.projectors(KETS))
    np.save("single.npy", KETS.astype(np.complex64))
    for form in ("4", "5"):
        io.savemat(f"v{form}.mat", {"x": KETS.T}, format=form, do_compression=True)
    matlab = "".join(f"{a:.4f},{b:.4f}\r\n" for a, b in KETS).replace("j", "i")
    Path("matlab.csv").write_bytes(matlab.encode())
    sheet = "\ufeffStates;\r\n;\r\nUp;Down\r\n" + matlab.replace(",", ";").replace(".", ",")
    Path("sheet.csv").write_bytes(sheet.encode())
    expected = dense.outputs(kn.load("model.npz"), KETS)
    exact = [
        "x.npy",
        "numpy.txt",
        "columns.txt",
        "a.npz:x",
        "a.npz:vectors",
        "a.npz:rho",
        "v4.mat",
        "v5.mat:x",
    ]
    rounded = {"single.npy": 1e-6, "matlab.csv": 1e-3, "sheet.csv": 1e-3}
    for source, tolerance in (dict.fromkeys(exact, 1e-12) | rounded).items():
        outputs = predicted(source)
        np.testing.assert_allclose(outputs, expected, atol=tolerance, err_msg=source)
        np.testing.assert_allclose(np.trace(outputs, axis1=1, axis2=2), 1, atol=1e-12)


@pytest.mark.parametrize(
    ("states", "message"),
    [
        ([[1, 0], [1, 1], [0, 1]], "row 1 has norm 1.41421, expected 1; normalize=True"),
        ([[1, 0], [0, 0], [0, 1]], "row 1 is all zeros"),
        ([[1, 0], [np.nan, 1], [0, 1]], "row 1 holds NaN"),
        ([[1, 0, 0]], "row 0 has length 3"),
        ([np.eye(2) / 2, np.diag([2, -1]), np.eye(2) / 2], "row 1 is no density matrix"),
        ([[0.6, 0.8], [-0.8, 0.6]], "ambiguous"),
    ],
)
def test_what_is_no_state_is_refused_with_its_row(capsys, states, message):
    np.save("x.npy", states)
    for line in (TRAIN, "predict model.npz x.npy"):
        assert message in refusal(line, capsys)


def test_the_options_that_refusals_offer_work():
    Path("a.txt").write_text("6 8\n-8 6")
    rows = predicted("a.txt", "--normalize --layout rows")
    expected = dense.outputs(kn.load("model.npz"), [[0.6, 0.8], [-0.8, 0.6]])
    np.testing.assert_allclose(rows, expected, atol=1e-12)
    assert not np.allclose(predicted("a.txt", "--normalize --layout columns"), rows)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{TRAIN} --inputs none.txt", "none.txt: No such file"),
        (f"{TRAIN} --inputs none.mat:x", "none.mat: No such file"),
        (f"{TRAIN} --inputs .", "got a folder"),
        (f"{TRAIN} --inputs pickle.npy", "pickled"),
        (f"{TRAIN} --inputs model.npz", "several arrays"),
        (f"{TRAIN} --widths 16-16", "bytes of memory"),
        (f"{TRAIN} --widths 2-1", "x.npy: the first layer"),
        (f"{TRAIN} --widths wide", "such as 2-3-2"),
        (f"{TRAIN} --widths 1-0-1", "at least 1"),
        (f"{TRAIN} --layers 3", "--network qaoa"),
        (f"{TRAIN} --epochs -1", "epochs"),
        (f"{TRAIN} --learning-rate nan", "--learning-rate"),
        (f"{TRAIN} --validation 1.5", "--validation"),
        (f"{TRAIN} --network can --optimizer backprop", "UnitaryDQNN"),
        (f"{TRAIN} --labelled 2,6", "6 is not one of the 6 vertices"),
        (f"{TRAIN} --labelled 2,2", "repeated"),
        (f"{TRAIN} --strategy propagate", "--graph"),
        (f"{TRAIN} --graph path.txt --strategy best", "one of auto, ignore"),
        (f"{TRAIN} --graph path.txt --strategy constant:0.5", "gamma"),
        (f"{TRAIN} --graph negative.txt", "weight -1"),
        (f"{TRAIN} --graph from_one.txt", "--vertices 1..6"),
        (f"{TRAIN} --graph pickle.npy", "pickled"),
        (f"{TRAIN} --shots 100", "--backend"),
        (f"{TRAIN} --out path.txt/run", "is a file"),
        (f"{TRAIN} --model cut.npz", "truncated"),
        ("predict pickle.npy x.npy", "pickled"),
        ("predict cut.npz x.npy", "truncated"),
        ("predict newer.npz x.npy", "upgrade ketnet"),
        ("predict other.npz x.npy", "expected a ketnet-model file"),
        ("predict model.npz other.npz", "other.npz: the first layer"),
        ("predict model.npz x.npy --targets path.txt --normalize --layout rows", "6 inputs, got 2"),
        ("predict model.npz x.npy --out a.xyz", "ends in .npy"),
        ("predict model.npz x.npy --out y.npy", "--force"),
    ],
)
def test_bad_input_gives_one_line_and_status_2_and_changes_nothing(capsys, line, message):
    for name, text in {"path": "0 1\n1 2", "negative": "0 1 -1", "from_one": "5 6"}.items():
        Path(f"{name}.txt").write_text(text)
    Path("pickle.npy").write_bytes(pickle.dumps([1, 0]))
    Path("cut.npz").write_bytes(Path("model.npz").read_bytes()[:-30])
    np.savez("other.npz", x=np.eye(4))
    header, arrays = read_archive("model.npz", FORMAT, VERSION)
    write_archive("newer.npz", header | {"version": VERSION + 1}, arrays)
    assert message in refusal(line, capsys)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_input_past_the_limits_is_refused_under_a_memory_cap():
    header = {"descr": "<f8", "fortran_order": False, "shape": (2**27,)}
    write_archive("bomb.npz", read_archive("model.npz", FORMAT, VERSION)[0], {})
    with (
        zipfile.ZipFile("bomb.npz", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("parameters.npy", "w") as file,
    ):
        np.lib.format.write_array_header_1_0(file, header)
        for _ in range(2**6):
            file.write(bytes(2**24))
    for name in ("vast.txt", "vast.graphml", "vast.npy", "vast.mat"):
        with open(name, "wb") as file:
            if name == "vast.npy":  # this one would fit, but not its checked copies
                np.lib.format.write_array_header_1_0(file, header | {"shape": (2**28, 2)})
            file.write(b"MATLAB 5.0".ljust(124) + b"\0\1IM")
            file.truncate(2**32 + 2**10 if name == "vast.npy" else 2**34)  # takes no disk
    np.save("wide.npy", np.eye(1, 2**16))
    lines = {
        "predict bomb.npz x.npy": "would unpack",
        "predict model.npz bomb.npz:parameters": "would unpack",
        f"{TRAIN} --graph bomb.npz:parameters": "would unpack",
        f"{TRAIN} --inputs vast.txt": "bytes of memory",
        f"{TRAIN} --inputs vast.npy": "bytes of memory",
        f"{TRAIN} --inputs vast.mat": "bytes of memory",
        f"{TRAIN} --graph vast.graphml": "bytes of memory",
        f"{TRAIN} --inputs wide.npy --targets wide.npy": "bytes of memory",
        f"{TRAIN} --labelled 0..99999999999": "at most 6",
    }
    script = """
import resource, sys, jax.numpy, ketnet.cli.run
jax.numpy.zeros(1)
used = int(open("/proc/self/status").read().split("VmData:")[1].split()[0]) * 2**10
resource.setrlimit(resource.RLIMIT_DATA, (used + 2**28,) * 2)
sys.exit(any(ketnet.cli.main(line.split()) != 2 for line in sys.argv[1:]))
"""
    result = subprocess.run([sys.executable, "-c", script, *lines], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for message, error in zip(lines.values(), result.stderr.splitlines(), strict=True):
        assert message in error
    assert "run" not in os.listdir()


def test_every_kind_of_graph_file_gives_the_same_weighted_cost():
    graph = nx.empty_graph(6)
    graph.add_weighted_edges_from(EDGES)
    matrix = nx.to_numpy_array(graph)
    nx.write_edgelist(graph, "networkx.txt")
    nx.write_graphml(graph, "a.graphml")
    np.savetxt("matrix.csv", matrix, delimiter=",")
    sparse.save_npz("sparse.npz", sparse.csr_array(matrix))
    io.savemat("a.mat", {"A": sparse.csc_array(matrix)})
    Path("directed.txt").write_text("1 0 1\n1 2 2.5\n2 1 2.5\n4 3 0.5\n5 5 9")
    Path("from_one.csv").write_text("EndNodes_1,EndNodes_2,Weight\n1,2,1\n2,3,2.5\n4,5,0.5")
    Path("named.csv").write_bytes(b"From;To;Weight\r\na;b;1\r\nb;c;2,5\r\nd;e;0,5\r\n")
    rho = dense.outputs(kn.CanDQNN([1, 1], seed=0), KETS)
    cost = sum(2 * weight * np.linalg.norm(rho[i] - rho[j]) ** 2 for i, j, weight in EDGES)
    for source in (
        *("networkx.txt", "a.graphml", "matrix.csv", "sparse.npz", "a.mat:A", "directed.txt"),
        "from_one.csv --vertices 1..6 --labelled 1,3",
        "named.csv --vertices a,b,c,d,e,f --labelled a,c",
    ):
        history, summary = trained(f"{ON_GRAPH} {source} --strategy propagate")
        assert history["graph_cost"][0] == pytest.approx(cost), source
        assert (summary["graph"]["edges"], summary["graph"]["unreached"]) == (3, 3)


@pytest.mark.parametrize("strategy", ["constant", "delayed:1", "propagate"])
def test_a_graph_without_edges_adds_nothing(strategy):
    Path("none.csv").write_text("source,target\n")
    alone, _ = trained(f"{ON_GRAPH} none.csv --strategy ignore")
    history, summary = trained(f"{ON_GRAPH} none.csv --strategy {strategy}")
    np.testing.assert_allclose(history["train_fidelity"], alone["train_fidelity"])
    assert (history["graph_cost"].max(), summary["graph"]["unreached"]) == (0, 4)


def test_a_normalised_graph_cost_of_0_and_batches_without_a_label_stay_finite():
    np.save("x.npy", np.repeat(KETS[:1], 6, axis=0))
    np.savetxt("edges.txt", EDGES)
    history, _ = trained(f"{ON_GRAPH} edges.txt --strategy delayed:1 --batch-size 1")
    assert np.isfinite(list(history.values())).all()
    np.testing.assert_allclose(history["graph_cost"], 0, atol=1e-12)
    assert history["train_fidelity"][-1] > history["train_fidelity"][0]
