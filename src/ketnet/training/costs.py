"""The cost of a network on pairs of states, with or without a graph."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ketnet.devices.base import Edges, Probe, Readings, Request
from ketnet.errors import InputError
from ketnet.quantum.tree import is_traced
from ketnet.training.objective import Objective, Step
from ketnet.training.strategy import Schedule


class Pairs(NamedTuple):
    """Pairs of states on a device.

    Attributes:
        probe: The states.
        rows: The rows of the probe that the arrays below describe, or None for all.
        weights: Each row's weight in the loss.
        shares: Each row's weight in the mean fidelity: 0 for a guess.
        purities: `Tr(target^2)` of mixed targets, and otherwise None.
    """

    probe: Probe
    rows: Any
    weights: Any
    shares: Any
    purities: Any

    def batch(self, step: Step) -> "Pairs":
        """The pairs of one batch, weighted so that an epoch's mean loss is the whole loss."""
        if step.rows is None:
            return self
        taken = jax.tree.map(lambda leaf: jnp.asarray(leaf)[step.rows], self[1:])
        rows, weights, shares, purities = taken
        scale = step.mask * step.parts
        rows = step.rows if rows is None else rows
        return Pairs(self.probe, rows, weights * scale, shares * scale, purities)

    def scores(self, readings: Readings) -> tuple[Array, Array]:
        """The loss and the mean fidelity."""
        if readings.purity is None:
            losses = 1 - readings.overlap
        else:
            losses = readings.purity - 2 * readings.overlap + self.purities
        return (self.weights * losses).sum(), (self.shares * readings.fidelity).sum()


class OwnData(NamedTuple):
    """The states that a user's own loss sees."""

    inputs: Any
    targets: Any


