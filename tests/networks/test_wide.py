"""The ways through wide CAN layers, each forced at sizes that the dense simulator can check."""

import dense
import jax
import numpy as np
import pytest

import ketnet as kn
from ketnet.networks import can, channel, grid
from ketnet.networks.columns import ColumnLayer
from ketnet.networks.grid import GridLayer
from ketnet.quantum import planar


def pairs(net, count=2):
    return [kn.random_states(net.widths[end], count, 1 - end) for end in (0, -1)]


def dense_overlaps(net, kets, targets, parameters=None):
    outputs = dense.outputs(net, kets, parameters)
    return np.einsum("ni,nij,nj->n", targets.conj(), outputs, targets).real


def check_each_way(net, ways):
    """`ways` gives the amplitudes of each pair from layers, kets and targets, in several ways."""
    kets, targets = pairs(net)
    direction = np.random.default_rng(0).normal(size=len(net.parameters))

    def overlaps(parameters):
        layers = net.with_parameters(parameters).layers()
        found = ways(layers, planar.from_kets(kets), planar.from_kets(targets))
        values = jax.numpy.stack([(x**2).sum(axis=(1, 2)) for x in found])
        return values.sum(axis=1), values

    def along(step):
        return dense_overlaps(net, kets, targets, net.parameters + step * direction).sum()

    gradients, values = jax.jit(jax.jacrev(overlaps, has_aux=True))(net.parameters)
    np.testing.assert_allclose(values - dense_overlaps(net, kets, targets), 0, atol=1e-13)
    np.testing.assert_allclose(gradients @ direction, dense.gradient(along, [0.0])[0], atol=1e-8)


@pytest.fixture
def by_columns(monkeypatch):
    monkeypatch.setattr(can, "_WIDE", 0)
    monkeypatch.setattr(ColumnLayer, "_cost", lambda *_, **__: -np.inf)


@pytest.mark.parametrize("split", [1, 2, 4])
def test_every_split_of_the_grid_gives_the_same_channel(split, monkeypatch):
    monkeypatch.setattr(GridLayer, "_cheapest", lambda self, cost: (0, split))

    def ways(layers, x, y):
        (layer,) = layers
        pushed, pulled = planar.inner(layer.push(x), y[:, None]), layer.pull(y)
        return pushed, planar.inner(pulled, x[:, None]), layer.project(x[:, None], y)

    check_each_way(kn.CanDQNN([4, 2]), ways)


@pytest.mark.parametrize("widths", [(1, 1), (1, 5), (5, 2), (4, 3), (2, 3, 2)], ids=str)
def test_columns_give_the_same_channel(widths, by_columns):
    def ways(layers, x, y):
        *hidden, last = layers
        x = hidden[0].push(x) if hidden else x[:, None]
        pushed = last.push(x.reshape(-1, x.shape[-1])).reshape(len(y), -1, y.shape[-1])
        return planar.inner(pushed, y[:, None]), last.project(x, y)

    check_each_way(kn.CanDQNN(widths), ways)


def test_columns_carry_density_matrices_through_a_deep_network(by_columns):
    net, states = kn.CanDQNN([2] * 6, start="thesis"), kn.random_density_matrices(2, 3, 0)
    found = jax.jit(lambda net: channel.outputs(net.layers(), planar.from_states(states)))(net)
    np.testing.assert_allclose(planar.to_matrices(found), dense.outputs(net, states), atol=1e-13)


def test_the_tail_may_come_before_or_after_the_meeting():
    def ways(layers, x, y):
        before, last = layers
        first, tail = (
            GridLayer(gates=gates, sizes=before.sizes._replace(outputs=4))
            for gates in (before.gates[:2], before.gates[2:])
        )
        pushed = last._head(2).push(first.push(x).reshape(-1, 8)).reshape(len(x), 4, 4, -1)
        meetings = grid._tail_first, grid._tail_last
        return [meet(pushed, last._pull_rows(y, 2), tail) for meet in meetings]

    check_each_way(kn.CanDQNN([2, 4, 3]), ways)


@pytest.mark.parametrize("widths", [(8, 4), (3, 9), (5, 5, 2), (3, 6, 3)], ids=str)
def test_training_on_twelve_qubits_follows_the_gates_one_by_one(widths):
    net = kn.CanDQNN(widths)
    kets, targets = pairs(net, 10)

    def loss(net):
        x, y = planar.from_kets(kets), planar.from_kets(targets)
        return 1 - channel.overlaps(kn.Network.layers(net), x, y).mean()

    fit = kn.train(net, kn.StatePairs(kets, targets), epochs=2, learning_rate=0.01)
    ends = list(map(jax.jit(loss), (net, fit.network)))
    np.testing.assert_allclose(np.array(fit.history["loss"])[[0, -1]], ends, atol=1e-13)
    # Adam's first step is the sign of the gradient, except where that is near zero.
    slopes = -jax.jit(jax.grad(loss))(net).parameters
    stepped = net.with_parameters(net.parameters + 0.01 * slopes / (abs(slopes) + 1e-8))
    assert jax.jit(loss)(stepped) == pytest.approx(fit.history["loss"][1], abs=1e-9)
