from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import ketnet as kn
from ketnet.files import read_graph, read_pairs

EDGES = [(0, 1, 1.0), (1, 2, 2.5), (1, 3, 0.5)]
MATRIX = nx.to_numpy_array(nx.Graph([(i, j, {"weight": w}) for i, j, w in EDGES]))
NAMES = ["dee", "al", "cy", "bo"]


def listed(graph):
    return [(*ends, w) for ends, w in zip(graph.edges.tolist(), graph.weights, strict=True)]


def read_text(folder, text, states=4, **options):
    (folder / "graph.txt").write_bytes(text.encode())
    return read_graph(folder / "graph.txt", states, **options)


@pytest.mark.parametrize(
    ("text", "vertices"),
    [
        ("0 1 1\n1 2 2.5\n1 3 0.5\n", None),
        ("1,0,1\n0,1,1\n2,2,9\n2,1,2.5\n3,1,.5\n", None),
        ("\ufeffMy graph\r\n\r\nSource;Target;Weight\r\n0;1;1\r\n1;2;2,5\r\n1;3;0,5\r\n", None),
        ("from,to,weight,note\n0,1,1,a\n0,1,1,b\n1,2,2.5,c\n1,3,0.5,d\n3,1,0.5,e\n1,0,1,f", None),
        ("0\t1\t1,000\n1\t2\t2,500\n1\t3\t0,500\n", None),
        ("weight,to,from\n1,0,1\n2.5,1,2\n0.5,1,3\n", None),
        ("Source,Target,Type,Id,Weight\n0,1,Undirected,7,1\n1,2,x,8,2.5\n1,3,x,9,0.5", None),
        (pd.DataFrame(EDGES, columns=["u", "v", "w"]).to_csv(), None),
        ("0 1 {}\n1 2 {'colour': 'red', 'weight': 2.5}\n1 3 {'weight': 0.5}\n", None),
        ("0.0e+00 1.0e+00 1\n1.0e+00 2.0e+00 2.5\n1.0e+00 3.0e+00 0.5\n", None),
        ("1 2 1\n2 3 2.5\n2 4 0.5\n", "1..4"),
        ("dee al 1\nal cy 2.5\nal bo 0.5\n", NAMES),
        ("A title here, long\nfrom,to,weight\ndee,al,1\nal,cy,2.5\nal,bo,0.5\n", "dee,al,cy,bo"),
        ('"New York",7,1\n7,"a, b",2.5\n7,8,0.5\n', ["New York", 7, "a, b", 8]),
        ("0 1 0 0\n1 0 2.5 0.5\n0 2.5 0 0\n0 0.5 0 0\n", None),
        ("7 1 0 0\n0 0 2.5 0.5\n0 0 0 0\n0 0 0 0\n", NAMES),
        (pd.DataFrame(MATRIX).to_csv(), None),
        (pd.DataFrame(MATRIX).to_csv(index=False), None),
        (pd.DataFrame(MATRIX, NAMES, NAMES).iloc[::-1, ::-1].to_csv(), NAMES),
        (pd.DataFrame(MATRIX, NAMES, NAMES).iloc[::-1, ::-1].to_csv(index=False), NAMES),
    ],
)
def test_every_text_form_gives_the_same_graph(tmp_path, text, vertices):
    assert listed(read_text(tmp_path, text, vertices=vertices)) == EDGES


def test_binary_files_and_graphml_give_the_same_graph(tmp_path):
    np.save(tmp_path / "matrix.npy", MATRIX)
    np.savez(tmp_path / "a.npz", edges=EDGES, other=[1])
    sparse.save_npz(tmp_path / "sparse.npz", sparse.csr_array(MATRIX))
    io.savemat(tmp_path / "a.mat", {"A": MATRIX, "S": sparse.csc_array(MATRIX)})
    shuffled = nx.DiGraph([(j, i, {"weight": w}) for i, j, w in EDGES[::-1]])
    nx.write_graphml(shuffled, tmp_path / "a.graphml")
    nx.write_graphml(nx.relabel_nodes(shuffled, dict(enumerate(NAMES))), tmp_path / "b.graphml")
    for name in ("matrix.npy", "a.npz:edges", "sparse.npz", "a.mat:A", "a.mat:S", "a.graphml"):
        assert listed(read_graph(tmp_path / name, 4)) == EDGES
    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    graph = read_graph(tmp_path / "b.graphml", 4, vertices=tmp_path / "names.txt")
    assert (listed(graph), graph.names) == (EDGES, tuple(NAMES))
    with pytest.raises(kn.InputError, match="4 vertices, but there are 5 states"):
        read_graph(tmp_path / "a.graphml", 5)


def test_small_square_tables_are_told_apart(tmp_path):
    path = [(0, 1, 1), (1, 2, 1)]
    assert listed(read_text(tmp_path, "0 1 0\n1 0 1\n0 1 0", 3)) == path
    assert listed(read_text(tmp_path, "0 1\n1 2", 3)) == path
    assert listed(read_text(tmp_path, "1 2 1\n2 3 1\n3 2 1", 3, vertices="1..3")) == path
    assert listed(read_text(tmp_path, "source,target\n", 3)) == []


