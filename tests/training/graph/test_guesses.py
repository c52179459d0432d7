import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ketnet as kn
from ketnet.data import interpolation
from ketnet.data.graphs import Graph, as_graph
from ketnet.graph import guess_targets
from ketnet.quantum.states import density_matrices


@pytest.fixture(autouse=True, scope="module", params=["dense", "sparse"])
def solver(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "sparse":
            patch.setattr(interpolation, "_SMALL", 0)
        yield


def on(graph, targets, labelled):
    graph = as_graph(graph)
    return kn.StatePairs(np.tile([1, 0], (graph.vertices, 1)), targets, labelled, graph)


def overlaps(a, b):
    return abs(np.sum(a.conj() * b, axis=1)) ** 2


def dense_spline(adjacency, known, values):
    degrees = adjacency.sum(axis=1)
    laplacian = np.diag(degrees) - adjacency
    energy = laplacian @ np.diag(1 / degrees) @ laplacian + 0.01 * laplacian
    free = np.delete(np.arange(len(adjacency)), known)
    field = np.zeros((len(adjacency), values.shape[1]))
    field[known] = values
    field[free] = np.linalg.solve(energy[free][:, free], -energy[free][:, known] @ values)
    centre = field.mean(axis=0)
    around = (adjacency @ field / degrees[:, None])[known] - centre
    contrast = np.sum(around * (values - centre)) / np.sum((values - centre) ** 2)
    return free, centre + (field[free] - centre) / (
        np.clip(contrast, 0.01, 1) if contrast > 0 else 1
    )


@given(st.integers(0, 1000), st.integers(1, 3), st.integers(2, 6), st.booleans())
def test_guesses_match_a_dense_solve(seed, qubits, labels, mixed):
    rng = np.random.default_rng(seed)
    edges = list(nx.connected_watts_strogatz_graph(14, 4, 0.3, seed=seed).edges)
    graph = Graph(14, edges, rng.uniform(0.1, 3, len(edges)))
    known = rng.permutation(14)[:labels]
    targets = (kn.random_density_matrices if mixed else kn.random_states)(qubits, labels, rng)
    rows, guesses, confidence = guess_targets(on(graph, targets, known))

    flat = density_matrices(targets).reshape(labels, -1).view(float)
    free, field = dense_spline(graph.adjacency().toarray(), known, flat)
    values, vectors = np.linalg.eigh(field.view(complex).reshape(-1, 2**qubits, 2**qubits))
    values = values.clip(0) / values.clip(0).sum(axis=1, keepdims=True)
    np.testing.assert_array_equal(rows, free)
    if mixed:
        expected = np.einsum("nik,nk,njk->nij", vectors, values, vectors.conj())
        np.testing.assert_allclose(guesses, expected, atol=1e-5)
    else:
        np.testing.assert_allclose(overlaps(guesses, vectors[:, :, -1]), 1, atol=1e-5)
        np.testing.assert_allclose(confidence, values[:, -1] - values[:, -2], atol=1e-5)


def test_a_vertex_halfway_between_two_labels():
    _, guesses, confidence = guess_targets(on(nx.path_graph(3), [[1, 0], [0.5**0.5] * 2], [0, 2]))
    assert overlaps(guesses, [np.cos(np.pi / 8), np.sin(np.pi / 8)]) == pytest.approx(1)
    assert confidence == pytest.approx(0.5**0.5)
    assert guess_targets(on(nx.path_graph(3), np.eye(2), [0, 2])).weights == pytest.approx(0)
    thermal = [np.diag([0.9, 0.1]), np.diag([0.3, 0.7])]
    guess = guess_targets(on(nx.path_graph(3), thermal, [0, 2])).targets[0]
    np.testing.assert_allclose(guess, np.diag([0.6, 0.4]), atol=1e-9)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_the_heavier_edge_wins_at_any_scale(scale):
    edges = [(0, 1, scale), (1, 2, 3 * scale)]
    assert overlaps(guess_targets(on(edges, np.eye(2), [0, 2])).targets, [0, 1]) == pytest.approx(1)


def test_an_edge_that_is_lost_in_rounding_still_carries_its_label():
    edges = [(0, 1, 1e-40), (1, 2, 1), (2, 3, 1), (0, 4, 1)]
    guesses = guess_targets(on(edges, [[0.6, 0.8]], [0])).targets
    np.testing.assert_allclose(overlaps(guesses, [0.6, 0.8]), 1)


def test_projectors_give_the_same_guesses_as_kets():
    train, _ = kn.datasets.connected_line(8, 3)
    as_matrices = on(train.graph, density_matrices(train.targets), train.labelled)
    expected = density_matrices(guess_targets(train).targets)
    np.testing.assert_allclose(guess_targets(as_matrices).targets, expected, atol=1e-6)


def test_each_component_takes_only_its_own_labels():
    graph = Graph(8, [(0, 1), (1, 2), (3, 4), (5, 6)])
    targets = kn.random_states(2, 2, seed=0)
    rows, guesses, confidence = guess_targets(on(graph, targets, [6, 0]))
    assert rows.tolist() == [1, 2, 5]
    np.testing.assert_allclose(overlaps(guesses, targets[[1, 1, 0]]), 1)
    np.testing.assert_allclose(confidence, 1)


def test_few_labels_do_not_wash_out_on_a_large_graph():
    states = kn.random_states(1, 3000, seed=0)
    graph = kn.graph.nearest_neighbour_graph(states, 10)
    train, test = kn.datasets.on_graph(graph, states, labelled=10, qubits=1)
    assert overlaps(guess_targets(train).targets, test.targets).mean() > 0.93

    communities = nx.planted_partition_graph(2, 300, 0.06, 0.004, seed=0)
    states = np.repeat([[1, 0], [0, 1]], 300, axis=0)
    train, test = kn.datasets.on_graph(communities, states, [0, 1, 2, 3, 599], qubits=1)
    assert overlaps(guess_targets(train).targets, test.targets).mean() > 0.9


def test_a_solve_that_is_cut_short_still_follows_the_labels(monkeypatch):
    monkeypatch.setattr(interpolation, "_WORK", 0)
    train, test = kn.datasets.connected_line(5000, range(0, 5000, 499), qubits=1)
    assert overlaps(guess_targets(train).targets, test.targets).min() > 0.98
