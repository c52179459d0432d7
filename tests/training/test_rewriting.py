import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ketnet.training import rewriting


@pytest.mark.parametrize("scale", [1e-9, 1, 100, 1e6])
def test_the_kernels_sine_and_cosine_are_as_good_as_their_angles(scale):
    angles = scale * np.random.default_rng(0).uniform(-7, 7, 1000)
    traced = jax.make_jaxpr(lambda x: (jnp.sin(x), jnp.cos(x)))(angles)
    found = jax.jit(lambda x: rewriting.evaluate(traced, x, kernel=True))(angles)
    atol = 5e-16 * max(1, scale / 100)
    np.testing.assert_allclose(found, [np.sin(angles), np.cos(angles)], atol=atol, rtol=0)


@pytest.mark.parametrize("kernel", [False, True])
@given(st.randoms(use_true_random=False))
def test_a_product_in_any_layout_keeps_its_value(kernel, random):
    sizes = {letter: random.choice([1, 2, 5]) for letter in "abijklst"}
    roles = ["".join(random.sample(x, random.randint(0, 2))) for x in ("ab", "ij", "kl", "st")]
    batch, rows, columns, summed = roles
    sides = [
        "".join(random.sample(x, len(x))) for x in (batch + y + summed for y in (rows, columns))
    ]
    draw = np.random.default_rng(0).normal
    arrays = [jnp.asarray(draw(size=[sizes[letter] for letter in side])) for side in sides]
    formula = f"{','.join(sides)}->{batch}{rows}{columns}"

    def product(*arrays):
        value, backward = jax.vjp(lambda *x: jnp.einsum(formula, *x), *arrays)
        return value, *backward(value)

    traced = jax.make_jaxpr(product)(*arrays)
    found = jax.jit(lambda *x: rewriting.evaluate(traced, *x, kernel=kernel))(*arrays)
    np.testing.assert_allclose(found[0], np.einsum(formula, *arrays), atol=1e-12)
    for ours, plain in zip(found, jax.jit(product)(*arrays), strict=True):
        np.testing.assert_allclose(ours, plain, atol=1e-10)


@pytest.mark.parametrize("inner", [lambda f: f, jax.jit])
def test_a_recomputed_part_keeps_its_gradient(inner):
    constant, point = np.random.default_rng(0).normal(size=(2, 3, 3))
    gradient = jax.grad(jax.checkpoint(inner(lambda x: jnp.sin(x.T @ constant @ x).sum())))
    traced = jax.make_jaxpr(gradient)(point)
    (found,) = jax.jit(lambda x: rewriting.evaluate(traced, x, kernel=False))(point)
    np.testing.assert_allclose(found, gradient(point), atol=1e-13)
