"""The compiled part of training: the epochs of a run, between two looks from the host."""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ketnet.training.objective import Run, Step
from ketnet.training.optimizers import Rule

#: The most epochs in one call.
CHUNK = 512
_COST, _WATCH, _ORDER = range(3)


class State(NamedTuple):
    """All that a run needs to go on.

    `kept` is the result so far: the last variables with a finite loss, or those with the lowest
    validation loss, `score`. `healthy` turns false for good when the loss is not finite.
    """

    variables: Any
    optimizer: Any
    memory: Any
    kept: Any
    kept_epoch: Any
    score: Any
    healthy: Any


class Program(NamedTuple):
    """The static choices of a run."""

    rule: Rule
    batch_size: int | None

    def start(self, run: Run) -> State:
        """The state before the first epoch."""
        variables, optimizer = self.rule.start(run.network, run.learning_rate)
        zero = jnp.zeros(())
        return State(variables, optimizer, zero, variables, jnp.zeros((), int), zero + np.inf, True)

    def epoch(
        self, run: Run, state: State, epoch: Any, last: bool = False
    ) -> tuple[State, dict[str, Array]]:
        """Make entry `epoch` of the history.

        On all examples, one evaluation gives that entry and the step towards the next, which an
        uncompiled run may leave out if this is its `last`. Batches come before their entry.
        """
        objective = run.objective
        whole = Step(None, None, epoch, _key(run, epoch, _COST), state.memory)
        if self.batch_size is None and not last:
            seen = state.variables
            state, entry = self._step(run, state, whole)
        else:
            if self.batch_size is not None:
                state, entry = self._batches(run, state, epoch, self.batch_size)
            seen = state.variables
            if self.batch_size is None or objective.evaluate:
                loss, (entry, memory) = self._cost(run, whole._replace(memory=state.memory), seen)
                state, entry = state._replace(memory=memory), {**entry, "loss": loss}
        if objective.traceable or last or epoch % objective.watch_every == 0:
            net = self.rule.network(run.network, seen)
            entry |= objective.watch(net, _key(run, epoch, _WATCH))
        healthy = state.healthy & jnp.isfinite(entry["loss"])
        score = entry.get("validation_loss", np.inf)
        better = healthy & (score <= state.score)
        kept = jax.tree.map(
            partial(jnp.where, better),
            (seen, epoch, score),
            (state.kept, state.kept_epoch, state.score),
        )
        return State(*state[:3], *kept, healthy), entry

    def _cost(self, run: Run, step: Step, variables: Any) -> tuple[Array, tuple[Any, Any]]:
        loss, entry, memory = run.objective.cost(self.rule.network(run.network, variables), step)
        return loss, (entry, memory)

    def _step(self, run: Run, state: State, step: Step) -> tuple[State, dict[str, Array]]:
        cost = partial(self._cost, run, step)
        (loss, (entry, memory)), gradient = jax.value_and_grad(cost, has_aux=True)(state.variables)
        variables, optimizer = self.rule.update(
            *state[:2], run.learning_rate, loss, gradient, lambda variables: cost(variables)[0]
        )
        return State(variables, optimizer, memory, *state[3:]), {**entry, "loss": loss}

    def _batches(
        self, run: Run, state: State, epoch: Any, size: int
    ) -> tuple[State, dict[str, Array]]:
        objective = run.objective
        parts = -(-objective.size // size)
        key = _key(run, epoch, _ORDER)
        rows = jnp.resize(jax.random.permutation(key, objective.size), (parts, size))
        mask = (jnp.arange(parts * size) < objective.size).reshape(parts, size).astype(float)

        def batch(state: State, part: Any) -> tuple[State, dict[str, Array]]:
            noise = jax.random.fold_in(key, part) if objective.stochastic else None
            step = Step(rows[part], mask[part], epoch - 1, noise, state.memory, part, parts)
            return self._step(run, state, step)

        if not objective.traceable:
            for part in range(parts if epoch else 0):
                state = batch(state, part)[0]
            return state, {}
        if objective.evaluate:
            count = jnp.where(epoch > 0, parts, 0)
            return lax.fori_loop(0, count, lambda part, x: batch(x, part)[0], state), {}

        def masked(state: State, part: Array) -> tuple[State, dict[str, Array]]:
            moved, entry = batch(state, part)
            return jax.tree.map(partial(jnp.where, epoch > 0), moved, state), entry

        state, entries = lax.scan(masked, state, jnp.arange(parts))
        shares = mask.sum(axis=1) / objective.size
        return state, {name: values @ shares for name, values in entries.items()}

    def epochs(self, run: Run, state: State, first: Array, count: Array) -> tuple[State, Any]:
        """Make `count` entries; each array of the history has `CHUNK` places."""
        # Tracing is a good part of a small fit's time, so the epoch is traced only once.
        epoch = jax.jit(self.epoch)
        names = sorted(jax.eval_shape(epoch, run, state, first)[1])

        def turn(at: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
            state, entry = epoch(run, carry[0], first + at)
            row = jnp.stack([entry[name] for name in names]).astype(float)
            return state, lax.dynamic_update_index_in_dim(carry[1], row, at, 0)

        state, rows = lax.fori_loop(0, count, turn, (state, jnp.zeros((CHUNK, len(names)))))
        return state, dict(zip(names, rows.T, strict=True))


def _key(run: Run, epoch: Any, purpose: int) -> Array | None:
    if purpose != _ORDER and not run.objective.stochastic:
        return None
    return jax.random.fold_in(jax.random.key(run.seed), 3 * epoch + purpose)


@cache
def _options() -> dict[str, Any]:
    """XLA's older code generator for CPUs compiles in half the time, to code that is as fast."""
    options = {"xla_cpu_use_fusion_emitters": False}
    return options if jax.default_backend() == "cpu" and jax.__version_info__ < (0, 11) else {}


@lru_cache(maxsize=32)
def compiled(program: Program, shape: Any, lanes: int) -> tuple[Callable[..., Any], ...]:
    """`start` and `epochs` for a stack of `lanes` runs.

    `shape` is only a key: an entry holds one compilation, so the cache bounds their number.
    """

    def stacked(function: Callable[..., Any], mapped: int) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            if lanes > 1:
                axes = [0 if at < mapped else None for at in range(len(arguments))]
                return jax.vmap(function, axes)(*arguments)
            single = jax.tree.map(lambda leaf: leaf[0], arguments[:mapped])
            result = function(*single, *arguments[mapped:])
            return jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], result)

        return jax.jit(call, compiler_options=_options())

    return stacked(program.start, 1), stacked(program.epochs, 2)
