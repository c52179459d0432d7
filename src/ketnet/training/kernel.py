"""Compiling a small computation into one CPU kernel.

XLA starts each operation on its own, and for the smallest networks that is most of a step. It can
also emit a whole loop as one function, about four times as fast, but then its batched products are
slow. So we spell those out, after differentiation, and only for operations known to work there.
The switches are XLA's own and change between releases; other releases take the usual path.
"""

from collections.abc import Callable
from math import factorial, inf, pi, prod
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal, jaxprs_in_params

# Past these, a kernel gains little and compiles slowly.
_MOST_WORK, _MOST_OPERATIONS = 900_000, 700
_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}
_PLAIN = frozenset(
    """abs add add_any and broadcast_in_dim ceil complex concatenate conj convert_element_type copy
    cos div dynamic_slice dynamic_update_slice eq exp exp2 ge gt imag integer_pow iota is_finite le
    log lt max min mul ne neg not or pad pow real reduce_max reduce_sum rem reshape rev select_n
    sign sin slice split sqrt square squeeze stack stop_gradient sub tile transpose unstack
    """.split()  # noqa: SIM905
)


def _tuned() -> bool:
    return jax.default_backend() == "cpu" and jax.__version_info__[:2] == (0, 10)


def compiler_options(kernel: bool, brief: bool = False) -> dict[str, Any]:
    """The options for `jax.jit`, for a function made by `as_kernel` or for any other."""
    if not _tuned():
        return {}
    # The older code generator takes half the time, and its code is as fast.
    options: dict[str, Any] = {"xla_cpu_use_fusion_emitters": False}
    if kernel:
        options |= {
            "xla_backend_optimization_level": 2,
            "xla_cpu_experimental_ynn_fusion_type": "",
            "xla_cpu_multi_thread_eigen": False,
            "xla_cpu_prefer_vector_width": 512,
            "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
        }
    elif brief:  # half the time to compile, and up to twice the time to run
        options["xla_backend_optimization_level"] = 0
    return options


def is_small(jaxpr: ClosedJaxpr) -> bool:
    """Whether a computation can be one kernel, and gains by it."""
    work, operations = _size(jaxpr.jaxpr)
    return _tuned() and work <= _MOST_WORK and operations <= _MOST_OPERATIONS


def _size(jaxpr: Jaxpr) -> tuple[float, int]:
    """About how many multiplications a computation is worth, and its number of operations."""
    work, operations = 0.0, 0
    for equation in jaxpr.eqns:
        name, parameters = equation.primitive.name, equation.params
        entries = sum(value.aval.size for value in equation.outvars)  # type: ignore[attr-defined]
        if name in (*_CALLS, "while", "scan"):
            for inner, count in map(_size, jaxprs_in_params(parameters)):
                work += inner * parameters.get("length", 3 if name == "while" else 1)
                operations += count
        elif name == "dot_general":
            left: Any = equation.invars[0].aval
            summed = prod(left.shape[axis] for axis in parameters["dimension_numbers"][0][0])
            work += entries * summed if summed <= 128 else inf
        else:
            work += entries if name in _PLAIN else inf
        operations += 1
    return work, operations


def as_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function, whose body uses `evaluate`, to be emitted as a whole."""

    def call(inner: Callable[..., Any], **marks: str) -> Callable[..., Any]:
        return lambda *x: set_xla_metadata(jax.jit(inner)(*x), inlineable="false", **marks)

    # XLA aborts on a kernel with an argument that nothing uses; the inner call uses them all.
    return call(call(function), xla_cpu_small_call="true")


def evaluate(closed: ClosedJaxpr, *arguments: Any) -> list[Any]:
    """Evaluate a computation for which `is_small` holds, in the form that suits a kernel."""
    jaxpr = closed.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *arguments], strict=True))

    def read(variables: Any) -> list[Any]:
        return [x.val if isinstance(x, Literal) else values[x] for x in variables]

    for equation in jaxpr.eqns:
        name, parameters, inputs = equation.primitive.name, equation.params, read(equation.invars)
        if name == "dot_general":
            results = [_dot(*inputs, parameters["dimension_numbers"])]  # type: ignore[call-arg]
        elif name in ("sin", "cos") and inputs[0].dtype == float:
            results = [_wave(inputs[0], odd=name == "sin")]
        elif name in _CALLS:
            results = evaluate(parameters[_CALLS[name]], *inputs)
        else:
            if name in ("while", "scan"):
                body = "body_jaxpr" if name == "while" else "jaxpr"
                parameters = parameters | {body: _rewritten(parameters[body])}
            results = equation.primitive.bind(*inputs, **parameters)
            results = results if equation.primitive.multiple_results else [results]
        values.update(zip(equation.outvars, results, strict=True))
    return read(jaxpr.outvars)


def _rewritten(body: ClosedJaxpr) -> ClosedJaxpr:
    return jax.make_jaxpr(lambda *arguments: evaluate(body, *arguments))(*body.in_avals)


def _wave(angles: Array, odd: bool) -> Array:
    """The sine or the cosine by its series, since XLA calls the C library for each entry."""
    return set_xla_metadata(_series(angles, odd), inlineable="false")


@jax.jit(static_argnums=1)
def _series(angles: Array, odd: bool) -> Array:
    turns = lax.floor(angles * (1 / pi) + 0.5)
    # Pi in two parts, the first so short that its multiples are exact.
    rest = lax.clamp(-2.0, angles - turns * 3.140625 - turns * 9.67653589793238463e-4, 2.0)
    square, total = rest * rest, 0.0
    for k in reversed(range(11)):
        total = total * square + (-1) ** k / factorial(2 * k + odd)
    return (1 - 2 * turns + 4 * lax.floor(turns / 2)) * (total * rest if odd else total)


def _dot(left: Array, right: Array, axes: Any) -> Array:
    (left_summed, right_summed), (left_batch, right_batch) = axes
    rows = [axis for axis in range(left.ndim) if axis not in (*left_summed, *left_batch)]
    columns = [axis for axis in range(right.ndim) if axis not in (*right_summed, *right_batch)]
    shape = [left.shape[axis] for axis in (*left_batch, *rows)] + [right.shape[x] for x in columns]
    batch, summed = (prod(left.shape[axis] for axis in part) for part in (left_batch, left_summed))
    left = lax.reshape(
        left, (batch, left.size // batch // summed, summed), (*left_batch, *rows, *left_summed)
    )
    right = lax.reshape(
        right,
        (batch, summed, right.size // batch // summed),
        (*right_batch, *right_summed, *columns),
    )
    # The last axis is the one that fills the vector registers.
    swap = right.shape[2] < min(4, left.shape[1])
    if swap:
        left, right = right.mT, left.mT
    if batch == 1 and not jnp.iscomplexobj(left) and not jnp.iscomplexobj(right):
        product = lax.dot(lax.squeeze(left, [0]), lax.squeeze(right, [0]))
    else:  # kept apart, or XLA would compute the operands anew for every term
        product = set_xla_metadata(_spelt_out(left, right), inlineable="false")
    return lax.reshape(product.mT if swap else product, shape)


@jax.jit
def _spelt_out(left: Array, right: Array) -> Array:
    ones = [1] * left.shape[2]
    first, *rest = map(jnp.multiply, lax.split(left, ones, 2), lax.split(right, ones, 1))
    return sum(rest, first)
