"""A linear probe: how well a linear model, fitted on some codes, predicts the labels of others."""

import warnings
from collections.abc import Callable
from functools import cached_property

import numpy as np

from pairsmith.core.data.statistics import standardise
from pairsmith.core.metrics import regression


def has_label(labels: np.ndarray) -> np.ndarray:
    """Return which rows have a class or values."""
    return labels >= 0 if labels.ndim == 1 else ~np.isnan(labels[:, 0])


class Probe:
    """Predicts classes by logistic regression, or values by least squares. It is fitted when it is first used.

    Args:
        training_codes: Gives the codes of the rows that have `labels`.
    """

    def __init__(self, training_codes: Callable[[], np.ndarray], labels: np.ndarray) -> None:
        self._training_codes, self._labels = training_codes, labels

    @cached_property
    def _predict(self) -> Callable[[np.ndarray], np.ndarray]:
        from sklearn.exceptions import ConvergenceWarning  # a slow import that most searches never need
        from sklearn.linear_model import LogisticRegression

        codes, labels = np.asfortranarray(self._training_codes()), self._labels
        if labels.ndim == 2:
            return lambda new: regression.linear(codes, labels.astype(np.float64), np.arange(len(codes)), new)
        if len(np.unique(labels)) == 1:
            return lambda new: labels[:1].repeat(len(new))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = LogisticRegression().fit(standardise(codes), labels)
        return lambda new: fitted.predict(standardise(new, like=codes))

    def score(self, codes: np.ndarray, labels: np.ndarray) -> float:
        """Return the accuracy for classes, or the mean R² for values."""
        if labels.ndim == 1:
            return float(np.mean(self._predict(codes) == labels))
        return float(regression.explained(self._predict(codes), labels).mean())
