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
    return standardise(new, like=codes) @ _lasso_weights(codes, targets).T * targets.std(0) + targets.mean(0)


def importances(codes: np.ndarray, truth: Truth) -> np.ndarray:
    """`[factors, codes]`: the absolute weights of a lasso on standardised columns (Eastwood and Williams, 2018)."""
    blocks = factors.targets(codes, truth)
    weights = np.abs(_lasso_weights(codes, np.hstack(blocks)))
    return np.array([rows.mean(0) for rows in np.split(weights, np.cumsum([block.shape[1] for block in blocks])[:-1])])


def _entropy(shares: np.ndarray, axis: int | None = None) -> np.ndarray:
    return -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis)


def concentration(importances: np.ndarray) -> float:
    """1 less the normalised entropy of each column, averaged by the columns' importance."""
    totals = importances.sum(0)
    if not totals.any():
        return 0.0
    entropies = _entropy(importances / np.where(totals > 0, totals, 1), 0) / np.log(max(len(importances), 2))
    return float(np.average(1 - entropies, weights=totals))


def _top_gap(table: np.ndarray) -> np.ndarray:
    """Each row's largest entry less its second."""
    ordered = np.sort(np.pad(table, ((0, 0), (1, 0))), axis=1)
    return ordered[:, -1] - ordered[:, -2]


def _binned(column: np.ndarray) -> np.ndarray:
    scaled = (column - column.min()) / (np.ptp(column) or 1)
    return np.minimum(scaled * BINS, BINS - 1).astype(np.int64)


def mig(codes: np.ndarray, truth: Truth) -> float:
    """The gap in mutual information between each factor's two best codes, over its entropy (Chen et al., 2018)."""
    binned, gaps = [_binned(code) for code in codes.T.astype(np.float64)], []

    def entropy(values: np.ndarray) -> float:
        return float(_entropy(np.bincount(values) / len(values)))

    for column, factor in enumerate(truth.factors.T.astype(np.float64)):
        values, classes = np.unique(factor, return_inverse=True)
        classes = classes if column in truth.categorical or len(values) <= BINS else _binned(factor)
        shared = [entropy(classes) + entropy(code) - entropy(classes * BINS + code) for code in binned]
        gaps.append(_top_gap(np.array([shared]))[0] / (entropy(classes) or 1))
    return float(np.mean(gaps))


def sap(strengths: factors.Strengths) -> float:
    """The gap in R² between each factor's two best single codes (Kumar et al., 2018)."""
    return float(np.mean(np.bincount(strengths.owners, _top_gap(strengths.rows**2)) / np.bincount(strengths.owners)))
