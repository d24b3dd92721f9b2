"""Correlation and R² that hold for categorical factors too, whose numbers have no order."""

import numpy as np

from pairsmith.core.data.statistics import correlations, standardise
from pairsmith.core.data.truth import Truth
from pairsmith.core.metrics import regression


def _indicators(factor: np.ndarray) -> np.ndarray:
    return (factor[:, None] == np.unique(factor)).astype(np.float64)


def correlation_ratio(codes: np.ndarray, factor: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """For each code, the root of the share of its variance that lies between categories, less that of chance.

    Rows of one sample are alike, so chance counts them once for each category.
    """
    members = _indicators(factor)
    between = ((members.T @ standardise(codes)) ** 2 / members.sum(0)[:, None]).sum(0) / len(codes)
    independent, count = len(np.unique(np.column_stack([ids, factor]), axis=0)), members.shape[1]
    if independent <= count:
        return np.zeros(codes.shape[1])
    return np.sqrt(np.clip(1 - (1 - between) * (independent - 1) / (independent - count), 0, 1))


def _unordered(truth: Truth) -> list[int]:
    """Two categories are as good as a number."""
    return [column for column in truth.categorical if len(np.unique(truth.factors[:, column])) > 2]


def strengths(codes: np.ndarray, truth: Truth, *, ranks: bool = False) -> np.ndarray:
    """How closely each code follows each factor, `[factors, codes]`."""
    table = correlations(codes, truth.factors, ranks=ranks)
    for column in _unordered(truth):
        table[column] = correlation_ratio(codes, truth.factors[:, column], truth.ids)
    return table


def factor_r2(codes: np.ndarray, truth: Truth, regressor: regression.Regressor) -> np.ndarray:
    """Held-out R² per factor; for a categorical one, that of its indicators together."""
    r2 = regression.held_out_r2(codes, truth.factors, truth.ids, regressor)
    for column in _unordered(truth):
        members = _indicators(truth.factors[:, column])
        r2[column] = np.average(regression.held_out_r2(codes, members, truth.ids, regressor), weights=members.var(0))
    return r2
