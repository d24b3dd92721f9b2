"""Samples that repeat each other, and observed columns that repeat what is scored or only number the rows."""

import numpy as np

from pairsmith.core.data.statistics import standardise, varies

#: A value that more than one sample in this many holds is a common outcome of discrete data, and no copy.
COMMON = 40
#: A copy may differ from its original by this share of its variance, as rounding to float32 makes it do.
ROUNDING = 1e-9
#: Among fewer rows, or fewer to a class, columns agree by chance.
FEWEST_ROWS, FEWEST_PER_CLASS = 40, 4
ROWS_SCREENED = 500


def originals(samples: np.ndarray) -> np.ndarray:
    """Return, for each sample, the number of the first one that it is an exact copy of, or else its own."""
    keys = [hash(sample.tobytes()) for sample in samples]
    _, firsts, codes, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    is_common = counts > max(2, len(samples) / COMMON)
    return np.where(is_common[codes], np.arange(len(samples)), firsts[codes])


def joined(groups: np.ndarray, original: np.ndarray) -> np.ndarray:
    """Return `groups`, with those that hold copies of one sample made one."""
    from scipy.sparse import coo_array, csgraph  # a slow import, which most data never needs

    links = coo_array((np.ones(len(groups)), (groups, groups[original])), shape=(groups.max() + 1,) * 2)
    return csgraph.connected_components(links, directed=False)[1].astype(np.int64)[groups]


def _follows(x: np.ndarray, values: np.ndarray, categorical: bool) -> np.ndarray:
    """Return which columns of `x` are `values` in other units or, for categories, have one value for each."""
    if categorical:
        _, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
        return (x == x[firsts[codes]]).all(0)
    correlations = standardise(values[:, None])[:, 0] @ standardise(x) / len(x)
    return (correlations**2 > 1 - ROUNDING) | ~varies(x)


def copies_of(values: np.ndarray, x: np.ndarray, categorical: bool) -> np.ndarray:
    """Return the columns of `x` `[rows, columns]` that only repeat `values`, which holds NaN where it is unknown."""
    known = np.flatnonzero(~np.isnan(values))
    if len(known) < FEWEST_ROWS or (categorical and len(known) < FEWEST_PER_CLASS * len(np.unique(values[known]))):
        return np.zeros(0, np.int64)
    some = known[:: -(-len(known) // ROWS_SCREENED)]
    suspects = np.flatnonzero(_follows(x[some], values[some], categorical))
    columns = x[:, suspects][known]
    return suspects[_follows(columns, values[known], categorical) & varies(columns)]


def _counts_rows(column: np.ndarray) -> bool:
    steps = np.diff(column)
    is_clock = steps[0] != 0 and np.allclose(steps, steps[0], rtol=0.05, atol=0)
    return bool(is_clock or (np.diff(np.sort(column)) == 1).all())


def row_numbers(x: np.ndarray) -> list[int]:
    """Return the columns that rise or fall in equal steps, or that hold consecutive numbers in any order."""
    if len(x) < FEWEST_ROWS:
        return []
    steps = np.diff(x[:FEWEST_ROWS].astype(np.float64), axis=0)
    monotone = (steps > 0).all(0) | (steps < 0).all(0)
    whole_and_distinct = ((steps % 1 == 0) & (steps != 0)).all(0)
    suspects = np.flatnonzero(monotone | whole_and_distinct).tolist()
    return [column for column in suspects if _counts_rows(x[:, column].astype(np.float64))]
