"""Training networks on states."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from ketnet.data.pairs import StatePairs
from ketnet.devices.base import Device
from ketnet.errors import InputError, TrainingError
from ketnet.networks.base import Network
from ketnet.storage.atomic import FilePath
from ketnet.training.costs import StateCost
from ketnet.training.epochs import shape_of
from ketnet.training.graph.auto import Auto
from ketnet.training.graph.schedules import Ignore
from ketnet.training.loop import best_of, final_loss, optimise
from ketnet.training.objective import Run
from ketnet.training.optimizers import as_rule
from ketnet.training.preparation import as_device, batch_size_of, check, runs_of
from ketnet.training.strategy import Plan, Strategy
from ketnet.training.task import Fit, Task


def train(
    net: Network,
    data: StatePairs,
    *,
    test: StatePairs | None = None,
    validation: StatePairs | None = None,
    epochs: int | None = None,
    optimizer: Any = None,
    learning_rate: float | None = None,
    loss: Callable[[Any, Any], Any] | None = None,
    strategy: Strategy | None = None,
    device: Device | None = None,
    batch_size: int | None = None,
    restarts: int = 1,
    seed: int = 0,
    checkpoint: FilePath | None = None,
    callback: Callable[[Fit], Any] | None = None,
    progress: bool = True,
) -> Fit:
    """Train `net`, starting from its parameters. Ctrl-C returns the fit so far.

    The loss is 1 - fidelity for pure targets, and the Hilbert-Schmidt distance for mixed ones.

    Args:
        net: The network to start from.
        data: The training pairs, with their graph if they have one.
        test: Pairs that are only watched. They choose nothing.
        validation: Pairs whose loss chooses the epoch that is kept. Without `epochs`, training
            also stops when that loss no longer falls.
        epochs: Exactly this many epochs. By default, as many as convergence takes.
        optimizer: An Optax optimiser, a function like `optax.sgd` that makes one from
            `learning_rate`, or `QuantumBackprop`. The default is Adam.
        learning_rate: The step size; by default the network's own. A new one compiles nothing.
        loss: Your own `loss(outputs, targets)`: a real scalar from density matrices `(n, d, d)`
            and the data's targets, which may be None. It is minimised.
        strategy: How a graph is used; one of `ketnet.graph`, and by default `Auto()`.
        device: Where the cost is evaluated; one of `ketnet.devices`, and by default `Exact()`.
        batch_size: The number of pairs in a step. By default all, or 1,024 on a large graph.
        restarts: The number of starts, `net` included. The lowest training loss wins.
        seed: The seed of the other starts, the batches and the shot noise.
        checkpoint: A file that training is saved to, and resumed from if it exists.
        callback: Gets the `Fit` so far between chunks of epochs; returning True ends training.
        progress: Whether terminals and notebooks show a progress bar.

    Raises:
        TrainingError: The loss is no longer finite, or the device failed. The error's `fit`
            holds the last good network.
    """
    arguments = locals()
    task = Task(**{name: arguments[name] for name in Task.__dataclass_fields__})
    (fit,) = train_many([task], progress=progress)
    if fit.stopped == "failed" and fit.epochs < 0:
        raise TrainingError("the loss is not finite at the start", fit)
    if fit.stopped == "failed":
        raise TrainingError(
            f"the loss is not finite at epoch {fit.epochs + 1}; try a smaller learning rate. "
            "The error's `fit` holds the last good network",
            fit,
        )
    return fit


def train_many(tasks: Iterable[Task], progress: bool = False) -> list[Fit]:
    """Train many tasks. Those of one shape are one vectorised computation, spread over the cores.

    A task whose loss is no longer finite comes back with `stopped == "failed"`. Ctrl-C
    returns the tasks as they stand if all have begun, and otherwise raises `KeyboardInterrupt`.
    """
    tasks = list(tasks)
    for task in tasks:
        check(task)
    plans = _plans(tasks)
    runs = [runs_of(task, plan) for task, plan in zip(tasks, plans, strict=True)]
    groups = defaultdict(list)
    for at, task in enumerate(tasks):
        alone = task.checkpoint or task.callback or not as_device(task.device).traceable
        groups[at if alone or len(tasks) == 1 else _key(task, runs[at][0])].append(at)
    results: dict[int, Fit] = {}
    for members in groups.values():
        task, together = tasks[members[0]], [run for at in members for run in runs[at]]
        if any(fit.stopped == "interrupted" for fit in results.values()):
            raise KeyboardInterrupt
        fits = iter(_optimise(task, plans[members[0]], together, progress))
        for at in members:
            results[at] = _winner(list(islice(fits, len(runs[at]))), plans[at])
    return [results[at] for at in range(len(tasks))]


def shape_key(task: Task) -> Hashable:
    """A cheap key that is equal for tasks that share a compilation."""
    check(task)
    device = as_device(task.device)
    plain = replace(task, device=None, restarts=1)
    strategy = _strategy(task)
    if device.noisy:
        labels = None if task.test is None else len(task.test), len(task.data.labelled)
        extra: Any = device.shape_key(), type(strategy), labels
    else:
        extra = None
    return _key(task, runs_of(plain, None)[0]), extra


def _key(task: Task, run: Run) -> Hashable:
    return shape_of(run[:2]), as_rule(task.optimizer), task.epochs, batch_size_of(task)


def _strategy(task: Task) -> Strategy | None:
    if task.data.graph is None and task.strategy is None:
        return None
    if task.data.graph is not None:
        return task.strategy or Auto()
    if not isinstance(task.strategy, Auto | Ignore):
        raise InputError(
            f"strategy: {type(task.strategy).__name__} needs a graph, but the data have none; "
            "pass one as StatePairs(..., graph=)"
        )
    return None


def _plans(tasks: Sequence[Task]) -> list[Plan | None]:
    strategies = [_strategy(task) for task in tasks]
    pairs = list(zip(strategies, tasks, strict=True))
    trials = [strategy.trials(task) if strategy else () for strategy, task in pairs]
    fits = train_many([trial for own in trials for trial in own]) if any(trials) else []
    if any(fit.stopped == "interrupted" for fit in fits):
        raise KeyboardInterrupt
    stream = iter(fits)
    return [
        strategy.plan(task, list(islice(stream, len(own)))) if strategy else None
        for (strategy, task), own in zip(pairs, trials, strict=True)
    ]


def _optimise(task: Task, plan: Plan | None, runs: list[Run], progress: bool) -> list[Fit]:
    device, batch_size, objective = as_device(task.device), batch_size_of(task), runs[0].objective
    assert isinstance(objective, StateCost)

    def announce(entries: list[int]) -> None:
        assert task.epochs is not None
        asked = [objective.requests(first, task.epochs, batch_size) for first in entries]
        device.announce([request for own in asked for request in own if request.times])

    return optimise(
        runs,
        optimizer=task.optimizer,
        epochs=task.epochs,
        batch_size=batch_size,
        checkpoint=task.checkpoint,
        identity=task.checkpoint and _identity(task, objective, plan),
        callback=task.callback,
        announce=None if device.traceable else announce,
        progress=progress,
    )


def _identity(task: Task, objective: StateCost, plan: Plan | None) -> Any:
    """What tells a checkpoint of this task from that of any other."""
    # A probe that is not traceable keeps its states out of the pytree.
    sets = [x for x in (task.data, task.test, task.validation) if x is not None]
    states = [(pairs.inputs, pairs.targets, pairs.labelled) for pairs in sets]
    arrays = objective if objective.traceable else (objective.edges, objective.schedule)
    loss = task.loss and objective.own_loss(task.net, "train")
    net = type(task.net).__name__, task.net.widths, task.net.to_record()[1]
    return net, states, arrays, loss, as_device(task.device).label, plan and plan.name


def _winner(fits: list[Fit], plan: Plan | None) -> Fit:
    fit = replace(best_of(fits), restart_losses=tuple(map(final_loss, fits)))
    if any(other.stopped == "interrupted" for other in fits):
        fit = replace(fit, stopped="interrupted")
    if plan is None:
        return fit
    return replace(fit, strategy=plan.name, reason=plan.reason, unreached=plan.unreached)
