"""Rows of a table as the amplitudes of states."""

from typing import NamedTuple, Self

import numpy as np

_FAR = 1e100  # as good as infinitely far, and its square is still finite
_ROUNDING = 4 * np.finfo(float).eps


class Scaler(NamedTuple):
    """`(x / unit - centre) / spread` for each column.

    `unit` is the column's largest magnitude, so that 1e-200 and 1e200 can be squared. A constant
    column has spread 0 and is ignored, since the data say nothing about its effect.
    """

    unit: np.ndarray
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray, weights: np.ndarray) -> Self:
        """The scaler that gives each column a weighted mean of 0 and a variance of 1."""
        unit = abs(rows).max(axis=0)
        unit = np.where(unit > 0, unit, 1.0)
        scaled, shares = rows / unit, weights / weights.sum()
        centre = shares @ scaled
        spread = np.sqrt(shares @ (scaled - centre) ** 2)
        return cls(unit, centre, spread * (np.ptp(scaled, axis=0) > _ROUNDING))

    @classmethod
    def identity(cls, columns: int) -> Self:
        """The scaler that changes nothing."""
        return cls(np.ones(columns), np.zeros(columns), np.ones(columns))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        gain = np.divide(1, self.spread, out=np.zeros_like(self.spread), where=self.spread > 0)
        with np.errstate(over="ignore"):
            return ((rows / self.unit).clip(-_FAR, _FAR) - self.centre) * gain

    def inverse(self, scaled: np.ndarray) -> np.ndarray:
        """The rows that scale to `scaled`."""
        return (scaled * self.spread + self.centre) * self.unit


class Encoding(NamedTuple):
    """Amplitude encoding: a row becomes `(scaled features, constant, 0, ...)`, normalised.

    The constant keeps what normalising would lose: the length of a row and its overall sign.
    """

    scaler: Scaler
    constant: float

    @property
    def features(self) -> int:
        """The number of features in a row."""
        return len(self.scaler.unit)

    @property
    def qubits(self) -> int:
        """The qubits that hold a row."""
        return self.features.bit_length()

    def __call__(self, rows: np.ndarray, width: int | None = None) -> np.ndarray:
        """Real kets, shape `(n, 2^qubits)`, or only their first `width` amplitudes."""
        kets = np.zeros((len(rows), width or 1 << self.qubits))
        kets[:, : self.features] = self.scaler(np.asarray(rows, dtype=float))
        kets[:, self.features] = self.constant
        kets /= np.sqrt(np.einsum("nk,nk->n", kets, kets))[:, None]
        return kets
