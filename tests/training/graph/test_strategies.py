from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import optax
import pytest

import ketnet as kn
from ketnet.devices.base import Device
from ketnet.graph import (
    STRATEGIES,
    Alternating,
    Auto,
    Constant,
    Delayed,
    Graph,
    Ignore,
    Propagate,
    guess_targets,
)
from ketnet.quantum.states import density_matrices
from ketnet.training.train import shape_key

NET = kn.CanDQNN([3, 1], seed=0)
TRAIN, TEST = kn.datasets.connected_line(8, labelled=[1, 4, 7], seed=0)


def fit(strategy, data=TRAIN, epochs=12, **options):
    return kn.train(NET, data, strategy=strategy, epochs=epochs, learning_rate=0.05, **options)


def with_graph(graph):
    return kn.StatePairs(TRAIN.inputs, TRAIN.targets, TRAIN.labelled, graph)


def graph_cost(net, data):
    outputs, adjacency = np.asarray(net(data.inputs)), data.graph.adjacency().toarray()
    gaps = outputs[:, None] - outputs[None]
    return np.einsum("vw,vwij,vwji", adjacency, gaps, gaps).real


def gammas(result):
    """The weight that the graph cost had in each entry of the history."""
    history = result.history
    return (1 - history["train_fidelity"] - history["loss"]) / history["graph_cost"]


