"""The errors that ketnet raises, and checks of plain arguments."""

import math
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """An argument or a file is not what was expected. The message names the cause."""


class TrainingError(RuntimeError):
    """Training could not go on. `fit` holds the last good network and its history."""

    def __init__(self, message: str, fit: Any = None) -> None:
        super().__init__(message)
        self.fit = fit


class DeviceError(RuntimeError):
    """A device gave no usable result, or the budget of shots is spent."""


def unwrapped(value: Any) -> Any:
    """A NumPy or JAX scalar as Python's own, and any other value as it is."""
    return value.item() if getattr(value, "shape", None) == () else value


def whole_number(value: Any, name: str, least: int = 1) -> int:
    """Return `value` as an int, or refuse it."""
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise InputError(f"{name}: expected a whole number of at least {least}, got {value!r}")
    return int(value)


def positive_number(value: Any, name: str) -> float:
    """Return `value` as a finite float above 0, or refuse it."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name}: expected a finite number above 0, got {value!r}")
    return float(value)
