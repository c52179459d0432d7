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


@dataclass(frozen=True)
class Auto(Strategy):
    """`Propagate` if the graph predicts held-out labels better than the inputs do, else `Ignore`.

    Each of up to five folds hides a fifth of the labels. A network trained on the other labelled
    pairs, without the graph, then competes with `guess_targets` on the hidden ones. The
    guesses win if their infidelity is at least a tenth lower. The folds run side by side in the
    exact simulation, whatever the device, and never see the test data.

    With one or two labels no fold can tell, and `Propagate` runs. With a loss of your own there is
    nothing to compare, and the graph is not used.
    """

    def trials(self, task: Task) -> Sequence[Task]:
        data = task.data
        if task.loss is not None or len(data.labelled) < _LEAST_LABELS or not len(data.reached):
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
        folds = zip(_folds(task), trials, strict=False)
        tests = [test for fold in folds for test in _held_out(task.data, *fold)]
        if not tests:
            reason = "The labels are too few to test the graph on, so it was trusted."
            return replace(Propagate().plan(task, ()), reason=reason)
        truth, guesses, outputs = zip(*tests, strict=True)
        scores = fidelity(np.array(truth + truth), np.array(guesses + outputs))
        by_graph, by_network = np.asarray(scores).reshape(2, -1).mean(axis=1)
        reason = (
            f"On {len(tests)} held-out labels, guesses from the graph had a mean fidelity of "
            f"{by_graph:.3f} and a network trained without it {by_network:.3f}, so the graph was "
        )
        if 1 - by_graph < _MARGIN * (1 - by_network):
            return replace(Propagate().plan(task, ()), reason=reason + "used.")
        return plan_for(task, "ignore", reason + "not used.")


def _folds(task: Task) -> list[np.ndarray]:
    """For each fold, a mask of the labels it hides. Equal sizes let the folds share one run."""
    count = len(task.data.labelled)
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
