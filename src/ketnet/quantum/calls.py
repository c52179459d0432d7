"""Marks on compiled calls, for XLA's CPU compiler."""

from typing import Any

from jax.experimental.xla_metadata import set_xla_metadata


def apart(result: Any, **marks: str) -> Any:
    """Keep the `jax.jit` call that made `result` out of the operations around it."""
    return set_xla_metadata(result, inlineable="false", **marks)
