"""Runs of one shape that advance together, as one vectorised computation."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from ketnet.limits import WORKING_BYTES
from ketnet.training.epochs import CHUNK, Compiled, Program, State
from ketnet.training.objective import Run
from ketnet.training.stopping import Stopping
from ketnet.training.task import Fit

_SECONDS = 0.25  # the time that one chunk should take
_CACHED_BYTES = 2**22
_MAX_LANES = 32


def cores() -> int:
    """The number of processor cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def lanes_for(runs: Sequence[Run], engine: Compiled | None) -> tuple[int, int]:
    """How many runs of one shape go into a group, and how many groups run at once."""
    if engine is None:
        return 1, 1
    size = max(1, runs[0].objective.memory(runs[0].network))
    if jax.default_backend() != "cpu":
        return min(len(runs), max(1, WORKING_BYTES // size)), 1
    threads = max(1, min(cores(), WORKING_BYTES // size))
    if engine.small:  # a spare thread has the next call ready when a core comes free
        return 1, threads + 1
    # Past the size of the cache, more lanes only slow a core down.
    most = min(_MAX_LANES, max(1, _CACHED_BYTES // size))
    groups = -(-len(runs) // (most * threads)) * threads
    best = -(-len(runs) // groups)
    # Compiling takes longer than a few idle lanes do.
    ready = [lanes for lanes in engine.lanes if best / 2 <= lanes <= 2 * best or 4 <= lanes < best]
    return min(ready, key=lambda lanes: abs(lanes - best), default=best), threads


@dataclass(frozen=True)
class Progress:
    """How far one run has come. `state` is its row of the group's state."""

    state: State | None = None
    history: dict[str, np.ndarray] = field(default_factory=dict)
    stopped: str | None = None

    @property
    def entries(self) -> int:
        """The length of the history."""
        return len(self.history.get("loss", ()))

    def extended(self, state: State, entries: dict[str, np.ndarray]) -> "Progress":
        """With more entries of the history, up to the first whose loss is not finite."""
        healthy = np.isfinite(entries["loss"])
        count = len(healthy) if healthy.all() else int(np.argmin(healthy))
        history = {
            name: np.concatenate(
                [
                    self.history.get(name, np.full(self.entries, np.nan)),
                    entries[name][:count] if name in entries else np.full(count, np.nan),
                ]
            )
            for name in sorted({*self.history, *entries})
        }
        return Progress(state, history, None if healthy.all() else "failed")


class Group:
    """Runs that share one call. Those that have stopped idle along until all have."""

    def __init__(
        self,
        runs: Sequence[Run],
        program: Program,
        engine: Compiled | None,
        epochs: int | None,
        lanes: int,
    ) -> None:
        self.runs, self.program, self.engine = runs, program, engine
        self.epochs, self.lanes = epochs, lanes
        self.progress = [Progress()] * len(runs)
        self.rules = [Stopping.of(run.objective, program.batch_size) for run in runs]
        self._stack: Any = None

    @property
    def going(self) -> bool:
        """Whether any run has epochs left."""
        return any(progress.stopped is None for progress in self.progress)

    def restore(self, saved: Sequence[Progress]) -> None:
        """Go on from a checkpoint, which may have been made for another number of epochs."""
        self.progress = [self._judged(at, progress) for at, progress in enumerate(saved)]

    def fits(self, otherwise: str) -> list[Fit]:
        """The results so far; `otherwise` is the reason given for runs that have not stopped."""
        fits = []
        for run, progress in zip(self.runs, self.progress, strict=True):
            net, best = run.network, 0
            if progress.state is not None:
                net = self.program.rule.finish(net, progress.state.kept)
                best = np.asarray(progress.state.kept_epoch).item()
            history = progress.history or {"loss": np.empty(0)}
            fits.append(Fit(net, history, progress.stopped or otherwise, best))
        return fits

    def advance(self) -> None:
        """Run one chunk of epochs. An exception leaves the group as it was."""
        going = [at for at, progress in enumerate(self.progress) if progress.stopped is None]
        first = min(self.progress[at].entries for at in going)
        going = [at for at in going if self.progress[at].entries == first]
        if self.epochs is None:
            end = min(self.rules[at].next_look(first) for at in going)
        else:
            end = self.epochs + 1
        engine, progress = self.engine, list(self.progress)
        results = self._compiled(engine, going, first, end) if engine else [self._eager(first)]
        for at, result in zip(going, results, strict=True):
            progress[at] = self._judged(at, progress[at].extended(*result))
        self.progress = progress
        if not self.going:
            self._stack = None

    def _judged(self, at: int, progress: Progress) -> Progress:
        if progress.stopped == "failed" or not progress.entries:
            return progress
        if self.epochs is None:
            return replace(progress, stopped=self.rules[at].verdict(progress.history)[0])
        return replace(progress, stopped="epochs" if progress.entries > self.epochs else None)

    def _stacked(self, trees: Sequence[Any]) -> Any:
        if self.lanes == 1:
            return trees[0]
        padded = [*trees, *[trees[0]] * (self.lanes - len(trees))]
        return jax.tree.map(lambda *leaves: np.stack(leaves), *padded)

    def _compiled(self, engine: Compiled, going: list[int], first: int, end: int) -> list[Any]:
        if self._stack is None:
            self._stack = self._stacked(self.runs)
        elif first and not engine.small:  # large data are worth moving only once
            self._stack = jax.device_put(self._stack)
        rates = [run.learning_rate for run in self.runs]
        for at in going if self.epochs is None and first else ():
            rates[at] *= self.rules[at].verdict(self.progress[at].history)[1]
        stack = self._stack._replace(learning_rate=self._stacked(rates))
        states = self._stacked([progress.state or engine.blank for progress in self.progress])
        pace = engine.pace.get(self.lanes, 0 if engine.small else np.inf)
        count = min(max(1, int(_SECONDS / (pace + 1e-9))), CHUNK, end - first)
        began = time.perf_counter()
        state, history = engine(self.lanes)(stack, states, np.array([first, count]))
        rows = np.asarray(history)[..., :count, :]
        engine.pace[self.lanes] = (time.perf_counter() - began) / count
        lanes = [(state, rows)]
        if self.lanes > 1:
            stacked = jax.device_get(state), rows
            lanes = [jax.tree.map(itemgetter(at), stacked) for at in going]
        return [(state, dict(zip(engine.names, rows.T, strict=True))) for state, rows in lanes]

    def _eager(self, epoch: int) -> tuple[State, dict[str, np.ndarray]]:
        run, state = self.runs[0], self.progress[0].state
        state = state or self.program.start(run)
        state, entry = self.program.epoch(run, state, epoch, last=epoch == self.epochs)
        return jax.device_get(state), {name: np.array([float(x)]) for name, x in entry.items()}
