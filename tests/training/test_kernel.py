import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ketnet.training import kernel


@pytest.mark.parametrize("scale", [1e-9, 1, 100, 1e6])
def test_the_kernels_sine_and_cosine_are_as_good_as_their_angles(scale):
    angles = scale * np.random.default_rng(0).uniform(-7, 7, 1000)
    traced = jax.make_jaxpr(lambda x: (jnp.sin(x), jnp.cos(x)))(angles)
    found = jax.jit(lambda x: kernel.evaluate(traced, x))(angles)
    atol = 5e-16 * max(1, scale / 100)
    np.testing.assert_allclose(found, [np.sin(angles), np.cos(angles)], atol=atol, rtol=0)
