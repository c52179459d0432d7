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
from ketnet.training.strategy import Plan, Strategy
from ketnet.training.task import Fit, Task

_FOLDS = 5
_ENOUGH_HELD_OUT = 32


@dataclass(frozen=True)
class Auto(Strategy):
    """`Propagate`, unless the inputs predict held-out labels better than the graph does.

    Each of up to five folds hides a fifth of the labels. A network trained on the other labelled
    pairs, without the graph, then competes with `guess_targets` on the hidden ones. The folds run
    side by side in the exact simulation, whatever the device, and never see the test data.

    With a loss of your own there is nothing to compare, and the graph is not used.
    """

    def trials(self, task: Task) -> Sequence[Task]:
        data = task.data
        if task.loss is not None or len(data.labelled) < 2 or not len(data.reached):
            return ()
        plain = replace(task, test=None, strategy=None, device=None, checkpoint=None, callback=None)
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
        scores = np.hstack([np.zeros((2, 0)), *(_scores(task.data, *fold) for fold in folds)])
        if not scores.size:
            reason = "No label could be held out with another in reach, so targets were guessed."
            return replace(Propagate().plan(task, ()), reason=reason)
        by_graph, by_network = scores.mean(axis=1)
        reason = (
            f"On {scores.shape[1]} held-out labels, guesses from the graph had a mean fidelity of "
            f"{by_graph:.3f} and a network trained without it {by_network:.3f}."
        )
        if by_network > by_graph:
            return plan_for(task, "ignore", reason)
        return replace(Propagate().plan(task, ()), reason=reason)


def _folds(task: Task) -> list[np.ndarray]:
    """For each fold, a mask of the labels it hides. Equal sizes let the folds share one run."""
    count = len(task.data.labelled)
    size = max(1, round(count / _FOLDS))
    folds = min(_FOLDS, count // size, -(-_ENOUGH_HELD_OUT // size))
    fold_of = generator(task.seed).permutation(count) // size
    return [fold_of == fold for fold in range(folds)]


def _scores(data: StatePairs, held: np.ndarray, trial: Fit) -> np.ndarray:
    """The fidelities of the guesses and of the network, shape `(2, hidden labels in reach)`."""
    assert data.targets is not None
    rows, guesses, _ = guess_targets(data.hiding(held))
    hidden = data.labelled[held]
    guessed = np.isin(hidden, rows)
    if not guessed.any():
        return np.zeros((2, 0))
    truth = density_matrices(data.targets[held][guessed])
    guesses = density_matrices(guesses[np.searchsorted(rows, hidden[guessed])])
    outputs = np.asarray(trial.network(data.inputs[hidden]))[guessed]
    return np.array([fidelity(guesses, truth), fidelity(outputs, truth)])
