import base64
import re
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
from matplotlib.figure import Figure

import ketnet as kn
from ketnet.report.bloch import bloch_vectors
from ketnet.report.graphs import layout
from ketnet.report.page import Badge, Page

HOSTILE = "<script>$\\x$"


@pytest.fixture
def ax():
    return Figure().add_subplot()


def drawn(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


def test_curves_show_what_was_measured_and_the_identity_cost(ax):
    history = {
        "loss": np.array([0.8, 0.5, 0.3]),
        "train_fidelity": np.array([0.2, 0.5, 0.7]),
        "identity_fidelity": np.array([0.75, np.nan, 0.77]),
    }
    assert kn.plots.learning_curves(kn.Fit(None, history, "epochs", 2), ax) is ax
    lines = drawn(ax)
    assert set(lines) == {"train", "identity cost"}
    np.testing.assert_array_equal(lines["train"], [[0, 0.2], [1, 0.5], [2, 0.7]])
    np.testing.assert_array_equal(lines["identity cost"], [[0, 0.75], [2, 0.77]])


def test_the_graph_cost_has_its_own_axis_so_that_the_loss_stays_visible(ax):
    history = {"loss": np.array([0.8, 0.3]), "graph_cost": np.array([9000.0, 4000.0])}
    kn.plots.cost_curves(kn.Fit(None, history, "epochs", 1), ax)
    left, right = ax.figure.axes
    assert left.get_ylim()[1] < 1
    np.testing.assert_array_equal(right.lines[0].get_ydata(), history["graph_cost"])


def test_many_pairs_become_one_short_curve_that_keeps_the_worst(ax):
    values = np.random.default_rng(0).uniform(0.5, 1, 100_000)
    values[777] = 0.01
    curve = drawn(kn.plots.fidelity_per_pair({"test": values}, ax))["test"]
    assert len(curve) <= 1500
    assert (curve[0, 1], curve[-1, 1]) == (0.01, values.max())


def test_the_drawing_has_a_dot_for_each_qubit_and_a_line_for_each_coupling(ax):
    kn.plots.network(kn.CanDQNN([2, 3, 1]), ax)
    assert [len(line.get_xdata()) for line in ax.lines] == [2, 3, 1]
    assert len(ax.collections[0].get_segments()) == 2 * 3 + 3 * 1


def test_bloch_vectors_are_the_pauli_expectations(ax):
    states = kn.random_density_matrices(1, 5, seed=0)
    paulis = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
    np.testing.assert_allclose(bloch_vectors(states), np.einsum("pij,nji->np", paulis, states).real)
    lines = drawn(kn.plots.bloch_sphere(states, states, labelled=[1, 4], ax=ax))
    np.testing.assert_array_equal(lines["labelled"], lines["target"][[1, 4]])
    with pytest.raises(kn.InputError, match="one qubit"):
        kn.plots.bloch_sphere(np.eye(4), ax=ax)


def test_each_vertex_has_the_colour_of_its_own_fidelity(ax):
    places = np.arange(8.0).reshape(4, 2)
    kn.plots.graph(nx.path_graph(4), [0.1, np.nan, 0.3, 0.4], [2], ax, positions=places)
    coloured = [dots for dots in ax.collections if dots.get_array() is not None]
    shown = [(dots.get_offsets()[:, 0].tolist(), dots.get_array().tolist()) for dots in coloured]
    assert shown == [([0, 6], [0.1, 0.4]), ([4], [0.3])]


@pytest.mark.parametrize("graph", [nx.path_graph(12), nx.path_graph(3000)])
def test_a_layout_keeps_neighbours_near(graph):
    places = layout(kn.graph.as_graph(graph))
    steps = np.linalg.norm(np.diff(places, axis=0), axis=1)
    assert steps.max() < np.linalg.norm(places[0] - places[-1]) / 4


@pytest.mark.parametrize("vertices", [1, 2, 5, 300])
def test_a_graph_without_edges_has_a_layout(vertices):
    places = layout(kn.graph.Graph(vertices))
    assert np.isfinite(places).all()
    assert len(np.unique(places, axis=0)) == vertices


def test_a_page_is_self_contained_and_keeps_text_as_text(tmp_path):
    page = Page(HOSTILE, HOSTILE)
    page.highlights({HOSTILE: 0.12345})
    page.table([HOSTILE], [[HOSTILE], [Badge(HOSTILE)], [np.nan]], HOSTILE)
    page.settings({HOSTILE: HOSTILE})
    with page.figure(HOSTILE, HOSTILE) as ax:
        kn.plots.graph(kn.graph.Graph(2, [(0, 1)], names=[HOSTILE, "名\0"]), [1, 1], ax=ax)
    page.write(tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<script" not in html
    assert not re.search(r'href|url\(|src="(?!data:)', html)
    assert html.count("&lt;script&gt;") == 13
    image = ElementTree.fromstring(base64.b64decode(re.search('base64,([^"]+)', html)[1]))
    assert HOSTILE in list(image.itertext())
