"""The `training` section of a study, as arguments for `train`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import optax

import ketnet
from ketnet.errors import InputError, positive_number, whole_number
from ketnet.networks.base import Network
from ketnet.studies.spec import unknown

_BY_NAME: dict[str, Callable[..., Any]] = {
    "adam": optax.adam,
    "sgd": optax.sgd,
    "nesterov": functools.partial(optax.sgd, momentum=0.9, nesterov=True),
}


def training(
    epochs: int | None = None,
    optimizer: Any = None,
    learning_rate: float | None = None,
    can_step: float | None = None,
    batch_size: int | None = None,
    restarts: int = 1,
    loss: Any = None,
) -> Callable[[Network], dict[str, Any]]:
    """Check the section, and return the function that gives `train`'s arguments for a network.

    Args:
        epochs: As for `train`, like `learning_rate`, `batch_size` and `restarts`.
        optimizer: `adam`, `sgd`, `nesterov` or `backprop`; in Python also what `train` takes.
        can_step: A factor on the steps of the CAN angles. The thesis's code stores half of each
            angle, which amounts to 4 for `sgd` and to 2 for `adam`.
        loss: A function, so only from Python.
    """
    if loss is not None and not callable(loss):
        raise InputError(f"loss: expected a function, which only Python can give, got {loss!r}")
    if epochs is not None:
        whole_number(epochs, "epochs", least=0)
    if batch_size is not None:
        whole_number(batch_size, "batch_size")
    if learning_rate is not None:
        positive_number(learning_rate, "learning_rate")
    named = isinstance(optimizer, str | int | float | list | dict)
    if named and optimizer not in [*_BY_NAME, "backprop"]:
        raise unknown("optimizer", "value", optimizer, [*_BY_NAME, "backprop"])
    if can_step is not None:
        positive_number(can_step, "can_step")
        if not named or optimizer == "backprop":
            raise InputError(f"can_step: needs one of the optimizers {', '.join(_BY_NAME)}")
    if optimizer == "backprop":
        step = () if learning_rate is None else (learning_rate,)
        optimizer, learning_rate, named = ketnet.QuantumBackprop(*step), None, False
    common = {"epochs": epochs, "learning_rate": learning_rate, "loss": loss}
    common |= {"batch_size": batch_size, "restarts": restarts}

    def arguments(net: Network) -> dict[str, Any]:
        if can_step is not None and net.kind == "can":
            return {**common, "optimizer": _scaled(optimizer, can_step, net.widths)}
        return {**common, "optimizer": _BY_NAME[optimizer] if named else optimizer}

    return arguments


@functools.lru_cache(maxsize=64)
def _scaled(name: str, factor: float, widths: tuple[int, ...]) -> Callable[[Any], Any]:
    """One factory for each shape, since each new object would compile anew."""
    scale = np.where(can_angles(widths), factor, 1.0)
    rescale = optax.stateless(lambda steps, _: steps * scale)
    return lambda learning_rate: optax.chain(_BY_NAME[name](learning_rate), rescale)


def can_angles(widths: tuple[int, ...]) -> np.ndarray:
    """Which parameters of a CAN network are angles of CAN gates, rather than of `u` gates."""
    layers = [[False] * 3 * n + [True] * 3 * n * m for n, m in pairwise(widths)]
    return np.concatenate([*layers, [False] * 3 * widths[-1]])
