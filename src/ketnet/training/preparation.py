"""From a task's arguments to the runs that the loop trains."""

from functools import partial
from os import PathLike
from typing import Any

import jax
import numpy as np

from ketnet.data.pairs import StatePairs
from ketnet.devices.base import Device, Edges
from ketnet.devices.exact import Exact
from ketnet.errors import InputError, positive_number, whole_number
from ketnet.limits import require_memory
from ketnet.networks.base import Network
from ketnet.networks.unitary import UnitaryDQNN
from ketnet.quantum.states import density_matrices, kets_if_pure, purities
from ketnet.training.costs import OwnData, Pairs, StateCost, checked_loss
from ketnet.training.fingerprints import behaviour
from ketnet.training.loop import check_epochs
from ketnet.training.objective import Run
from ketnet.training.optimizers import QuantumBackprop, as_rule
from ketnet.training.strategy import Plan, Schedule, Strategy
from ketnet.training.task import Task

MAX_RESTARTS = 10_000
#: A graph with more vertices than this trains in batches of `GRAPH_BATCH`, unless told otherwise.
LARGE_GRAPH, GRAPH_BATCH = 4096, 1024
_PADDED = 32  # up to this many vertices, all sets of labels and all strategies have one shape


def check_pairs(net: Network, data: Any, name: str, *, targets: bool = True) -> None:
    """Refuse data that do not fit the network, or that lack `targets` where they are needed."""
    if not isinstance(net, Network):
        raise InputError(f"net: expected a network such as CanDQNN([2, 2]), got {net!r:.80}")
    if not isinstance(data, StatePairs):
        raise InputError(f"{name}: expected StatePairs(inputs, targets), got {type(data).__name__}")
    net.check_states(data.inputs, f"{name}.inputs", 0)
    if len(data.labelled):
        net.check_states(data.targets, f"{name}.targets", -1)
    elif targets:
        raise InputError(f"{name}: expected at least one target state, got none")


def as_device(device: Any) -> Device:
    """The `device` argument, checked."""
    if device is not None and not isinstance(device, Device):
        raise InputError(f"device: expected Exact(), Noisy(...) or Sampler(...), got {device!r}")
    return device or Exact()


def check(task: Task) -> None:
    """Refuse a task whose arguments are wrong, or do not go together."""
    if not isinstance(task, Task):
        raise InputError(f"tasks: expected Task(net, data, ...), got {task!r:.80}")
    if not isinstance(task.checkpoint, str | PathLike | None):
        raise InputError(f"checkpoint: expected the name of a file, got {task.checkpoint!r}")
    check_pairs(task.net, task.data, "data", targets=task.loss is None)
    if task.test is not None:
        check_pairs(task.net, task.test, "test")
    if task.validation is not None:
        check_pairs(task.net, task.validation, "validation", targets=task.loss is None)
    exact = isinstance(as_device(task.device), Exact)
    check_epochs(task.epochs, as_device(task.device).traceable)
    whole_number(task.seed, "seed", least=0)
    if whole_number(task.restarts, "restarts") > MAX_RESTARTS:
        raise InputError(f"restarts: expected at most {MAX_RESTARTS:,}, got {task.restarts:,}")
    if task.batch_size is not None:
        whole_number(task.batch_size, "batch_size")
    for name in ("loss", "callback"):
        if getattr(task, name) is not None and not callable(getattr(task, name)):
            raise InputError(f"{name}: expected a function, got {getattr(task, name)!r}")
    if task.loss is not None and not exact:
        raise InputError("loss: a loss of your own sees whole states, which only Exact can give")
    backprop = isinstance(as_rule(task.optimizer), QuantumBackprop)
    if backprop and not (isinstance(task.net, UnitaryDQNN) and exact):
        raise InputError(
            "optimizer: QuantumBackprop moves whole unitaries, so it needs a UnitaryDQNN on the "
            f"Exact device, got a {type(task.net).__name__} on {as_device(task.device).label}"
        )
    if task.learning_rate is not None:
        positive_number(task.learning_rate, "learning_rate")
        if task.optimizer is not None and not callable(task.optimizer):
            raise InputError(
                "learning_rate: this optimizer has a step size of its own; leave one of them out, "
                "or pass a function such as optimizer=optax.sgd"
            )
    if task.strategy is not None and not isinstance(task.strategy, Strategy):
        raise InputError(
            f"strategy: expected one of ketnet.graph, such as Propagate(), got {task.strategy!r}"
        )


def batch_size_of(task: Task) -> int | None:
    """The batch size that a task trains with."""
    large = task.data.graph is not None and len(task.data) > LARGE_GRAPH
    return task.batch_size or (GRAPH_BATCH if large else None)


def runs_of(task: Task, plan: Plan | None) -> list[Run]:
    """One run for each start of a checked task."""
    objective = _objective(task, plan or Plan("", ""))
    rate = task.learning_rate or getattr(task.optimizer, "step", task.net.learning_rate)
    runs = [Run(task.net, objective, rate, task.seed % 2**63)]
    for start in range(1, task.restarts):
        random = np.random.default_rng([task.seed, start])
        runs.append(Run(task.net.redrawn(random), objective, rate, int(random.integers(2**63))))
    return runs


def on_device(net: Network, data: StatePairs, device: Device, size: int = 0) -> Pairs:
    """The labelled pairs of `data`, repeated with weight 0 up to `size`."""
    assert data.targets is not None
    count = len(data.labelled)
    order = np.arange(max(size, count)) % count
    inputs = kets_if_pure(data.inputs[data.labelled[order]])
    targets = kets_if_pure(data.targets[order])
    mixed = targets.ndim == 3
    _require_memory(net, inputs, mixed)
    weights = (np.arange(len(order)) < count) / count
    probe = device.probe(net, inputs, targets)
    return Pairs(probe, None, weights, weights, purities(targets) if mixed else None)


