"""Fidelity and Hilbert-Schmidt distance. `jit`, `grad` and `vmap` work through both."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ketnet.errors import InputError
from ketnet.quantum.linalg import eigh, one_at_a_time
from ketnet.quantum.states import adjoint, as_array, as_states, density_matrices
from ketnet.quantum.tree import is_traced

_NOISE = 2e-15  # eigenvalues below this are rounding, which a square root would blow up
_eigenvalues = one_at_a_time(lambda matrix: jnp.linalg.eigvalsh(matrix))
_svd = one_at_a_time(lambda matrix: tuple(jnp.linalg.svd(matrix)))


def fidelity(a: Any, b: Any) -> Array:
    """The squared Uhlmann fidelity, `(Tr sqrt(sqrt(a) b sqrt(a)))^2`.

    Args:
        a: A ket `(d,)`, a density matrix `(d, d)` or a batch `(n, d, d)`.
        b: The same. Beside a batch, `n` kets in rows are a batch too.

    Returns:
        A scalar for two single states, and otherwise shape `(n,)`.
    """
    a, b, single = _operands(a, b)
    return _fidelity(a, b, single)


def hilbert_schmidt(a: Any, b: Any) -> Array:
    """The Hilbert-Schmidt distance `Tr((a - b)^2)`. Shapes are as for `fidelity`."""
    a, b, single = _operands(a, b)
    return _distance(a, b, single)


def _operands(a: Any, b: Any) -> tuple[Any, Any, bool]:
    a, b = (
        jnp.asarray(value, complex) if is_traced(value) else as_array(value, name)
        for value, name in ((a, "a"), (b, "b"))
    )
    left, right = _batch(a, b, "a"), _batch(b, a, "b")
    counts = {len(left), len(right)} - {1}
    if left.shape[1] != right.shape[1] or len(counts) > 1:
        raise InputError(
            f"a and b: expected states of one size and number, got shapes {a.shape} and {b.shape}"
        )
    return left, right, max(a.ndim, b.ndim) < 3


def _batch(states: Any, other: Any, name: str) -> Any:
    """An operand as a batch of kets or of density matrices."""
    traced = is_traced(states)
    if states.ndim == 1 or (states.ndim == 2 and states.shape[1] == 1):
        states = states.reshape(1, -1)
    elif states.ndim == 2:
        square = states.shape[0] == states.shape[1]
        in_rows = other.ndim == 3 and len(other) == len(states)
        hint = f"pass kets in rows as columns, {name}[:, :, None]"
        if not square and not in_rows:
            raise InputError(
                f"{name}: expected a ket (d,), a density matrix (d, d) or a batch (n, d, d), got "
                f"shape {states.shape}; {hint}"
            )
        # The squares of d kets sum to d, those of a density matrix to at most 1.
        are_kets = (states.real**2 + states.imag**2).sum() > 1.5
        if square and in_rows and traced:
            return jnp.where(are_kets, density_matrices(states), states)
        if square and not (in_rows or traced) and are_kets:
            trace = states.trace().real
            raise InputError(f"{name}: this, with trace {trace:.6g}, is no density matrix; {hint}")
        if square and not (in_rows and are_kets):
            states = states[None]
    elif states.ndim == 3 and states.shape[2] == 1:
        states = states[:, :, 0]
    return states if traced else as_states(states, name)


@jax.jit(static_argnums=2)
def _distance(a: Array, b: Array, single: bool) -> Array:
    gap = density_matrices(a) - density_matrices(b)
    values = (gap.real**2 + gap.imag**2).sum(axis=(1, 2))
    return values[0] if single else values


@jax.jit(static_argnums=2)
def _fidelity(a: Array, b: Array, single: bool) -> Array:
    if a.ndim == b.ndim == 3:
        values = uhlmann(*jnp.broadcast_arrays(a, b))
    elif a.ndim == b.ndim == 2:
        product = (a.conj() * b).sum(axis=1)
        values = product.real**2 + product.imag**2
    else:
        kets, matrices = (a, b) if a.ndim == 2 else (b, a)
        values = (kets.conj() * (matrices @ kets[:, :, None])[:, :, 0]).real.sum(axis=1)
    values += jax.lax.stop_gradient(values.clip(0, 1) - values)
    return values[0] if single else values


def fidelity_to_roots(matrices: Array, roots: Array) -> Array:
    """The fidelity of each density matrix with `root root^dagger`, without a derivative.

    With one side factored ahead, this takes a third of the work, and for one qubit far less. It
    is good to 1e-7 where eigenvalues are near 0.
    """
    product = adjoint(roots) @ jax.lax.stop_gradient(matrices) @ roots
    if product.shape[-1] > 2:
        values = _eigenvalues(product)
        return jnp.sqrt(jnp.where(values > _NOISE, values, 0)).sum(axis=-1) ** 2
    (a, b), (c, d) = map(jnp.unstack, jnp.unstack(product.transpose(1, 2, 0)))
    determinant = (a * d - b * c).real
    return (a + d).real + 2 * jnp.sqrt(jnp.where(determinant > _NOISE, determinant, 0))


def _root(matrices: Array) -> Array:
    """Factors `A` with `A A^dagger` the given matrices."""
    values, vectors = eigh(matrices)
    return vectors * jnp.sqrt(jnp.where(values > _NOISE, values, 0))[..., None, :]


@jax.custom_jvp
def uhlmann(a: Array, b: Array) -> Array:
    """The fidelities of two batches of density matrices."""
    return _svd(adjoint(_root(a)) @ _root(b))[1].sum(axis=-1) ** 2


@uhlmann.defjvp
def _uhlmann_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> Any:
    # With A^dagger B = U S V^dagger, the gradient in a is Tr(S) B V S^+ V^dagger B^dagger.
    left, right = map(_root, primals)
    u, singular, vh = _svd(adjoint(left) @ right)
    inverse = jnp.where(singular > 1e-12, 1 / singular.clip(1e-12), 0)
    total = singular.sum(axis=-1)
    change = sum(
        jnp.einsum("nik,nij,njk,nk->n", basis.conj(), tangent, basis, inverse).real
        for basis, tangent in zip((right @ adjoint(vh), left @ u), tangents, strict=True)
    )
    return total**2, total * change
