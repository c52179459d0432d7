import pickle

import networkx as nx
import numpy as np
import pytest

import ketnet as kn
from ketnet.data.graphs import as_graph

INPUTS, TARGETS = kn.random_states(2, 6, seed=0), kn.random_states(1, 6, seed=1)


def test_targets_follow_the_order_of_labelled():
    data = kn.StatePairs(INPUTS, TARGETS[[4, 1]], [4, 1], nx.path_graph(6))
    pairs = pickle.loads(pickle.dumps(data)).supervised()
    np.testing.assert_array_equal(pairs.inputs, INPUTS[[4, 1]])
    np.testing.assert_array_equal(pairs.targets, TARGETS[[4, 1]])
    assert (len(data), len(pairs), pairs.graph) == (6, 2, None)
    assert data.unlabelled.tolist() == [0, 2, 3, 5]


@pytest.mark.parametrize(
    "labelled", [range(1, 3), [1.0, 2.0], np.isin(range(6), [1, 2]), ["b", "c"]]
)
def test_labelled_may_be_indices_a_mask_or_names(labelled):
    graph = as_graph(nx.path_graph("abcdef"), order="abcdef")
    assert kn.StatePairs(INPUTS, TARGETS[:2], labelled, graph).labelled.tolist() == [1, 2]


def test_labels_on_a_graph_counted_from_one_are_never_shifted():
    graph = as_graph(nx.path_graph(range(1, 7)), order=range(1, 7))
    with pytest.raises(kn.InputError, match="rows or the graph's own vertex numbers"):
        kn.StatePairs(INPUTS, TARGETS[:2], [1, 2], graph)
    for labelled in (graph.rows([1, 2]), [0, 1], [True] * 2 + [False] * 4):
        assert kn.StatePairs(INPUTS, TARGETS[:2], labelled, graph).labelled.tolist() == [0, 1]
    grid = as_graph(nx.grid_2d_graph(2, 3), order=np.ndindex(2, 3))
    assert kn.StatePairs(INPUTS, TARGETS[:2], [(1, 0), (0, 1)], grid).labelled.tolist() == [3, 1]


def test_labelled_defaults_to_all_or_none():
    assert kn.StatePairs(INPUTS, TARGETS).labelled.tolist() == list(range(6))
    assert kn.StatePairs(INPUTS, None).labelled.tolist() == []


def test_pairs_cannot_be_changed():
    inputs = INPUTS.copy()
    data = kn.StatePairs(inputs, TARGETS)
    inputs[0] = 0
    np.testing.assert_array_equal(data.inputs, INPUTS)
    with pytest.raises(AttributeError):
        data.targets = None
    with pytest.raises(ValueError, match="read-only"):
        data.inputs[0] = 0


def test_a_split_parts_the_labelled_pairs():
    rest, held = kn.StatePairs(INPUTS, TARGETS).split(1 / 3, seed=1)
    assert (len(rest), len(held)) == (4, 2)
    whole = np.concatenate([np.hstack([part.inputs, part.targets]) for part in (rest, held)])
    assert set(map(tuple, whole)) == set(map(tuple, np.hstack([INPUTS, TARGETS])))


def test_a_split_keeps_the_graph_whole_and_hides_the_held_out_targets():
    rest, held = kn.StatePairs(INPUTS, TARGETS, graph=nx.path_graph(6)).split(0.01)
    assert (len(rest), len(rest.graph.edges), len(held)) == (6, 5, 1)
    np.testing.assert_array_equal(rest.targets, TARGETS[rest.labelled])
    np.testing.assert_array_equal(held.targets, TARGETS[rest.unlabelled])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((TARGETS[:2],), "each of the 6 inputs, got 2"),
        ((TARGETS, [0, 1]), "each of the 2 labelled inputs, got 6"),
        ((None, [0]), "each of the 1 labelled inputs, got 0"),
        ((TARGETS[:2], [0, 6]), "index 6 is out of range for 6 inputs"),
        ((TARGETS[:2], [0, -1]), "index -1 is out of range"),
        ((TARGETS[:2], [3, 3]), "index 3 is repeated.* 6 inputs"),
        ((TARGETS[:2], [0, 1.5]), "whole numbers"),
        ((TARGETS[:2], {0, 1}), "list of rows"),
        ((TARGETS[:2], [True, True]), "mask of length 6"),
        ((TARGETS, None, nx.path_graph(7)), "7 vertices, but there are 6 states"),
        (([[1, 0]] * 5 + [[1, 1]],), "targets: row 5 has norm"),
    ],
)
def test_bad_pairs_are_refused(arguments, message):
    with pytest.raises(kn.InputError, match=message):
        kn.StatePairs(INPUTS, *arguments)