@pytest.mark.parametrize(
    ("text", "vertices", "message"),
    [
        ("1 2\n2 3\n3 4", None, "vertices 1 to 4, for 4 states.*--vertices 1..4"),
        ("1 2\n2 3\n1 3", None, "--vertices 1..4 or --vertices 0..3"),
        ("0 1\n2 9\n1 3", None, "vertices 0 to 9, for 4 states"),
        ("a b\nb c", None, "named vertices.*--vertices"),
        ("dee al\nal zed", NAMES, "'zed', which is not among"),
        ("0 1", "1..3", "each of the 4 states, got 3"),
        ("0 1", "0..99999999999", "at most 4 vertices"),
        ("0 1 -1\n1 2 1", None, "weight -1"),
        ("0 1\n1 2 2.5", None, "line 2: expected 2 cells"),
        ("dee al\nal cy 2", NAMES, "line 1: expected 3 cells"),
        ("0\t1\t1.5\n1\t2\t1,250", None, "line 2: cannot tell whether a comma"),
        ('dee,al,2\nal,cy,"1,250"', NAMES, "line 2: cannot tell whether a comma"),
        ("0 1 nan\n1 2 1", None, "weight nan"),
        ("0 1 1\n1 2 heavy", None, "line 2"),
        ("source,target,distance\n0,1,3", None, "call the column 'distance' weight"),
        ("0 1 0 0 0\n" * 5, None, "5 vertices, but there are 4 states"),
        ("0 1 0\n1 0 1\n0 1 0", None, "3 vertices, but there are 4 states"),
        ("0 1 0 0 0\n" * 2, None, r"got shape \(2, 5\)"),
    ],
)
def test_graphs_are_never_shifted_or_guessed(tmp_path, text, vertices, message):
    with pytest.raises(kn.InputError, match=message):
        read_text(tmp_path, text, vertices=vertices)


@pytest.mark.parametrize("shape", [(100, 100), (10_000, 2)])
def test_a_small_file_of_too_many_edges_is_refused(tmp_path, monkeypatch, shape):
    np.save(tmp_path / "a.npy", np.ones(shape, bool))
    monkeypatch.setenv("KETNET_MEMORY_GIB", "0.001")
    with pytest.raises(kn.InputError, match="10,000 edges would need"):
        read_graph(tmp_path / "a.npy", 100)


def test_xml_entities_are_refused(tmp_path):
    (tmp_path / "a.graphml").write_text('<!DOCTYPE a [<!ENTITY b "bbbb">]><graphml>&b;</graphml>')
    with pytest.raises(kn.InputError, match="entities"):
        read_graph(tmp_path / "a.graphml", 4)


@pytest.fixture
def states(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inputs, targets = kn.random_states(3, 4, seed=0), kn.random_states(1, 4, seed=1)
    np.savez("a.npz", x=inputs, y=targets, few=targets[[3, 1]], mask=[False, True, False, True])
    np.savetxt("labelled.txt", [3, 1])
    Path("sheet.csv").write_bytes(b"\xef\xbb\xbfKnown ones\r\n\r\nVertex\r\n3\r\n1\r\n")
    Path("names.csv").write_text("\n".join(["Name", *NAMES]))
    io.savemat("a.mat", {"known": [4.0, 2.0]})
    return inputs, targets


@pytest.mark.parametrize(
    "options",
    [
        {"labelled": "3,1"},
        {"labelled": "1 3"},
        {"labelled": [3, 1]},
        {"labelled": "labelled.txt"},
        {"labelled": "sheet.csv"},
        {"labelled": "a.npz:mask"},
        {"labelled": "a.mat:known", "vertices": "1..4"},
        {"labelled": "bo, al", "vertices": "names.csv"},
        {"labelled": "4,2", "vertices": "1-4"},
        {"labelled": "bo, al", "vertices": NAMES},
    ],
)
def test_hidden_targets_become_the_test_pairs(states, options):
    inputs, targets = states
    train, test = read_pairs("a.npz:x", "a.npz:y", **options)
    assert sorted(train.labelled) == [1, 3]
    np.testing.assert_array_equal(train.targets, targets[train.labelled])
    np.testing.assert_array_equal(test.inputs, inputs[[0, 2]])
    np.testing.assert_array_equal(test.targets, targets[[0, 2]])


def test_targets_of_the_labelled_alone_follow_their_order(states):
    train, test = read_pairs("a.npz:x", "a.npz:few", labelled="3,1")
    np.testing.assert_array_equal(train.targets, states[1][train.labelled])
    assert test is None


@pytest.mark.parametrize(
    ("targets", "options", "message"),
    [
        ("y", {"labelled": "1,4"}, "4 is not one of the 4 vertices"),
        ("y", {"labelled": "1,1"}, "1 is repeated; each of the 4"),
        ("y", {"labelled": "a.mat"}, "MATLAB counts from 1.*--vertices 1..4"),
        ("y", {"labelled": ""}, "at least one"),
        ("y", {"labelled": "3,2,1,0"}, "out of order"),
        ("few", {}, "each of the 4 inputs, got 2.*--labelled"),
        ("few", {"labelled": "0..2"}, "4 inputs or of the 3 labelled ones, got 2"),
        ("y", {"test_inputs": "a.npz:x"}, "both --test-inputs and --test-targets"),
        ("y", {"test_inputs": "a.npz:x", "test_targets": "a.npz:few"}, "4 test inputs, got 2"),
    ],
)
def test_pairs_that_do_not_match_are_refused(states, targets, options, message):
    with pytest.raises(kn.InputError, match=message):
        read_pairs("a.npz:x", f"a.npz:{targets}", **options)