class StateCost(Objective):
    """The infidelity for pure targets or the Hilbert-Schmidt distance for mixed ones, less
    `gamma` times the graph cost. A user's `loss` takes the place of the first part.

    `pairs`, `own` and the entries of `watched` are None where they do not apply. `own` holds the
    training and validation states for `loss`; `passing` the parameters of the identity cost.
    """

    leaves = ("pairs", "edges", "schedule", "watched", "own", "passing")
    pairs: Pairs
    edges: Edges | None
    schedule: Schedule | None
    watched: dict[str, Pairs]
    own: dict[str, OwnData]
    passing: Any
    loss: Callable[[Array, Any], Array] | None
    loss_version: str
    labelled: bool
    footprint: int

    def cost(self, net: Any, step: Step) -> tuple[Array, dict[str, Array], Any]:
        pairs, edges, entry = self.pairs.batch(step), self._edges(step), {}
        readings = pairs.probe.read(net, pairs.rows, edges, step.key)
        loss, fidelity = pairs.scores(readings)
        if self.labelled:
            entry["train_fidelity"] = fidelity
        if self.loss is not None:
            loss = self.own_loss(net, "train", step)
        memory = step.memory
        if readings.graph_cost is not None:
            entry["graph_cost"] = readings.graph_cost
        if readings.graph_cost is not None and self.schedule is not None:
            gamma, memory = self._gamma(self.schedule, step, readings.graph_cost)
            loss -= gamma * readings.graph_cost
        return loss, entry, memory

    def own_loss(self, net: Any, name: str, step: Step | None = None) -> Array:
        """The user's loss on the `train` or `validation` states, or on a step's batch of them."""
        assert self.loss is not None
        data = self.own[name]
        if step is not None and step.rows is not None and len(step.rows) < len(data.inputs):
            # A graph has more rows than labelled pairs, so those take turns at counting twice.
            rows = (step.rows + step.epoch) % len(data.inputs)
            data = jax.tree.map(lambda leaf: leaf[rows], data)
        return checked_loss(self.loss, net(data.inputs), data.targets)

    def _edges(self, step: Step) -> Edges | None:
        if self.edges is None:
            return None
        if not self.traceable and not self._pays_for_edges(step.epoch, step.rows is None):
            return None
        if step.rows is None:
            return self.edges
        if self.schedule is None:
            return None
        # The edges are in random order, and padded with weights of 0 to whole batches.
        count = len(self.edges.left)
        size = _edges_a_step(count, step.parts, len(step.rows))
        taken = ((step.epoch * step.parts + step.part) * size + jnp.arange(size)) % count
        batch = Edges(*(jnp.asarray(x)[taken] for x in self.edges))
        return batch._replace(weights=batch.weights * count / size)

    def _pays_for_edges(self, epoch: int, whole: bool) -> bool:
        """Whether the graph cost counts at this epoch, or sets gamma for later ones."""
        schedule = self.schedule
        assert schedule is not None
        return bool(_active(schedule, epoch)) or (whole and epoch == schedule.start)

    def _gamma(self, schedule: Schedule, step: Step, graph_cost: Array) -> tuple[Array, Array]:
        memory = step.memory
        if step.rows is None:
            cost = lax.stop_gradient(graph_cost)
            fresh = jnp.where(cost > 1e-12, -0.5 / cost.clip(1e-12), 0)
            memory = jnp.where(step.epoch == schedule.start, fresh, memory)
        gamma = jnp.where(schedule.normalised, memory, schedule.gamma)
        return jnp.where(_active(schedule, step.epoch), gamma, 0), memory

    def watch(self, net: Any, key: Any) -> dict[str, Array]:
        entry = {}
        for index, (name, pairs) in enumerate(sorted(self.watched.items())):
            seen = net.replace(parameters=self.passing) if name == "identity" else net
            noise = None if key is None else jax.random.fold_in(key, index)
            loss, fidelity = pairs.scores(pairs.probe.read(seen, pairs.rows, None, noise))
            entry[f"{name}_fidelity"] = fidelity
            if name == "validation":
                entry["validation_loss"] = loss
        if "validation" in self.own:
            entry["validation_loss"] = self.own_loss(net, "validation")
        return entry

    def requests(self, first: int, epochs: int, batch_size: int | None) -> list[Request]:
        """The readings that entries `first` to `epochs` of the history take, step by step."""
        pairs, entries, requests = self.pairs, range(first, epochs + 1), []
        parts = -(-self.size // (batch_size or self.size))
        counts: dict[tuple[bool, bool, bool], int] = {}
        for epoch in entries:
            calls = [(epoch, True, parts == 1 and epoch < epochs, 1)]
            calls += [(epoch - 1, False, True, parts)] * (parts > 1 and epoch > 0)
            for when, whole, gradient, times in calls:
                kind = whole, self.edges is not None and self._pays_for_edges(when, whole), gradient
                counts[kind] = counts.get(kind, 0) + times
        for (whole, graph, gradient), times in counts.items():
            rows, edges = pairs.rows, self.edges if graph else None
            if not whole:
                rows = np.arange(self.size)[:batch_size] if rows is None else rows[:batch_size]
                size = _edges_a_step(len(edges.left), parts, len(rows)) if edges else 0
                edges = edges and Edges(*(x[:size] for x in edges))
            requests.append(Request(pairs.probe, rows, edges, gradient, times))
        looks = sum(epoch % self.watch_every == 0 or epoch == epochs for epoch in entries)
        return requests + [
            Request(x.probe, x.rows, None, False, looks) for x in self.watched.values()
        ]

    def floored(self) -> bool:
        return self.loss is None

    def settled_from(self) -> int:
        return 0 if self.schedule is None else int(self.schedule.start)

    def cycle(self) -> int:
        return 1 if self.schedule is None else max(1, 2 * int(self.schedule.period))

    def memory(self, net: Any) -> int:
        return self.footprint


def checked_loss(loss: Callable[[Array, Any], Any], outputs: Array, targets: Any) -> Array:
    """The value of a user's loss."""
    try:
        value = jnp.asarray(loss(outputs, targets))
    except (TypeError, ValueError) as error:
        raise InputError(
            "loss: expected a function loss(outputs, targets), written in jax.numpy, that returns "
            f"a real scalar, but it raised {type(error).__name__}: {str(error).splitlines()[0]}"
        ) from error
    if value.shape or jnp.iscomplexobj(value):
        raise InputError(f"loss: expected a real scalar, got {value.dtype}{list(value.shape)}")
    return value.astype(float)


def _edges_a_step(count: int, parts: int, batch_size: int) -> int:
    """An epoch takes all edges, unless they would swamp its batches. Then they take turns."""
    return min(count // parts, max(batch_size, 1024))


def _active(schedule: Schedule, epoch: Any) -> Any:
    period = schedule.period
    maximum = jnp.maximum if is_traced(period) else max
    return (epoch >= schedule.start) & (epoch % maximum(2 * period, 1) >= period)
