"""The matrix exponential by products alone, which beats diagonalising for small matrices.

Its number of squarings depends on the values, so it has first derivatives in reverse mode only.
`linalg.expi` is the exponential for all other uses.
"""

from math import factorial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ketnet.quantum import planar

_RADIUS = 0.8  # within this norm, the series to the power 16 is exact in double precision
_FACTORIALS = np.array([float(factorial(power)) for power in range(17)])


def exp_skew(matrices: Array) -> Array:
    """`exp(A)` for a stack of anti-Hermitian matrices in the form of `planar`."""
    size, times = matrices.shape[1], planar.operator(matrices)
    powers = [jnp.eye(size, 2 * size), matrices]
    for _ in range(3):
        powers.append(powers[-1] @ times)
    norm = lax.stop_gradient((powers[4] ** 2).sum(axis=(1, 2)).max()) ** (1 / 8)
    squarings = jnp.ceil(jnp.log2(norm / _RADIUS)).clip(0, 50)
    terms = jnp.exp2(-squarings * np.arange(17)) / _FACTORIALS
    # Horner's rule in the fourth power (Paterson and Stockmeyer).
    times, total = planar.operator(powers[4]), terms[16] * powers[4]
    for first in (12, 8, 4, 0):
        total += sum(terms[first + k] * powers[k] for k in range(4))
        total = total @ times if first else total
    return _square(total, squarings)


@jax.custom_vjp
def _square(matrices: Array, times: Array) -> Array:
    return lax.fori_loop(0, times.astype(int), lambda _, x: x @ planar.operator(x), matrices)


def _square_backward(saved: tuple[Array, Array], gradient: Array) -> tuple[Array, None]:
    # The derivatives of the squarings commute, so they apply in the order of the squarings.
    def turn(_: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        power, gradient = carry
        times = planar.operator(power)
        return power @ times, gradient @ times + power @ planar.operator(gradient)

    matrices, times = saved
    adjoint = planar.operator(matrices).mT[:, : matrices.shape[1]]
    return lax.fori_loop(0, times.astype(int), turn, (adjoint, gradient))[1], None


_square.defvjp(lambda *arguments: (_square(*arguments), arguments), _square_backward)
