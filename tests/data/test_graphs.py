import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import ketnet as kn
from ketnet.data.graphs import Graph, as_graph

EDGES = [(0, 1, 2.0), (1, 3, 0.5), (2, 3, 1.0)]


def weighted(edges, kind=nx.Graph, nodes=range(5)):
    graph = kind()
    graph.add_nodes_from(nodes)
    graph.add_weighted_edges_from(edges)
    return graph


MATRIX = nx.to_numpy_array(weighted(EDGES))
FORMS = {
    "list": EDGES,
    "array of edges": np.array(EDGES),
    "some weights left out": [(0, 1, 2.0), (1, 3, 0.5), (2, 3)],
    "generator": (edge for edge in EDGES),
    "networkx": weighted(EDGES),
    "networkx, nodes added in another order": weighted(EDGES, nodes=[3, 4, 0, 2, 1]),
    "directed": weighted([(j, i, w) for i, j, w in EDGES], nx.DiGraph),
    "both directions": weighted([*EDGES, (1, 0, 2.0)], nx.DiGraph),
    "multigraph": weighted([*EDGES, (0, 1, 1.0)], nx.MultiGraph),
    "self-loop and weight 0": [*EDGES, (4, 4, 1.0), (0, 4, 0.0)],
    "matrix": MATRIX,
    "nested lists": MATRIX.tolist(),
    "lower triangle with a diagonal": np.tril(MATRIX) + np.eye(5),
    "sparse array": sparse.csr_array(MATRIX),
    "sparse matrix": sparse.lil_matrix(MATRIX),
    "mapping": {(i, j): w for i, j, w in EDGES},
    "edges with attributes": weighted(EDGES).edges(data=True),
    "frame of edges": pd.DataFrame(EDGES, columns=["from", "to", "weight"]),
    "frame": pd.DataFrame(MATRIX),
    "frame in another order": pd.DataFrame(MATRIX).iloc[[3, 4, 0, 2, 1], ::-1].rename(columns=str),
    "pickled": pickle.loads(pickle.dumps(as_graph(EDGES, 5))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_read_alike(form):
    graph = as_graph(FORMS[form], 5)
    assert graph.edges.tolist() == [[0, 1], [1, 3], [2, 3]]
    assert graph.weights.tolist() == [2, 0.5, 1]
    np.testing.assert_array_equal(graph.adjacency().toarray(), MATRIX)
    np.testing.assert_array_equal(nx.to_numpy_array(graph.to_networkx()), MATRIX)


@pytest.mark.parametrize("names", [[1, 2, 3, 4, 5], list("edcba"), [(0, i) for i in range(5)]])
def test_other_vertex_names_need_an_order(names):
    edges = [(names[i], names[j], w) for i, j, w in [*EDGES, (4, 4, 1)]]
    network = weighted(edges, nodes=names[::-1])
    for form in (edges, network, nx.to_pandas_adjacency(network)):
        with pytest.raises(kn.InputError, match="order="):
            as_graph(form, 5)
        graph = as_graph(form, 5, order=names)
        np.testing.assert_array_equal(graph.adjacency().toarray(), MATRIX)
        assert graph.rows([names[3], names[0]]).tolist() == [3, 0]


def test_a_named_graph_can_be_put_in_another_order():
    graph = as_graph([("a", "b")], order="abc")
    assert as_graph(graph, order="cba").edges.tolist() == [[1, 2]]


def test_small_tables_are_told_apart_or_refused():
    assert as_graph([[0, 1], [1, 2]], 3).edges.tolist() == [[0, 1], [1, 2]]
    assert as_graph([[0, 1], [1, 2]]).edges.tolist() == [[0, 1], [1, 2]]
    assert as_graph([[0, 1], [1, 0]], 2).edges.tolist() == [[0, 1]]
    assert as_graph([[0, 0, 1], [0, 0, 1], [1, 1, 0]], 3).edges.tolist() == [[0, 2], [1, 2]]
    assert as_graph([(0, 1, 0.5), (1, 2, 2), (0, 2, 1)], 3).weights.tolist() == [0.5, 1, 2]
    assert as_graph([(0, 1, 1), (1, 0, 1), (1, 1, 0)], 3).weights.tolist() == [1, 1, 1]
    with pytest.raises(kn.InputError, match="vertex 3, but the 3 states"):
        as_graph([(1, 2, 1), (2, 3, 1), (1, 3, 1)], 3)
    with pytest.raises(kn.InputError, match="adjacency matrix or a list of edges"):
        as_graph(np.array([[0, 1, 1], [1, 2, 1], [0, 2, 1]]), 3)


@pytest.mark.parametrize("empty", [[], np.zeros((4, 4)), nx.empty_graph(4)])
def test_a_graph_may_have_no_edge(empty):
    assert as_graph(empty, 4).edges.shape == (0, 2)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ([(0, 1, -2.0)], r"edge \(0, 1\) has the weight -2"),
        (-MATRIX, "has the weight -2"),
        ([(0, 1, np.nan)], "weight nan"),
        (1j * MATRIX, "weight 0.2j"),
        (weighted([(0, 1, "heavy")]), "numbers as weights"),
        ([(0, 1), (1, 5)], "edge 1 has the vertex 5, but the 5 states"),
        ([(-1, 1)], "vertex -1"),
        ([(0, 1.5)], "vertex 1.5"),
        ([0, 1, 2], "edge 0 is 0"),
        (nx.path_graph(4), "4 vertices, but there are 5 states"),
        (np.ones((6, 6)), "6 vertices, but there are 5 states"),
        (np.ones((5, 4)), r"square.*\(5, 4\)"),
        ("graph.txt", "ketnet.files"),
    ],
)
def test_bad_graphs_are_refused(graph, message):
    with pytest.raises(kn.InputError, match=message):
        as_graph(graph, 5)


def test_bad_orders_are_refused():
    with pytest.raises(kn.InputError, match="lacks the graph's vertex 'b'"):
        as_graph(nx.path_graph("ab"), order="ac")
    with pytest.raises(kn.InputError, match="3 vertices, but the graph has 2"):
        as_graph(nx.path_graph("ab"), order="abc")
    with pytest.raises(kn.InputError, match="different vertex names"):
        Graph(2, names="aa")


@pytest.mark.parametrize("edges", [0, 100, 170, 600])
def test_components_match_networkx(edges):
    graph = nx.gnm_random_graph(300, edges, seed=edges)
    part = as_graph(graph).components()
    found = [set(np.flatnonzero(part == number)) for number in range(part.max() + 1)]
    assert found == list(nx.connected_components(graph))
