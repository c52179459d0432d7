"""The qSLP as a scikit-learn regressor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from ketnet.estimators.base import QSLPEstimator
from ketnet.estimators.encoding import Scaler


@dataclass(eq=False, repr=False, kw_only=True)
class QSLPRegressor(RegressorMixin, QSLPEstimator):
    """Predict a number for each row of a table with a quantum single layer perceptron.

    The arguments are those of [`QSLPEstimator`][ketnet.estimators.base.QSLPEstimator], and:

    Args:
        loss: `square`, or `gaussian`, the logarithm of the mean squared error, under which the
            penalty adapts to the noise in the targets.

    Attributes:
        target_scaler_: Standardises the targets; the network predicts them in those units.
    """

    loss: str = "gaussian"

    kind = "qslp-regressor"
    _score = "r2"
    _losses = ("gaussian", "square")
    _reach = 2.5

    def predict(self, X: Any) -> np.ndarray:
        """The predicted value of each row, shape `(n,)`."""
        values = self._values(X)
        return self.target_scaler_.inverse(values)[:, 0]

    def _automatic_alpha(self, features: int) -> float:
        return 100 * min(features, 16) ** 0.5  # more features offer more ways to fit the noise

    def _learn_targets(self, y: np.ndarray, weights: np.ndarray) -> None:
        self.target_scaler_ = Scaler.fit(y[:, None], weights)

    def _coded(self, y: np.ndarray) -> np.ndarray:
        return self.target_scaler_(y[:, None])

    def _target_record(self) -> dict[str, np.ndarray]:
        return {"target_scaler": np.array(self.target_scaler_)}

    def _restore_targets(self, arrays: dict[str, np.ndarray]) -> int:
        self.target_scaler_ = Scaler(*arrays["target_scaler"].astype(float).reshape(3, 1))
        return 1
