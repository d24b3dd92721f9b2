"""A linear probe: how well a linear model, fitted on some codes, predicts the labels of others."""

import warnings
from collections.abc import Callable

import numpy as np

from pairsmith.core.data.statistics import standardise
from pairsmith.core.metrics import regression


def has_label(labels: np.ndarray) -> np.ndarray:
    return labels >= 0 if labels.ndim == 1 else ~np.isnan(labels[:, 0])


def fit(codes: np.ndarray, labels: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """What predicts classes by logistic regression, or values by least squares."""
    from sklearn.exceptions import ConvergenceWarning  # a slow import that most searches never need
    from sklearn.linear_model import LogisticRegression

    if labels.ndim == 2:
        return lambda new: regression.linear(codes, labels.astype(np.float64), np.arange(len(codes)), new)
    if len(np.unique(labels)) == 1:
        return lambda new: labels[:1].repeat(len(new))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = LogisticRegression().fit(standardise(codes), labels)
    return lambda new: fitted.predict(standardise(new, like=codes))


def quality(predicted: np.ndarray, labels: np.ndarray) -> float:
    """Accuracy for classes, or the mean R² of values."""
    return float(np.mean(predicted == labels if labels.ndim == 1 else regression.explained(predicted, labels)))
