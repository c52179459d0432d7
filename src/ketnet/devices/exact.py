"""The noiseless simulation."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ketnet.devices.base import Device, Edges, Probe, Readings
from ketnet.networks import channel
from ketnet.networks.base import Network
from ketnet.quantum import planar
from ketnet.quantum.distances import uhlmann

_FEW = 32  # up to this many vertices, a product with a dense matrix beats indexing


class Exact(Device):
    """Costs computed exactly, without noise or shots. This is the default device."""

    noisy = False

    @property
    def label(self) -> str:
        return "exact simulation"

    def probe(
        self, net: Network, inputs: np.ndarray, targets: np.ndarray, graph: bool = False
    ) -> Probe:
        return _States(inputs=planar.from_states(inputs), targets=planar.from_states(targets))

    def __repr__(self) -> str:
        return "Exact()"


class _States(Probe):
    leaves = ("inputs", "targets")
    inputs: Any
    targets: Any

    def read(self, net: Network, rows: Array | None, edges: Edges | None, key: Array) -> Readings:
        inputs, targets = self.inputs, self.targets
        if rows is not None:
            inputs, targets = inputs[rows], targets[rows]
        layers, pure = net.layers(), targets.ndim == 2
        if pure and edges is None:
            overlap = channel.overlaps(layers, inputs, targets)
            return Readings(overlap, None, overlap, None)
        count = len(inputs)
        if edges is not None and rows is not None:
            ends = self.inputs[jnp.concatenate([edges.left, edges.right])]
            inputs = jnp.concatenate([inputs, ends])
        matrices = channel.outputs(layers, inputs)
        flat, graph_cost = matrices.reshape(len(inputs), -1), None
        if edges is not None:
            if rows is not None:
                left, right = jnp.split(flat[count:], 2)
                gaps = left - right
            elif count <= _FEW:
                gaps = (
                    jax.nn.one_hot(edges.left, count) - jax.nn.one_hot(edges.right, count)
                ) @ flat
            else:
                gaps = flat[edges.left] - flat[edges.right]
            graph_cost = 2 * (edges.weights[:, None] * gaps**2).sum()
        if pure:
            targets = planar.outer_sum(targets[:, None], targets[:, None])
        overlap = (flat[:count] * targets.reshape(count, -1)).sum(axis=1)
        if pure:
            return Readings(overlap, None, overlap, graph_cost)
        states = map(planar.to_matrices, (jax.lax.stop_gradient(matrices[:count]), targets))
        return Readings(overlap, (flat[:count] ** 2).sum(axis=1), uhlmann(*states), graph_cost)