def _require_memory(net: Network, inputs: np.ndarray, outputs: bool) -> None:
    needed = net.memory(len(inputs), mixed=inputs.ndim == 3, outputs=outputs)
    require_memory(needed, f"{net!r} on {len(inputs):,} states")


def _objective(task: Task, plan: Plan) -> StateCost:
    net, data, device = task.net, task.data, as_device(task.device)
    batch_size, schedule = batch_size_of(task), plan.schedule
    # Shots are only spent on what steers training; a simulation also records the graph cost.
    graph = data.graph if schedule is not None or not device.noisy else None
    padded = data.graph is not None and len(data) <= _PADDED and not batch_size and not device.noisy
    if padded and schedule is None:
        schedule = Schedule()
    inputs = kets_if_pure(data.inputs)
    targets, weights, shares = _supervision(net, data, plan)
    outputs = graph is not None or targets.ndim == 3 or task.loss is not None
    _require_memory(net, inputs, outputs)

    rows = np.flatnonzero(weights)
    if not len(rows) or (schedule is not None and device.traceable):
        rows = np.arange(len(data))
    if graph is None:
        probe, probed = device.probe(net, inputs[rows], targets[rows]), None
    else:
        probe = device.probe(net, inputs, targets, graph=True)
        probed = None if len(rows) == len(data) else rows
    mixed = purities(targets[rows]) if targets.ndim == 3 else None
    pairs = Pairs(probe, probed, weights[rows], shares[rows], mixed)

    edges = None
    if graph is not None:
        count = len(graph.edges)
        parts = -(-len(rows) // (batch_size or len(rows)))
        order = np.random.default_rng(task.seed).permutation(count) if parts > 1 else slice(None)
        # Whole batches, or else a round number, which lets similar graphs share a compilation.
        unit = parts if parts > 1 or device.noisy else max(32, 1 << count.bit_length() >> 4)
        size = 1 << max(4, (count - 1).bit_length()) if padded else -(-max(count, 1) // unit) * unit
        columns = (*graph.edges[order].T, graph.weights[order])
        edges = Edges(*(np.concatenate([x, np.zeros(size - count, x.dtype)]) for x in columns))

    watched, passing = _watched(task, device, len(data) if padded else 0)
    own = {"train": data, "validation": task.validation} if task.loss is not None else {}
    step = min(len(inputs), batch_size or len(inputs))
    return StateCost(
        pairs=pairs,
        edges=edges,
        schedule=schedule and _typed(schedule),
        watched=watched,
        own={name: _own(part) for name, part in own.items() if part is not None},
        passing=passing,
        loss=task.loss,
        loss_version=_loss_version(task),
        labelled=bool(len(data.labelled)),
        size=len(rows),
        traceable=device.traceable,
        stochastic=device.stochastic or not device.traceable,
        watch_every=device.watch_every,
        footprint=step * net.memory(mixed=inputs.ndim == 3, outputs=outputs),
    )


def _typed(schedule: Schedule) -> Schedule:
    """With the same types whatever the user wrote, so that schedules share a compilation."""
    gamma, normalised, start, period = schedule
    return Schedule(float(gamma), bool(normalised), int(start), int(period))


def _supervision(net: Network, data: StatePairs, plan: Plan) -> tuple[np.ndarray, ...]:
    """A target for every input, its weight in the loss, and its weight in the mean fidelity."""
    shares = np.zeros(len(data))
    shares[data.labelled] = 1 / max(1, len(data.labelled))
    known = np.eye(1, 1 << net.widths[-1])  # for rows whose weight is 0
    if data.targets is not None and len(data.labelled):
        known = kets_if_pure(data.targets)
    weights, guesses = shares.copy(), plan.guesses
    if guesses is not None and len(guesses.rows):
        guessed = kets_if_pure(guesses.targets)
        if guessed.ndim != known.ndim:
            known, guessed = density_matrices(known), density_matrices(guessed)
    targets = np.repeat(known[:1], len(data), axis=0).astype(complex)
    targets[data.labelled] = known[: len(data.labelled)]
    if guesses is not None and len(guesses.rows):
        targets[guesses.rows], weights[guesses.rows] = guessed, guesses.weights
    return targets, weights, shares


def _watched(task: Task, device: Device, size: int) -> tuple[dict[str, Pairs], Any]:
    """The pairs that are only measured, and the parameters of the identity cost if it applies."""
    sets, passing = {"test": task.test, "validation": task.validation}, None
    if device.noisy:
        try:
            passing = task.net.identity().parameters
        except InputError:
            pass  # these widths have no identity cost
        else:
            inputs = task.data.inputs[task.data.labelled]
            sets["identity"] = StatePairs(inputs, inputs)
    return {
        name: on_device(task.net, data, device, size)
        for name, data in sets.items()
        if data is not None and len(data.labelled)
    }, passing


def _loss_version(task: Task) -> str:
    if task.loss is None:
        return ""
    inputs, targets = _own(task.data)
    size = 1 << task.net.widths[-1]
    outputs = jax.ShapeDtypeStruct((len(inputs), size, size), complex)
    return behaviour(partial(checked_loss, task.loss), outputs, targets)


def _own(data: StatePairs) -> OwnData:
    if not len(data.labelled):
        return OwnData(data.inputs, None)
    return OwnData(data.inputs[data.labelled], data.targets)
