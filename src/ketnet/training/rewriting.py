"""Giving a step's operations the forms that XLA runs fastest on a CPU.

This happens after differentiation, which makes products in layouts that no model code can choose.
"""

from collections.abc import Sequence
from math import factorial, pi, prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal

from ketnet.quantum.calls import apart

#: The operations that only call a computation, and the parameter that holds it.
CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}
# The operations that stay, with another body.
_BODIES = {"while": "body_jaxpr", "scan": "jaxpr", "remat2": "jaxpr"}
# A stack of products is spelt out up to this length of sum, and this many multiplications.
_SHORT, _SMALL = 8, 70_000


def evaluate(closed: ClosedJaxpr, *arguments: Any, kernel: bool) -> list[Any]:
    """Evaluate a computation in faster forms: those for one `kernel`, or for single operations."""
    jaxpr = closed.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *arguments], strict=True))
    products: dict[Any, Any] = {}

    def read(variables: Any) -> list[Any]:
        return [x.val if isinstance(x, Literal) else values[x] for x in variables]

    for equation in jaxpr.eqns:
        name, parameters, inputs = equation.primitive.name, equation.params, read(equation.invars)
        real = all(getattr(x.aval, "dtype", "") == "float64" for x in equation.invars)
        if name == "dot_general" and (kernel or real) and all(x.size for x in inputs):
            product = products[equation.outvars[0]] = inputs, parameters["dimension_numbers"]
            results = [_dot(*product, kernel)]
        elif name == "transpose" and not kernel and _swaps(equation, products):
            factors, (summed, batch) = products[equation.invars[0]]
            results = [_dot(factors[::-1], (summed[::-1], batch[::-1]), kernel)]
        elif name in ("sin", "cos") and kernel and real:
            results = [apart(_wave(inputs[0], odd=name == "sin"))]
        elif name in CALLS:
            results = evaluate(parameters[CALLS[name]], *inputs, kernel=kernel)
        else:
            if body := _BODIES.get(name):
                parameters = parameters | {body: _rewritten(parameters[body], kernel)}
            bound = equation.primitive.get_bind_params(parameters)
            results = equation.primitive.bind(*inputs, **bound)
            results = results if equation.primitive.multiple_results else [results]
        values.update(zip(equation.outvars, results, strict=True))
    return read(jaxpr.outvars)


def _swaps(transpose: JaxprEqn, products: dict[Any, Any]) -> bool:
    """Whether a transposition makes of a product what its factors give in the other order."""
    if isinstance(array := transpose.invars[0], Literal) or array not in products:
        return False
    (left, _), (summed, batch) = products[array]
    axes, first, last = transpose.params["permutation"], len(batch[0]), left.ndim - len(summed[0])
    return tuple(axes) == (*range(first), *range(last, len(axes)), *range(first, last))


def _rewritten(body: ClosedJaxpr | Jaxpr, kernel: bool) -> Any:
    if isinstance(body, Jaxpr):
        closed = _rewritten(ClosedJaxpr(body, ()), kernel)
        return body if closed.consts else closed.jaxpr  # an open body has no place for them
    return jax.make_jaxpr(lambda *x: evaluate(body, *x, kernel=kernel))(*body.in_avals)


@jax.jit(static_argnames="odd")
def _wave(angles: Array, odd: bool) -> Array:
    """The sine or the cosine by its series, since XLA calls the C library for each entry."""
    turns = lax.floor(angles * (1 / pi) + 0.5)
    # Pi in two parts, the first so short that its multiples are exact.
    rest = lax.clamp(-2.0, angles - turns * 3.140625 - turns * 9.67653589793238463e-4, 2.0)
    square, total = rest * rest, jnp.zeros(())
    for k in reversed(range(11)):
        total = total * square + (-1) ** k / factorial(2 * k + odd)
    return (1 - 2 * turns + 4 * lax.floor(turns / 2)) * (total * rest if odd else total)


class _Factor(NamedTuple):
    """One side of a product, with its axes by role."""

    array: Array
    batch: tuple[int, ...]
    free: tuple[int, ...]
    summed: tuple[int, ...]

    def sizes(self) -> tuple[int, ...]:
        return tuple(prod(self.array.shape[axis] for axis in axes) for axes in self[1:])

    def rows(self) -> Array:
        """With the axes (batch, free, summed)."""
        return lax.reshape(self.array, self.sizes(), self.batch + self.free + self.summed)

    def columns(self) -> Array:
        """With the axes (batch, summed, free)."""
        batch, free, summed = self.sizes()
        return lax.reshape(self.array, (batch, summed, free), self.batch + self.summed + self.free)

    def moves(self) -> int:
        """The number of entries that `rows` has to move."""
        order = [x for x in self.batch + self.free + self.summed if self.array.shape[x] > 1]
        return 0 if order == sorted(order) else self.array.size


def _dot(arrays: Sequence[Array], axes: Any, kernel: bool) -> Array:
    left, right = (
        _Factor(x, tuple(batch), tuple(sorted({*range(x.ndim)} - {*summed, *batch})), tuple(summed))
        for x, summed, batch in zip(arrays, *axes, strict=True)
    )
    shape = [left.array.shape[axis] for axis in left.batch + left.free]
    shape += [right.array.shape[axis] for axis in right.free]
    (batch, rows, summed), columns = left.sizes(), right.sizes()[1]
    spelt = batch > 1 and (kernel or (summed <= _SHORT and prod(shape) * summed <= _SMALL))
    if not (kernel or spelt or left.moves()):
        return lax.dot_general(left.array, right.array, axes)
    # XLA's own loops need a long last axis, and its fast library a first factor in rows.
    swap = columns < min(4, rows) if kernel or spelt else right.moves() < left.moves()
    first, second = (right, left) if swap else (left, right)
    if spelt or any(map(jnp.iscomplexobj, arrays)):
        product = apart(_spelt_out(first.rows(), second.columns()))
    elif kernel:
        product = lax.dot(lax.squeeze(first.rows(), [0]), lax.squeeze(second.columns(), [0]))
    else:
        move = jax.jit(lambda array: first._replace(array=array).rows())
        ready = apart(move(first.array)) if first.moves() else first.rows()
        other, axis = (second.columns(), 1) if second.moves() else (second.rows(), 2)
        product = lax.dot_general(ready, other, (((2,), (axis,)), ((0,), (0,))))
        if swap and batch > 1:  # XLA would undo the swap to save this move
            return lax.reshape(apart(jax.jit(jnp.matrix_transpose)(product)), shape)
    return lax.reshape(product.mT if swap else product, shape)


@jax.jit
def _spelt_out(left: Array, right: Array) -> Array:
    ones = [1] * left.shape[2]
    first, *rest = map(jnp.multiply, lax.split(left, ones, 2), lax.split(right, ones, 1))
    return sum(rest, first)
