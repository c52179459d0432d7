"""What training asks of a device: overlaps of outputs with targets and with each other."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import jax
import numpy as np
from jax import Array

from ketnet.quantum.tree import Tree

if TYPE_CHECKING:
    from ketnet.networks.base import Network


class Edges(NamedTuple):
    """Undirected edges, each listed once. `left` and `right` are rows of a probe's inputs."""

    left: Any
    right: Any
    weights: Any


class Readings(NamedTuple):
    """What a probe measured, with one entry for each row that was asked for.

    Attributes:
        overlap: `Tr(output target)`.
        purity: `Tr(output^2)`, or None if the targets are kets.
        fidelity: The overlap, if the targets are kets. It is reported, never differentiated.
        graph_cost: `2 sum_edges weight Tr((output_left - output_right)^2)`, or None if no edges
            were given.
    """

    overlap: Array
    purity: Array | None
    fidelity: Array
    graph_cost: Array | None


class Probe(Tree):
    """States made ready on a device. Probes of one shape stack, so that runs go side by side."""

    def read(self, net: Network, rows: Array | None, edges: Edges | None, key: Any) -> Readings:
        """Measure `net` on the given rows (None for all), differentiably in its parameters.

        `key` is a JAX random key for shot noise.
        """
        raise NotImplementedError


class Request(NamedTuple):
    """A call of `Probe.read` that is going to be made `times` times."""

    probe: Probe
    rows: np.ndarray | None
    edges: Edges | None
    gradient: bool
    times: int


class Device:
    """Where a cost is evaluated."""

    #: Whether `Probe.read` can be compiled. If not, it is called step by step on concrete values.
    traceable: ClassVar[bool] = True
    #: Whether costs carry noise, so that the identity cost is worth tracking.
    noisy: ClassVar[bool] = True
    #: Epochs between two measurements of the test, validation and identity costs.
    watch_every: ClassVar[int] = 1

    @property
    def label(self) -> str:
        """The device in words. A simulation says that it is one."""
        raise NotImplementedError

    @property
    def stochastic(self) -> bool:
        """Whether readings carry shot noise."""
        return False

    def __sklearn_clone__(self) -> Device:
        """The folds of a search share their device, and so its budget of shots."""
        return self

    def shape_key(self) -> Hashable:
        """A cheap key that is equal for devices whose probes share a compilation."""
        return self.label

    def next_key(self) -> Array:
        """The random key for one measurement outside training."""
        return jax.random.key(0)

    def probe(
        self, net: Network, inputs: np.ndarray, targets: np.ndarray, graph: bool = False
    ) -> Probe:
        """Prepare checked batches of states, one target for each input.

        The probe serves networks that differ from `net` in their parameters only, and takes edges
        if `graph` is set.
        """
        raise NotImplementedError

    def announce(self, requests: Sequence[Request]) -> None:
        """Hear of all the work of a fit before it starts, to state its price or refuse it."""