def test_backpropagation_matches_the_authors_code():
    ref = np.load(Path(__file__).parents[2] / "reference" / "graph_backprop_3-1.npz")
    known = ref["supervised"]
    data = kn.StatePairs(ref["inputs"], ref["targets"][known], known, ref["adjacency"])
    result = kn.train(
        kn.UnitaryDQNN.from_perceptrons([[ref["U_0_0"]]]),
        data,
        test=kn.StatePairs(ref["inputs"][data.unlabelled], ref["targets"][data.unlabelled]),
        optimizer=kn.QuantumBackprop(float(ref["ep"] / ref["lda"])),
        strategy=Constant(float(ref["gamma"]) / 2),  # their step follows half the cost they report
        epochs=20,
    )
    for ours, theirs in [
        (result.network.perceptrons[0][0], "Ufinal_0_0"),
        (result.network(ref["inputs"]), "outputs_final"),
        (result.history["train_fidelity"], "costs_supervised"),
        (result.history["test_fidelity"], "costs_test"),
        (result.history["graph_cost"], "costs_graph"),
    ]:
        np.testing.assert_allclose(ours, ref[theirs], rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", STRATEGIES)
def test_hidden_targets_cannot_change_the_network(name):
    targets = kn.random_states(1, 8, seed=1)
    networks = []
    for seed in (2, 3):
        targets[TRAIN.unlabelled] = kn.random_states(1, 5, seed)
        train, test = kn.datasets.on_graph(TRAIN.graph, targets, TRAIN.labelled)
        networks.append(fit(STRATEGIES[name](), train, test=test).network.parameters)
    np.testing.assert_array_equal(*networks)
    assert not np.allclose(networks[0], NET.parameters)


def test_the_graph_cost_uses_weights_and_drops_directions():
    edges = [(1, 0, 2.0), (2, 5, 0.25), (7, 3, 1.0), (4, 4, 9.0)]
    directed = nx.empty_graph(8, nx.DiGraph)
    directed.add_weighted_edges_from(edges)
    data = with_graph(directed)
    result = fit(Constant(-0.3), data)
    assert result.history["graph_cost"][-1] == pytest.approx(graph_cost(result.network, data))
    np.testing.assert_allclose(gammas(result), -0.3)


def test_the_graph_cost_and_its_gradient_are_right_on_many_edges():
    rng = np.random.default_rng(0)
    weights = np.triu(rng.random((120, 120)), 1)  # 7,140 edges
    data, _ = kn.datasets.on_graph(weights, kn.random_states(1, 120, rng), 120, qubits=3)
    direction, gamma = rng.standard_normal(NET.parameters.shape), -1e-3

    def loss(step):
        net = NET.with_parameters(NET.parameters + step * direction)
        outputs = np.asarray(net(data.inputs))
        overlaps = np.einsum("ni,nij,nj->n", data.targets.conj(), outputs, data.targets).real
        return 1 - overlaps.mean() - gamma * graph_cost(net, data)

    slope = (loss(1e-5) - loss(-1e-5)) / 2e-5
    train = partial(kn.train, NET, data, strategy=Constant(gamma), optimizer=optax.sgd)
    whole = train(epochs=1, learning_rate=1)
    assert whole.history["loss"][0] == pytest.approx(loss(0))
    assert (NET.parameters - whole.network.parameters) @ direction == pytest.approx(slope)
    # Fourteen tiny steps on batches go through all edges twice, and add up to the same gradient.
    moved = train(epochs=7, learning_rate=1e-7, batch_size=60).network.parameters
    assert (NET.parameters - moved) @ direction / 14e-7 == pytest.approx(slope, rel=0.01)


def test_the_default_gamma_does_not_depend_on_the_scale_of_the_weights():
    heavy = with_graph(Graph(8, TRAIN.graph.edges, 1000 * TRAIN.graph.weights))
    np.testing.assert_allclose(*(fit(Constant(), x).history["loss"] for x in (TRAIN, heavy)))
    np.testing.assert_allclose(gammas(fit(Constant(), kn.datasets.connected_clusters()[0])), -0.5)


def test_large_graphs_with_a_few_edges_more_share_a_compilation():
    rings = [nx.cycle_graph(40), nx.path_graph(40)]
    tasks = [kn.Task(NET, kn.datasets.on_graph(ring, qubits=3)[0]) for ring in rings]
    assert shape_key(tasks[0]) == shape_key(tasks[1])


def test_delayed_normalises_the_graph_cost_when_it_starts():
    result = fit(Delayed(5))
    gamma = -1 / (2 * result.history["graph_cost"][5])
    np.testing.assert_allclose(gammas(result), [0] * 5 + [gamma] * 8, atol=1e-12)
    plain = fit(Ignore()).history["train_fidelity"]
    np.testing.assert_allclose(result.history["train_fidelity"][:6], plain[:6])
    assert np.flatnonzero(abs(gammas(fit(Delayed()))) > 1e-9)[0] == 6
    assert "too late" in fit(Delayed(12)).reason


def test_alternating_switches_the_normalised_graph_cost():
    expected = np.where(np.arange(13) % 6 < 3, 0, -1 / (2 * graph_cost(NET, TRAIN)))
    np.testing.assert_allclose(gammas(fit(Alternating(3))), expected, atol=1e-12)


@pytest.mark.parametrize("mixed", [False, True])
def test_propagate_adds_the_weighted_loss_of_its_guesses(mixed):
    targets = kn.random_density_matrices(1, 3, seed=0) if mixed else TRAIN.targets
    data = kn.StatePairs(TRAIN.inputs, targets, TRAIN.labelled, TRAIN.graph)
    result = fit(Propagate(0.7), data)
    outputs = np.asarray(result.network(data.inputs))

    def losses(rows, states):
        states = density_matrices(states)
        if mixed:
            return np.sum(abs(outputs[rows] - states) ** 2, axis=(1, 2))
        return 1 - np.einsum("nij,nji->n", outputs[rows], states).real

    rows, guesses, confidence = guess_targets(data)
    expected = losses(data.labelled, targets).mean() + 0.7 * np.mean(
        confidence * losses(rows, guesses)
    )
    assert result.history["loss"][-1] == pytest.approx(expected)
    assert result.history["train_fidelity"][-1] == pytest.approx(
        kn.mean_fidelity(result.network, data.supervised())
    )


@pytest.mark.parametrize("name", STRATEGIES)
def test_a_graph_with_no_edge_adds_nothing(name):
    result = fit(STRATEGIES[name](), with_graph(Graph(8)))
    np.testing.assert_allclose(result.history["loss"], fit(Ignore()).history["loss"], atol=1e-9)


@pytest.mark.parametrize("strategy", [Delayed(2), Alternating(2)])
def test_a_graph_cost_of_zero_is_not_normalised(strategy):
    alike = kn.StatePairs(TRAIN.inputs[[0] * 8], TRAIN.targets, TRAIN.labelled, TRAIN.graph)
    plain = fit(Ignore(), alike).history["loss"]
    np.testing.assert_allclose(fit(strategy, alike).history["loss"], plain, atol=1e-9)


@pytest.mark.parametrize("strategy", [Constant(-0.1), Propagate()])
def test_batches_with_no_labelled_vertex_stay_finite(strategy):
    losses = fit(strategy, batch_size=1).history["loss"]
    assert np.isfinite(losses).all()
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("name", STRATEGIES)
def test_vertices_out_of_reach_are_counted(name):
    data = with_graph([(0, 1), (1, 4), (4, 7), (2, 3), (6, 7)])
    assert guess_targets(data).rows.tolist() == [0, 6]
    assert fit(STRATEGIES[name](), data).unreached == 3


@pytest.mark.parametrize(
    "make",
    [
        lambda: Constant(0.5),
        lambda: Constant(np.nan),
        lambda: Delayed(-1),
        lambda: Alternating(0),
        lambda: Propagate(-1),
    ],
)
def test_bad_settings_are_refused(make):
    with pytest.raises(kn.InputError, match="expected"):
        make()


def test_auto_is_the_default_and_propagates_when_inputs_say_nothing():
    train, test = kn.datasets.connected_line(8, labelled=5, seed=0)
    chosen, plain = fit(None, train, 200), fit(Ignore(), train, 200)
    assert chosen.strategy == "propagate"
    assert "On 5 held-out labels" in chosen.reason
    np.testing.assert_array_equal(
        chosen.history["loss"], fit(Propagate(), train, 200).history["loss"]
    )
    assert kn.mean_fidelity(chosen.network, test) > kn.mean_fidelity(plain.network, test) + 0.1


@pytest.mark.parametrize("labelled", [2, 5])
def test_auto_ignores_the_graph_when_inputs_determine_targets(labelled):
    pairs, _ = kn.datasets.random_unitary(1, train=30)
    graph = kn.graph.nearest_neighbour_graph(pairs.targets, 4)
    train, test = kn.datasets.on_graph(graph, pairs.targets, labelled, inputs=pairs.inputs)
    result = kn.train(kn.CanDQNN([1, 1], seed=0), train, epochs=300, learning_rate=0.05)
    assert result.strategy == "ignore"
    assert kn.mean_fidelity(result.network, test) > 0.99


def test_trials_see_only_labelled_pairs_and_have_no_side_effects():
    train, test = kn.datasets.connected_line(30, labelled=10, qubits=3)
    task = kn.Task(NET, train, test=test, device=Device(), checkpoint="run.npz", callback=print)
    trials = Auto().trials(task)
    for trial in trials:
        assert (trial.test, trial.device, trial.checkpoint, trial.callback) == (None,) * 4
        assert (len(trial.data), trial.data.graph) == (8, None)
    times_used = sum(np.isin(train.inputs[:, 0], trial.data.inputs[:, 0]) for trial in trials)
    np.testing.assert_array_equal(times_used, 4 * np.isin(range(30), train.labelled))


@pytest.mark.parametrize("labelled", [1, 2])
def test_auto_propagates_labels_that_are_too_few_to_hold_out(labelled):
    result = fit(Auto(), kn.datasets.connected_line(8, labelled)[0])
    assert result.strategy == "propagate"
    assert "too few" in result.reason


def test_an_own_loss_takes_the_graph_cost_but_no_guesses():
    def loss(outputs, targets):
        return outputs[:, 0, 0].real.mean()

    data = kn.StatePairs(TRAIN.inputs, None, graph=TRAIN.graph)
    start = loss(np.asarray(NET(data.inputs)), None)
    result = fit(Constant(-0.2), data, loss=loss, optimizer=optax.sgd)
    assert result.history["loss"][0] == pytest.approx(start + 0.2 * graph_cost(NET, data))
    assert "loss of your own" in Auto().plan(kn.Task(NET, data, loss=loss), ()).reason
    with pytest.raises(kn.InputError, match="loss of your own"):
        fit(Propagate(), loss=loss)
