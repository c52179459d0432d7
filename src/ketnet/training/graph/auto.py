"""Choosing between ignoring the graph and propagating over it, by holding out labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ketnet.data.pairs import StatePairs
from ketnet.quantum.distances import fidelity
from ketnet.quantum.random import generator
from ketnet.quantum.states import density_matrices
from ketnet.training.graph.propagate import NOTHING_TO_GUESS, Propagate, guess_targets
from ketnet.training.graph.schedules import plan_for
from ketnet.training.preparation import batch_size_of
from ketnet.training.strategy import Plan, Strategy
from ketnet.training.task import Fit, Task

_FOLDS = 5
_ENOUGH_HELD_OUT = 32
_LEAST_LABELS = 3  # a guess from one remaining label is that label, whatever the graph
_MARGIN = 0.9  # propagating by mistake costs more than ignoring the graph by mistake
_SMOOTH = 1 / 3  # outputs that know nothing of the graph have a roughness near 1
_SAMPLED_EDGES = 1024


@dataclass(frozen=True)
class Auto(Strategy):
    """`Propagate` if the graph predicts held-out labels better than the inputs do, else `Ignore`.

    Each of up to five folds hides a fifth of the labels. A network trained on the other labelled
    pairs, without the graph, then competes with `guess_targets` on the hidden ones. The
    guesses win if their infidelity is at least a tenth lower. The folds run side by side in the
    exact simulation, whatever the device, and never see the test data.

    With one or two labels no fold can tell. `Propagate` then runs, unless a network trained without
    the graph already gives neighbours similar outputs. With a loss of your own there is nothing to
    compare, and the graph is not used.
    """

    def trials(self, task: Task) -> Sequence[Task]:
        data = task.data
        if task.loss is not None or not len(data.reached):
            return ()
        plain = replace(task, test=None, strategy=None, device=None, checkpoint=None, callback=None)
        plain = replace(plain, batch_size=batch_size_of(task))
        return [replace(plain, data=data.supervised(~held)) for held in _folds(task)]

    def plan(self, task: Task, trials: Sequence[Fit]) -> Plan:
        if task.loss is not None:
            reason = "Guessed targets do not fit a loss of your own, so the graph was not used; "
            return plan_for(
                task, "ignore", reason + "Constant, Delayed and Alternating would use it."
            )
        if not len(task.data.reached):
            return plan_for(task, "ignore", NOTHING_TO_GUESS)
        folds = zip(_folds(task), trials, strict=True)
        tests = [
            test for held, fit in folds if held.any() for test in _held_out(task.data, held, fit)
        ]
        use, reason = _by_labels(tests) if tests else _by_roughness(task.data, trials[0])
        if use:
            return replace(Propagate().plan(task, ()), reason=f"{reason}, so the graph was used.")
        return plan_for(task, "ignore", f"{reason}, so the graph was not used.")


def _by_labels(tests: list[tuple[np.ndarray, ...]]) -> tuple[bool, str]:
    """Whether the guesses are clearly nearer to the hidden labels than the outputs, and why."""
    truth, guesses, outputs = zip(*tests, strict=True)
    scores = fidelity(np.array(truth + truth), np.array(guesses + outputs))
    by_graph, by_network = np.asarray(scores).reshape(2, -1).mean(axis=1)
    return 1 - by_graph < _MARGIN * (1 - by_network), (
        f"On {len(tests)} held-out labels, guesses from the graph had a mean fidelity of "
        f"{by_graph:.3f} and a network trained without it {by_network:.3f}"
    )


def _by_roughness(data: StatePairs, trial: Fit) -> tuple[bool, str]:
    """Whether the edges say something that the trial has not learnt from the inputs, and why."""
    assert data.graph is not None
    sample = slice(None, None, 1 + len(data.graph.edges) // _SAMPLED_EDGES)
    ends, weights = data.graph.edges[sample], data.graph.weights[sample]
    outputs = np.asarray(trial.network(data.inputs[ends.ravel()])).reshape(len(ends), 2, -1)
    along_edges = np.average((abs(outputs[:, 0] - outputs[:, 1]) ** 2).sum(axis=1), weights=weights)
    roughness = (along_edges + 1e-12) / (2 * outputs.var(axis=(0, 1)).sum() + 1e-12)
    return roughness > _SMOOTH, (
        "The labels are too few to test the graph on. Trained without it, a network put neighbours "
        f"at {roughness:.2f} times the mean squared distance of its outputs"
    )


def _folds(task: Task) -> list[np.ndarray]:
    """For each fold, a mask of the labels it hides. Equal sizes let the folds share one run."""
    count = len(task.data.labelled)
    if count < _LEAST_LABELS:
        return [np.zeros(count, dtype=bool)]
    size = max(1, round(count / _FOLDS))
    folds = min(_FOLDS, count // size, -(-_ENOUGH_HELD_OUT // size))
    fold_of = generator(task.seed).permutation(count) // size
    return [fold_of == fold for fold in range(folds)]


def _held_out(data: StatePairs, held: np.ndarray, trial: Fit) -> list[tuple[np.ndarray, ...]]:
    """The density matrices `(target, guess, output)` of each hidden label that has a guess."""
    assert data.targets is not None
    rows, guesses, _ = guess_targets(data.keeping(~held))
    hidden = data.labelled[held]
    guessed = np.isin(hidden, rows)
    truth = density_matrices(data.targets[held][guessed])
    guesses = density_matrices(guesses[np.searchsorted(rows, hidden[guessed])])
    outputs = np.asarray(trial.network(data.inputs[hidden]))[guessed]
    return list(zip(truth, guesses, outputs, strict=True))
