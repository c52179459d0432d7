"""The noiseless simulation."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ketnet.devices.base import Device, Edges, Probe, Readings
from ketnet.networks import channel
from ketnet.networks.base import Network
from ketnet.quantum import planar
from ketnet.quantum.distances import fidelity_to_roots, uhlmann
from ketnet.quantum.states import adjoint

_FEW = 32  # up to this many vertices, a product with a dense matrix beats indexing
_BLOCK = 4096  # this many edges stay in the cache


class Exact(Device):
    """Costs computed exactly, without noise or shots. This is the default device."""

    noisy = False

    @property
    def label(self) -> str:
        return "exact simulation"

    def probe(
        self, net: Network, inputs: np.ndarray, targets: np.ndarray, graph: bool = False
    ) -> Probe:
        roots = None
        if targets.ndim == 3:
            values, vectors = np.linalg.eigh(targets)
            roots = (vectors * np.sqrt(values.clip(0))[:, None]) @ adjoint(vectors)
        inputs, targets = planar.from_states(inputs), planar.from_states(targets)
        return _States(inputs=inputs, targets=targets, roots=roots)

    def __repr__(self) -> str:
        return "Exact()"


class _States(Probe):
    leaves = ("inputs", "targets", "roots")
    inputs: Any
    targets: Any
    roots: Any

    def read(self, net: Network, rows: Array | None, edges: Edges | None, key: Any) -> Readings:
        asked = self if rows is None else jax.tree.map(lambda leaf: leaf[rows], self)
        if asked.roots is None and edges is None:
            overlap = channel.overlaps(net.layers(), asked.inputs, asked.targets)
            return Readings(overlap, None, overlap, None)
        if edges is None:
            outputs, graph_cost = channel.outputs(net.layers(), asked.inputs), None
        else:
            outputs, graph_cost = self._with_graph(net, rows, edges)
        if asked.roots is None:
            targets = planar.projector_sum(asked.targets[:, None])
            overlap = (outputs * targets).sum(axis=(1, 2))
            return Readings(overlap, None, overlap, graph_cost)
        overlap, purity = ((outputs * x).sum(axis=(1, 2)) for x in (asked.targets, outputs))
        if net.training:  # where the fidelity is only recorded
            fidelity = fidelity_to_roots(planar.to_matrices(outputs), asked.roots)
        else:
            fidelity = uhlmann(planar.to_matrices(outputs), planar.to_matrices(asked.targets))
        return Readings(overlap, purity, fidelity, graph_cost)

    def _with_graph(self, net: Network, rows: Array | None, edges: Edges) -> tuple[Array, Array]:
        """The outputs of `rows`, and the graph cost."""
        count = len(self.inputs)
        if rows is not None and len(rows) + 2 * len(edges.left) < count:
            wanted = jnp.concatenate([rows, edges.left, edges.right])
            outputs = channel.outputs(net.layers(), self.inputs[wanted])
            left, right = jnp.split(outputs[len(rows) :], 2)
            return outputs[: len(rows)], _cost((left - right).reshape(len(left), -1), edges)
        outputs = channel.outputs(net.layers(), self.inputs)
        flat = outputs.reshape(count, -1)
        if count <= _FEW:
            gaps = (jax.nn.one_hot(edges.left, count) - jax.nn.one_hot(edges.right, count)) @ flat
            cost = _cost(gaps, edges)
        elif len(edges.left) <= _BLOCK:
            cost = _cost(flat[edges.left] - flat[edges.right], edges)
        else:
            blocks = (jnp.pad(x, (0, -len(x) % _BLOCK)).reshape(-1, _BLOCK) for x in edges)
            cost = _cost_in_blocks(flat, Edges(*blocks))
        return outputs if rows is None else outputs[rows], cost


def _cost(gaps: Array, edges: Edges) -> Array:
    return 2 * (edges.weights[:, None] * gaps**2).sum()


@jax.custom_jvp
def _cost_in_blocks(flat: Array, blocks: Edges) -> Array:
    """The graph cost, without holding a matrix for each edge, in the gradient either."""
    return lax.map(lambda edges: _cost(flat[edges.left] - flat[edges.right], edges), blocks).sum()


@_cost_in_blocks.defjvp
def _(primals: Any, tangents: Any) -> tuple[Array, Array]:
    flat, blocks = primals

    def add(gradient: Array, edges: Edges) -> tuple[Array, Array]:
        gaps = flat[edges.left] - flat[edges.right]
        pull = 4 * edges.weights[:, None] * gaps
        return gradient.at[edges.left].add(pull).at[edges.right].add(-pull), _cost(gaps, edges)

    gradient, costs = lax.scan(add, jnp.zeros_like(flat), blocks)
    return costs.sum(), jnp.vdot(gradient, tangents[0])
