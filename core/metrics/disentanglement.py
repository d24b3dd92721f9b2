"""DCI, MIG and SAP: whether each factor lies in one code, and each code holds one factor."""

import warnings

import numpy as np

from pairsmith.core.data.statistics import standardise
from pairsmith.core.data.truth import Truth
from pairsmith.core.metrics import factors

LASSO_PENALTY = 0.02
BINS = 20


def _lasso_weights(codes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    from sklearn.exceptions import ConvergenceWarning  # a slow import that search trials never need
    from sklearn.linear_model import Lasso

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = Lasso(LASSO_PENALTY, fit_intercept=False, precompute=True).fit(
            standardise(codes), standardise(targets)
        )
    return np.atleast_2d(fitted.coef_)


def lasso(codes: np.ndarray, targets: np.ndarray, ids: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Predict the targets of `new` codes by a lasso."""
    return standardise(new, like=codes) @ _lasso_weights(codes, targets).T * targets.std(0) + targets.mean(0)


def importances(codes: np.ndarray, truth: Truth) -> np.ndarray:
    """Return `[factors, codes]`, the absolute weights of a standardised lasso (Eastwood and Williams, 2018)."""
    blocks = factors.targets(codes, truth)
    weights = np.abs(_lasso_weights(codes, np.hstack(blocks)))
    ends = np.cumsum([block.shape[1] for block in blocks])
    return np.array([rows.mean(0) for rows in np.split(weights, ends[:-1])])


def _entropy(shares: np.ndarray, axis: int | None = None) -> np.ndarray:
    return -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis)


def concentration(importances: np.ndarray) -> float:
    """Return 1 less the normalised entropy of each column, averaged by the columns' importance."""
    totals = importances.sum(0)
    if not totals.any():
        return 0.0
    entropies = _entropy(importances / np.where(totals > 0, totals, 1), 0) / np.log(max(len(importances), 2))
    return float(np.average(1 - entropies, weights=totals))


def top_gap(table: np.ndarray) -> np.ndarray:
    """Return each row's largest entry less its second."""
    ordered = np.sort(np.pad(table, ((0, 0), (1, 0))), axis=1)
    return ordered[:, -1] - ordered[:, -2]


def binned(column: np.ndarray, bins: int = BINS) -> np.ndarray:
    """Return the number of each value's bin, among bins of equal width."""
    column = column.astype(np.float64)
    scaled = (column - column.min()) / (np.ptp(column) or 1)
    return np.minimum(scaled * bins, bins - 1).astype(np.int64)


def information_gap(codes: np.ndarray, classes: np.ndarray) -> float:
    """Return the MIG of codes for factors that are given as class numbers, `[rows, factors]`."""

    def entropy(values: np.ndarray) -> float:
        return float(_entropy(np.bincount(values) / len(values)))

    bins, gaps = [binned(code) for code in codes.T], []
    for factor in np.ascontiguousarray(classes.T):
        shared = [entropy(factor) + entropy(code) - entropy(factor * BINS + code) for code in bins]
        gaps.append(top_gap(np.array([shared]))[0] / (entropy(factor) or 1))
    return float(np.mean(gaps))


def mig(codes: np.ndarray, truth: Truth) -> float:
    """Return the gap in information between each factor's two best codes, over its entropy (Chen et al., 2018)."""
    columns = []
    for column, factor in enumerate(truth.factors.T):
        values, classes = np.unique(factor, return_inverse=True)
        columns.append(classes if column in truth.categorical or len(values) <= BINS else binned(factor))
    return information_gap(codes, np.column_stack(columns))


def sap(strengths: factors.Strengths) -> float:
    """Return the gap in R² between each factor's two best single codes (Kumar et al., 2018)."""
    return float(np.mean(np.bincount(strengths.owners, top_gap(strengths.rows**2)) / np.bincount(strengths.owners)))
