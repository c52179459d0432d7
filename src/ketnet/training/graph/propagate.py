"""Guessing the missing targets from the graph, and training on the guesses too."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ketnet.data.interpolation import interpolate
from ketnet.data.pairs import StatePairs
from ketnet.errors import InputError, positive_number
from ketnet.limits import require_memory
from ketnet.quantum.states import adjoint, density_matrices, kets_if_pure
from ketnet.training.graph.schedules import plan_for
from ketnet.training.strategy import Guesses, Plan, Strategy
from ketnet.training.task import Fit, Task

NOTHING_TO_GUESS = "No unlabelled vertex has a path to a label, so no target could be guessed."


@dataclass(frozen=True)
class Propagate(Strategy):
    """Train on the labelled pairs and on the targets that `guess_targets` finds for the others.

    The loss is the mean over the labelled vertices plus `weight` times the mean over the guessed
    ones, each guess scaled by its confidence. That helps if the inputs say little about the
    targets, and hurts if they determine them; `Auto` finds out which.
    """

    weight: float = 1.0

    def __post_init__(self) -> None:
        if self.weight != 0:
            positive_number(self.weight, "weight")

    def plan(self, task: Task, trials: Sequence[Fit]) -> Plan:
        if task.loss is not None:
            raise InputError(
                "strategy: Propagate weighs each guessed target, which a loss of your own cannot "
                "do; use Constant, Delayed or Alternating, or add ketnet.graph.guess_targets(data) "
                "to the data"
            )
        rows, targets, confidence = guess_targets(task.data)
        if not len(rows):
            return plan_for(task, "propagate", NOTHING_TO_GUESS)
        guesses = Guesses(rows, targets, self.weight * confidence / len(rows))
        reason = f"Targets were guessed for {len(rows)} of {len(task.data)} vertices, as asked."
        return plan_for(task, "propagate", reason, guesses=guesses)


def guess_targets(data: StatePairs) -> Guesses:
    """Interpolate the labelled density matrices over the graph.

    If all targets are pure, a guess is the leading eigenvector of the result, and its confidence
    is the lead of that eigenvalue over the next. Otherwise a guess is the result with any negative
    eigenvalues removed: its mixedness already carries the doubt, so its confidence is 1.

    Returns:
        `(rows, targets, weights)`: the unlabelled vertices that have a path to a label, their
        guesses in the form of `data.targets`, and the confidences, from 0 to 1.
    """
    if data.graph is None or data.targets is None:
        raise InputError(f"data: guessing targets needs a graph and some targets, got {data!r}")
    rows = data.reached
    if not len(rows):
        return Guesses(rows, data.targets[:0], np.zeros(0))
    known = kets_if_pure(data.targets)
    if known.ndim == 3:
        values, vectors = _spectra(data, known, rows)
        return Guesses(rows, (vectors * values[:, None]) @ adjoint(vectors), np.ones(len(rows)))

    # Every guess lies in the span of the labels, which is small if they are few.
    span, coordinates = np.linalg.qr(known.T)
    values, vectors = _spectra(data, coordinates.T, rows)
    kets = vectors[:, :, -1] @ span.T
    lead = values[:, -1] - values[:, -2:-1].sum(axis=1)
    return Guesses(rows, kets if data.targets.ndim == 2 else density_matrices(kets), lead)


def _spectra(data: StatePairs, known: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """The rising eigenvalues and the eigenvectors of the interpolated states at `rows`."""
    assert data.graph is not None
    size = known.shape[1]
    require_memory(96 * len(data) * size**2, f"guessing {len(rows)} targets in {size} dimensions")
    matrices = density_matrices(known).reshape(len(known), -1)
    # A Hermitian matrix is its real part, symmetric, plus its imaginary part, antisymmetric.
    basis, mixing = np.linalg.qr((matrices.real + matrices.imag).T)
    packed = interpolate(data.graph, data.labelled, mixing.T)[rows] @ basis.T
    packed = packed.reshape(-1, size, size) * (1 + 1j) / 2
    values, vectors = np.linalg.eigh(packed + adjoint(packed))
    values = values.clip(0)
    return values / values.sum(axis=1, keepdims=True), vectors
