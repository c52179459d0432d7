import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ketnet.quantum.shuffle import shuffle

ROWS = np.random.default_rng(0).permutation(6).reshape(2, 3)


@pytest.mark.parametrize("shape", [(6,), (6, 1), (6, 4)])
@pytest.mark.parametrize(
    "transform",
    [
        lambda f: f,
        jax.jit,
        jax.jacfwd,
        lambda f: jax.jit(jax.jacrev(f)),
        jax.hessian,
        lambda f: lambda x: jax.vmap(f, -1)(jnp.stack([x, x**2], axis=-1)),
    ],
)
def test_a_shuffle_acts_like_indexing_under_every_transformation(shape, transform):
    array = jnp.asarray(np.random.default_rng(1).normal(size=shape))
    found = transform(lambda x: shuffle(x**2, ROWS) * x)(array)
    np.testing.assert_allclose(found, transform(lambda x: (x**2)[ROWS.ravel()] * x)(array))
