"""The qSLP as a scikit-learn classifier."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from ketnet.errors import InputError
from ketnet.estimators.base import QSLPEstimator
from ketnet.estimators.fitting import choice
from ketnet.estimators.published import PRESETS
from ketnet.limits import require_memory


@dataclass(eq=False, repr=False, kw_only=True)
class QSLPClassifier(ClassifierMixin, QSLPEstimator):
    """Classify the rows of a table with a quantum single layer perceptron.

    The arguments are those of [`QSLPEstimator`][ketnet.estimators.base.QSLPEstimator], and:

    Args:
        loss: `log` (cross-entropy), or `square` against the labels -1 and 1, as published.

    Attributes:
        classes_: The labels, sorted.
    """

    loss: str = "log"

    kind = "qslp-classifier"
    _score = "accuracy"
    _losses = ("log", "square")
    _reach = 1.4

    @classmethod
    def preset(cls, name: str = "published", **options: Any) -> Self:
        """A named set-up, with any other `options`. `published` is the authors' own."""
        return cls(**{**PRESETS[choice(name, "preset", *PRESETS)], **options})

    def decision_function(self, X: Any) -> np.ndarray:
        """`f(x)`: shape `(n,)`, positive for `classes_[1]`, or `(n, classes)` for more than two."""
        values = self._values(X)
        return values[:, 0] if values.shape[1] == 1 else values

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, shape `(n, classes)`."""
        values = self._values(X)
        scores = np.hstack([-values, values]) if values.shape[1] == 1 else values
        if self.loss == "log":
            return softmax(scores / (2 if values.shape[1] == 1 else 1), axis=1)
        # The square loss estimates 2 P - 1. A soft floor at 0 keeps the classes in order.
        shares = np.logaddexp(0, 50 * (1 + scores)) + np.finfo(float).tiny
        return shares / shares.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest label of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _checked(self, X: Any, y: Any, *, reset: bool) -> tuple[np.ndarray, np.ndarray]:
        rows, y = super()._checked(X, y, reset=reset)
        if y.dtype == object and len(kinds := {isinstance(label, str) for label in y}) == 2:
            raise InputError("y: expected labels of one kind, got both text and numbers")
        if y.dtype == object and kinds == {False}:
            y = np.array(y.tolist())
        try:
            check_classification_targets(y)
        except ValueError as error:
            raise InputError(f"y: {error} QSLPRegressor learns continuous values.") from None
        return rows, y

    def _automatic_alpha(self, features: int) -> float:
        return 0.1

    def _learn_targets(self, y: np.ndarray, weights: np.ndarray) -> None:
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise InputError(
                f"y: expected at least two classes to tell apart, got one class, {str(y[0])!r}"
            )

    def _coded(self, y: np.ndarray) -> np.ndarray:
        classes = len(self.classes_)
        require_memory(40 * len(y) * classes, f"{len(y)} rows of {classes} classes")
        codes = pd.Index(self.classes_).get_indexer(y)
        if codes.min() < 0:
            row = int(codes.argmin())
            raise InputError(f"y: row {row}: expected a label seen in training, got {y[row]!r}")
        return np.where(codes[:, None] == np.arange(classes == 2, classes), 1.0, -1.0)

    def _target_record(self) -> dict[str, np.ndarray]:
        plain = self.classes_.astype(str) if self.classes_.dtype == object else self.classes_
        return {"classes": plain}

    def _restore_targets(self, arrays: dict[str, np.ndarray]) -> int:
        (classes,), self.classes_ = arrays["classes"].shape, arrays["classes"]
        return 1 if classes == 2 else classes
