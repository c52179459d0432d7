"""Compiling a small computation into one CPU kernel.

XLA starts each operation on its own, and for the smallest networks that is most of a step. It can
also emit a whole loop as one function, about four times as fast, but then its batched products are
slow. So `rewriting` spells those out, and only operations known to work there may take part.
The switches are XLA's own and change between releases; other releases take the usual path.
"""

from collections.abc import Callable
from functools import partial
from math import inf, prod
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr, Jaxpr, jaxpr_as_fun, jaxprs_in_params

from ketnet.quantum.calls import apart
from ketnet.training.rewriting import CALLS, evaluate

# Past these, a kernel gains little and compiles slowly.
_MOST_WORK, _MOST_OPERATIONS = 900_000, 700
# An array that fits one core's cache takes longer to share with another than to work through.
_CACHED_BYTES = 2**19
_PLAIN = frozenset(
    """abs add add_any and broadcast_in_dim ceil complex concatenate conj convert_element_type copy
    cos div dynamic_slice dynamic_update_slice eq exp exp2 ge gt imag integer_pow iota is_finite le
    log lt max min mul ne neg not or pad pow real reduce_max reduce_sum rem reshape rev select_n
    sign sin slice split sqrt square squeeze stack stop_gradient sub tile transpose unstack
    """.split()  # noqa: SIM905
)


def _tuned() -> bool:
    return jax.default_backend() == "cpu" and jax.__version_info__[:2] == (0, 10)


def compiler_options(kernel: bool, brief: bool, largest: int) -> dict[str, Any]:
    """The options for `jax.jit`, for a function made by `as_kernel` or for any other.

    `largest` is the number of bytes in its largest array.
    """
    if not _tuned():
        return {}
    # The older code generator takes half the time, and its code is nearly as fast.
    options: dict[str, Any] = {"xla_cpu_use_fusion_emitters": False}
    options["xla_cpu_prefer_vector_width"] = 512
    if kernel or largest <= _CACHED_BYTES:
        options["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner"
    if kernel:
        options |= {
            "xla_backend_optimization_level": 2,
            "xla_cpu_experimental_ynn_fusion_type": "",
            "xla_cpu_multi_thread_eigen": False,
        }
    elif brief:  # half the time to compile, and up to twice the time to run
        options["xla_backend_optimization_level"] = 0
    return options


def is_small(jaxpr: ClosedJaxpr) -> bool:
    """Whether a computation can be one kernel, and gains by it."""
    work, operations = _size(jaxpr.jaxpr)
    return _tuned() and work <= _MOST_WORK and operations <= _MOST_OPERATIONS


def largest_array(jaxpr: Jaxpr) -> int:
    """The most bytes that one operation of a computation gives, if its entries are real."""
    inner = [inner for equation in jaxpr.eqns for inner in jaxprs_in_params(equation.params)]
    sizes = [getattr(x.aval, "size", 0) for equation in jaxpr.eqns for x in equation.outvars]
    return max([8 * max(sizes, default=0), *map(largest_array, inner)])


def _size(jaxpr: Jaxpr) -> tuple[float, int]:
    """About how many multiplications a computation is worth, and its number of operations."""
    work, operations = 0.0, 0
    for equation in jaxpr.eqns:
        name, parameters = equation.primitive.name, equation.params
        entries = sum(value.aval.size for value in equation.outvars)  # type: ignore[attr-defined]
        if name in (*CALLS, "while", "scan"):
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


def as_function(jaxpr: ClosedJaxpr, kernel: bool) -> Callable[..., list[Any]]:
    """A computation as a function, in the form that suits a `kernel` or the usual path."""
    return partial(evaluate, jaxpr, kernel=kernel) if _tuned() else jaxpr_as_fun(jaxpr)


def as_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function, whose body comes from `as_function`, to be emitted as a whole."""

    def call(inner: Callable[..., Any], **marks: str) -> Callable[..., Any]:
        return lambda *x: apart(jax.jit(inner)(*x), **marks)

    # XLA aborts on a kernel with an argument that nothing uses; the inner call uses them all.
    return call(call(function), xla_cpu_small_call="true")
