"""Samples that repeat each other, and observed columns that repeat what is scored or only number the rows."""

import numpy as np

from pairsmith.core.data.statistics import NEAR_COPY, standardise, varies

#: A value that more than one sample in this many holds is a common outcome of discrete data, and no copy.
COMMON = 40
#: A copy may differ from its original by this share of its variance, as rounding to float32 makes it do.
ROUNDING = 1e-9
#: Among fewer rows, or fewer to a class, columns agree by chance.
FEWEST_ROWS, FEWEST_PER_CLASS = 40, 4
ROWS_SCREENED = 500


def originals(samples: np.ndarray) -> np.ndarray:
    """Return, for each sample, the number of the first one that it is an exact copy of, or else its own."""
    bits = np.ascontiguousarray(samples).reshape(len(samples), -1).view(f"u{min(samples.itemsize, 8)}")
    # Hashing is slow, and only samples whose bits have the same sum can be equal.
    _, codes, counts = np.unique(bits.sum(1, dtype=np.uint64), return_inverse=True, return_counts=True)
    suspects, original = np.flatnonzero(counts[codes] > 1), np.arange(len(samples))
    keys = [hash(bits[suspect].tobytes()) for suspect in suspects]
    _, firsts, codes, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    is_rare = counts[codes] <= max(2, len(samples) / COMMON)
    original[suspects[is_rare]] = suspects[firsts[codes[is_rare]]]
    return original


def joined(groups: np.ndarray, original: np.ndarray) -> np.ndarray:
    """Return `groups`, with those that hold copies of one sample made one."""
    from scipy.sparse import coo_array, csgraph  # a slow import, which most data never needs

    links = coo_array((np.ones(len(groups)), (groups, groups[original])), shape=(groups.max() + 1,) * 2)
    return csgraph.connected_components(links, directed=False)[1].astype(np.int64)[groups]


def _is_rounded(column: np.ndarray, values: np.ndarray) -> bool:
    """Return whether `column` is `values` with fewer decimals."""
    for decimals in range(6):
        if np.allclose(column, column.round(decimals), rtol=1e-6, atol=0):
            return bool(np.abs(column - values).max() < 0.51 * 10.0**-decimals)
    return False


def _follows(x: np.ndarray, values: np.ndarray, categorical: bool) -> np.ndarray:
    """Return which columns of `x` are `values`, rescaled or rounded, or have one value for each category."""
    if categorical:
        _, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
        return (x == x[firsts[codes]]).all(0)
    correlations = standardise(values[:, None])[:, 0] @ standardise(x) / len(x)
    found = (correlations**2 > 1 - ROUNDING) | ~varies(x)
    for column in np.flatnonzero(~found & (correlations > NEAR_COPY)):
        found[column] = _is_rounded(x[:, column].astype(np.float64), values)
    return found


def copies_of(values: np.ndarray, x: np.ndarray, categorical: bool) -> np.ndarray:
    """Return the columns of `x` `[rows, columns]` that only repeat `values`, which holds NaN where it is unknown."""
    known = np.flatnonzero(~np.isnan(values))
    if len(known) < FEWEST_ROWS or (categorical and len(known) < FEWEST_PER_CLASS * len(np.unique(values[known]))):
        return np.zeros(0, np.int64)
    some = known[:: -(-len(known) // ROWS_SCREENED)]
    suspects = np.flatnonzero(_follows(x[some], values[some], categorical))
    columns = x[:, suspects][known]
    return suspects[_follows(columns, values[known], categorical) & varies(columns)]


def _rises_evenly(x: np.ndarray) -> np.ndarray:
    """Return which columns always rise or always fall, and mostly in equal steps."""
    steps = np.diff(x.astype(np.float64), axis=0)
    usual = np.median(steps, axis=0)
    is_even = (np.abs(steps - usual) < 0.05 * np.abs(usual)).mean(0) >= 0.9
    return is_even & (steps * usual > 0).all(0)


def _is_serial_number(column: np.ndarray) -> bool:
    """Return whether whole numbers all differ, though they lie so close that measurements would often tie."""
    ties_expected = len(column) ** 2 / 2 / max(float(column.max()) - float(column.min()), 1)
    return bool(ties_expected >= 10 and not (column % 1).any() and len(np.unique(column)) == len(column))


def row_numbers(x: np.ndarray) -> list[int]:
    """Return the columns that only number the rows or tell their time."""
    if len(x) < FEWEST_ROWS:
        return []
    start = x[:ROWS_SCREENED]
    clocks = np.flatnonzero(_rises_evenly(start))
    ordered = np.sort(start, axis=0)
    distinct = np.flatnonzero(((ordered % 1 == 0)[1:] & (ordered[1:] != ordered[:-1])).all(0))
    serial = [column for column in distinct.tolist() if _is_serial_number(x[:, column])]
    return sorted({*clocks[_rises_evenly(x[:, clocks])].tolist(), *serial})
