"""The compiled part of training: the epochs of a run, between two looks from the host."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ketnet.training import kernel
from ketnet.training.objective import Run, Step
from ketnet.training.optimizers import Rule

#: The most epochs in one call.
CHUNK = 512
_KEPT = 32
_COST, _WATCH, _BATCH = range(3)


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
        rest = np.int64(0), np.float64(np.inf), np.True_
        return State(variables, optimizer, np.float64(0), variables, *rest)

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
        return State._make((*state[:3], *kept, healthy)), entry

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
        key = _key(run, epoch, _BATCH)
        rows = jnp.resize(_shuffled(objective.size, run.seed, epoch), (parts, size))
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


def _key(run: Run, epoch: Any, purpose: int) -> Any:
    if not run.objective.stochastic:
        return None
    return jax.random.fold_in(jax.random.key(run.seed), 3 * epoch + purpose)


def _shuffled(size: int, seed: Any, epoch: Any) -> Array:
    """`range(size)` in the order of SplitMix64 hashes, which compile faster than `jax.random`."""
    index, low = lax.iota(np.uint64, size), np.uint64((1 << size.bit_length()) - 1)
    seed, epoch = (lax.convert_element_type(x, np.uint64) for x in (seed, epoch))
    bits = seed * np.uint64(0xD1342543DE82EF95) + epoch * size + index
    for factor, shift in (0x9E3779B97F4A7C15, 30), (0xBF58476D1CE4E5B9, 27):
        bits *= np.uint64(factor)
        bits ^= bits >> shift
    bits *= np.uint64(0x94D049BB133111EB)
    return (lax.sort(bits & ~low | index, is_stable=False) & low).astype(int)


class Compiled:
    """The epochs of all runs of one shape, traced once and compiled on demand.

    Attributes:
        blank: A state of zeros, which stands in before the first epoch.
        names: The columns of the history.
        small: Whether a run is one kernel. Such runs are fastest one by one.
        pace: The seconds that an epoch took in the last call, for each number of lanes.
    """

    def __init__(self, program: Program, run: Run) -> None:
        self.program, self.pace, self._functions = program, {}, {}  # type: ignore[var-annotated]
        shapes = jax.eval_shape(program.start, run._replace(objective=None))  # type: ignore[arg-type]
        self.blank = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
        trace = jax.make_jaxpr(program.epoch, return_shape=True)
        self._epoch, shapes = trace(run, self.blank, np.int64(0))
        self._structure: Any = jax.tree.structure(shapes)
        self.names = sorted(shapes[1])
        self.small, self._brief = kernel.is_small(self._epoch), run.objective.brief

    @property
    def lanes(self) -> list[int]:
        """The numbers of lanes that are compiled."""
        return list(self._functions)

    def __call__(self, lanes: int) -> Callable[[Run, State, Any], tuple[State, Array]]:
        """The function that makes `span[1]` entries of the history, from entry `span[0]` on.

        With several `lanes`, the run and the state are stacks. The history has `CHUNK` rows.
        """
        if lanes not in self._functions:
            function = self._epochs if lanes == 1 else jax.vmap(self._epochs, (0, 0, None))
            function = kernel.as_kernel(function) if self.small else function
            largest = lanes * kernel.largest_array(self._epoch.jaxpr)
            options = kernel.compiler_options(self.small, self._brief, largest)
            self._functions.setdefault(lanes, jax.jit(function, compiler_options=options))
        return self._functions[lanes]

    def _epochs(self, run: Run, state: State, span: Array) -> tuple[State, Array]:
        first, count = jnp.unstack(span)
        epoch = kernel.as_function(self._epoch, self.small)

        def turn(at: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
            results = epoch(*jax.tree.leaves((run, carry[0], first + at)))
            state, entry = self._structure.unflatten(results)
            row = jnp.stack([entry[name] for name in self.names], dtype=float)
            return state, lax.dynamic_update_index_in_dim(carry[1], row, at, 0)

        state = lax.cond(first == 0, lambda: self.program.start(run), lambda: state)
        return lax.fori_loop(0, count, turn, (state, jnp.zeros((CHUNK, len(self.names)))))


_CACHE: OrderedDict[Any, Compiled] = OrderedDict()
_LOCK = threading.Lock()


def compiled(program: Program, run: Run) -> Compiled:
    """The compilation for runs like this one. Only the most recently used ones are kept."""
    key = program, shape_of(run)
    with _LOCK:
        found = _CACHE[key] = _CACHE.pop(key) if key in _CACHE else Compiled(program, run)
        if len(_CACHE) > _KEPT:
            _CACHE.popitem(last=False)
    return found


def shape_of(tree: Any) -> Any:
    """A key that is equal for pytrees that share a compilation."""
    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple(
        [(x.shape, x.dtype) if hasattr(x, "dtype") else type(x) for x in leaves]
    )
