import networkx as nx
import numpy as np
import pytest

import ketnet as kn
from ketnet import datasets
from ketnet.data.similarity import threshold_graph


def overlaps(a, b):
    return abs(np.sum(a.conj() * b, axis=1)) ** 2


def test_random_unitary_applies_the_stated_unitary():
    train, test = datasets.random_unitary(3, train=5, test=7, seed=4)
    unitary = kn.random_unitary(3, seed=4)
    assert (len(train), len(test)) == (5, 7)
    for pairs in (train, test):
        np.testing.assert_allclose(pairs.targets.T, unitary @ pairs.inputs.T, atol=1e-12)
    more, same = datasets.random_unitary(3, train=6, test=7, seed=4)
    np.testing.assert_array_equal(more.inputs[:5], train.inputs)
    np.testing.assert_array_equal(same.inputs, test.inputs)


def test_corrupted_labels_spoils_only_its_share_of_the_training_targets():
    train, test = datasets.corrupted_labels(2, train=50, test=9, seed=1, share=0.3)
    unitary = kn.random_unitary(2, seed=1)
    assert np.sum(overlaps(train.inputs @ unitary.T, train.targets) < 1 - 1e-9) == 15
    np.testing.assert_allclose(overlaps(test.inputs @ unitary.T, test.targets), 1)


def test_noisy_channel_is_one_linear_map_with_mixed_outputs():
    train, test = datasets.noisy_channel(2, train=30, test=5, noise=0.3)
    flat = [
        np.einsum("ni,nj->nij", p.inputs, p.inputs.conj()).reshape(-1, 16) for p in (train, test)
    ]
    channel = np.linalg.lstsq(flat[0], train.targets.reshape(-1, 16))[0]
    np.testing.assert_allclose(flat[1] @ channel, test.targets.reshape(-1, 16), atol=1e-9)
    choi = channel.reshape(4, 4, 4, 4).transpose(0, 2, 1, 3).reshape(16, 16)
    assert np.sum(np.linalg.eigvalsh(choi) > 1e-9) == 2
    assert np.linalg.eigvalsh(train.targets)[:, -1].max() < 1 - 1e-3


def test_noisy_ghz_has_independent_noise_and_clean_test_targets():
    train, test = datasets.noisy_ghz(3, train=4000, test=50, flip=0.2)
    ghz = np.array([[1, 0, 0, 0, 0, 0, 0, 1]]) / np.sqrt(2)
    intact = 0.8**3 + 0.2**3
    np.testing.assert_allclose(overlaps(test.targets, ghz), 1)
    assert overlaps(test.inputs, ghz).mean() < 0.8
    assert overlaps(train.inputs, ghz).mean() == pytest.approx(intact, abs=0.03)
    assert overlaps(train.targets, ghz).mean() == pytest.approx(intact, abs=0.03)
    same = intact**2 + (1 - intact) ** 2 / 3
    assert overlaps(train.inputs, train.targets).mean() == pytest.approx(same, abs=0.03)


@pytest.mark.parametrize(
    ("make", "threshold", "steps", "edges"),
    [
        (datasets.connected_clusters, 0.65, [0, 1, 2, 3, 8, 13, 14, 15], 11),
        (datasets.connected_line, 0.9, range(8), 7),
    ],
)
def test_eight_vertices_give_the_graphs_of_the_thesis(make, threshold, steps, edges):
    train, test = make(8, labelled=8)
    kets = np.array([[steps[-1] - i, i] for i in steps])
    np.testing.assert_allclose(train.targets, kets / np.linalg.norm(kets, axis=1, keepdims=True))
    np.testing.assert_array_equal(
        train.graph.edges, threshold_graph(train.targets, threshold).edges
    )
    assert (len(train.graph.edges), train.inputs.shape, test) == (edges, (8, 8), None)


@pytest.mark.parametrize("size", [3, 4, 5, 9, 16, 51])
def test_the_shapes_hold_at_every_size(size):
    line = datasets.connected_line(size, 1, qubits=2)[0]
    assert nx.utils.edges_equal(line.graph.to_networkx().edges, nx.path_graph(size).edges)
    assert line.inputs.shape == (size, 4)
    graph = datasets.connected_clusters(size, 1)[0].graph.to_networkx()
    assert nx.is_connected(graph)
    assert graph.degree(size // 2) == 2
    graph.remove_node(size // 2)
    parts = [graph.subgraph(part) for part in nx.connected_components(graph)]
    assert [len(part) for part in parts] == [size // 2, (size - 1) // 2]
    assert all(len(part.edges) == len(part) * (len(part) - 1) // 2 for part in parts)


def test_random_inputs_grow_with_the_graph_up_to_six_qubits():
    assert [datasets.connected_line(n)[0].inputs.shape[1] for n in (8, 9, 10_000)] == [8, 16, 64]


def test_the_test_set_holds_the_hidden_targets():
    whole, _ = datasets.connected_line(8, 8, seed=3)
    train, test = datasets.connected_line(8, [5, 0], seed=3)
    np.testing.assert_array_equal(train.targets, whole.targets[[5, 0]])
    np.testing.assert_array_equal(test.inputs, whole.inputs[train.unlabelled])
    np.testing.assert_array_equal(test.targets, whole.targets[train.unlabelled])


def test_states_go_on_named_vertices_by_name():
    targets = {2: [0, 1], 3: [0.6, 0.8], 1: [1, 0]}
    train, test = datasets.on_graph(nx.path_graph([3, 1, 2]), targets, labelled=[1, 2])
    assert [train.graph.names[row] for row in train.labelled] == [1, 2]
    np.testing.assert_array_equal(train.targets, [[1, 0], [0, 1]])
    np.testing.assert_array_equal(test.targets, [[0.6, 0.8]])
    masked, _ = datasets.on_graph(nx.path_graph([3, 1, 2]), targets, [False, True, True])
    np.testing.assert_array_equal(masked.labelled, train.labelled)
    with pytest.raises(kn.InputError, match="order="):
        datasets.on_graph(nx.path_graph([3, 1, 2]), list(targets.values()), labelled=1)


def test_generated_targets_are_smooth_but_not_constant():
    train, _ = datasets.on_graph(nx.grid_2d_graph(12, 12), labelled=144, qubits=1)
    left, right = train.graph.edges.T
    assert overlaps(train.targets[left], train.targets[right]).mean() > 0.9
    assert np.mean(abs(train.targets.conj() @ train.targets.T) ** 2) < 0.6


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (datasets.connected_line, {"labelled": 9}, "at most the 8 vertices, got 9"),
        (datasets.connected_line, {"labelled": [8]}, "index 8 is out of range for 8"),
        (datasets.connected_line, {"labelled": []}, "labelled: .*at least 1"),
        (datasets.connected_clusters, {"vertices": 2}, "at least 3, got 2"),
        (datasets.connected_clusters, {"vertices": 10**6}, "bytes of memory"),
        (datasets.random_unitary, {"qubits": 30}, "bytes of memory"),
        (datasets.random_unitary, {"train": 0}, "train"),
        (datasets.noisy_ghz, {"flip": 20}, "flip: expected a number from 0 to 1"),
        (datasets.on_graph, {"graph": nx.path_graph(2), "targets": {0: [1, 0]}}, "none for 1"),
    ],
)
def test_bad_arguments_are_refused(make, arguments, message):
    with pytest.raises(kn.InputError, match=message):
        make(**arguments)
