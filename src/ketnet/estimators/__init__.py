"""The quantum single layer perceptron as scikit-learn estimators."""

from ketnet.estimators.classifier import QSLPClassifier
from ketnet.estimators.encoding import Encoding
from ketnet.estimators.published import PRESETS, published_blobs
from ketnet.estimators.regressor import QSLPRegressor

__all__ = ["PRESETS", "Encoding", "QSLPClassifier", "QSLPRegressor", "published_blobs"]
