import numpy as np
import pytest

import ketnet as kn
from ketnet.data import similarity
from ketnet.quantum.states import density_matrices

STATES = [
    draw(qubits, 40, seed=0)
    for draw in (kn.random_states, kn.random_density_matrices)
    for qubits in (1, 2)
]


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(similarity, "WORKING_BYTES", 256 * 40 * 7)


def similarities(states):
    matrices = density_matrices(states)
    result = np.array(
        [[1 - np.trace((a - b) @ (a - b)).real / 2 for a in matrices] for b in matrices]
    )
    return result - 2 * np.eye(len(states))


@pytest.mark.parametrize("states", STATES)
def test_threshold_graph_matches_all_pairs(states):
    table = similarities(states)
    threshold = np.quantile(table, 0.8) + 1e-6
    graph = similarity.threshold_graph(states, threshold)
    np.testing.assert_array_equal(graph.adjacency().toarray(), table >= threshold)


@pytest.mark.parametrize("states", STATES)
def test_nearest_neighbour_graph_matches_all_pairs(states):
    table = similarities(states)
    near = table >= np.sort(table, axis=1)[:, [-3]]
    graph = similarity.nearest_neighbour_graph(states, 3)
    np.testing.assert_array_equal(graph.adjacency().toarray(), near | near.T)


@pytest.mark.parametrize("qubits", [1, 2])
def test_equal_states_are_neighbours(qubits):
    states = np.repeat(kn.random_states(qubits, 1, seed=0), 6, axis=0)
    assert len(similarity.threshold_graph(states, 1).edges) == 15
    assert similarity.nearest_neighbour_graph(states, 2).adjacency().sum(axis=1).min() >= 2


def test_bad_arguments_are_refused(monkeypatch):
    with pytest.raises(kn.InputError, match="threshold"):
        similarity.threshold_graph(STATES[0], 65)
    with pytest.raises(kn.InputError, match="fewer than the 40 states, got 40"):
        similarity.nearest_neighbour_graph(STATES[0], 40)
    monkeypatch.setenv("KETNET_MEMORY_GIB", "1e-5")
    for states in STATES[:2]:
        with pytest.raises(kn.InputError, match="bytes of memory"):
            similarity.threshold_graph(states, 0.01)
