"""Observed columns that would give the answer away. They are left out, unless the user has named them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pairsmith.core._utils.errors import listing
from pairsmith.core.data.dataset import AnyData, Data
from pairsmith.core.data.statistics import NEAR_COPY, column_pieces, observed_correlations, varies

#: A copy may differ from its original by this share of its variance, as rounding to float32 makes it do.
ROUNDING = 1e-9
#: Among fewer rows, or fewer to a class, columns agree by chance.
FEWEST_ROWS, FEWEST_PER_CLASS = 40, 4
ROWS_SCREENED = 500


def _is_rounded(column: np.ndarray, values: np.ndarray) -> bool:
    """Return whether `column` is `values` with fewer decimals."""
    for decimals in range(6):
        if np.allclose(column, column.round(decimals), rtol=1e-6, atol=0):
            return bool(np.abs(column - values).max() < 0.51 * 10.0**-decimals)
    return False


def _follows(x: np.ndarray, values: np.ndarray, categorical: bool) -> np.ndarray:
    """Return which columns of `x` are `values`, rescaled or rounded, or have one value for each category."""
    if categorical:
        order = np.argsort(values)
        starts = np.unique(values[order], return_index=True)[1]
        differs = np.fmax.reduceat(x[order], starts) > np.fmin.reduceat(x[order], starts)
        return np.logical_not(differs.any(0))
    correlations = observed_correlations(x, values[:, None])[0]
    found = (correlations**2 > 1 - ROUNDING) | ~varies(x)
    for column in np.flatnonzero(~found & (correlations > NEAR_COPY)):
        known = ~np.isnan(x[:, column])
        found[column] = _is_rounded(x[known, column].astype(np.float64), values[known])
    return found


def copies_of(values: np.ndarray, x: np.ndarray, categorical: bool) -> np.ndarray:
    """Return the columns of `x` `[rows, columns]` that only repeat `values`, which holds NaN where it is unknown."""
    known = np.flatnonzero(~np.isnan(values))
    fewest = max(FEWEST_ROWS, FEWEST_PER_CLASS * len(np.unique(values[known])) if categorical else 0)
    if len(known) < fewest:
        return np.zeros(0, np.int64)
    some = known[:: -(-len(known) // ROWS_SCREENED)]
    suspects = np.flatnonzero(_follows(x[some], values[some], categorical))
    columns = x[:, suspects][known]
    is_filled = (~np.isnan(columns)).sum(0) >= fewest
    return suspects[_follows(columns, values[known], categorical) & varies(columns) & is_filled]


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


def _giveaways(data: Data, x: np.ndarray) -> Iterator[tuple[int, str]]:
    """Yield each such column's number, and what it is."""
    for factor, name in enumerate(data.factor_names):
        assert data.factors is not None
        for column in copies_of(data.factors[..., factor].ravel(), x, factor in data.categorical):
            yield column, f"a copy of factor '{name}'"
    if data.labels is not None:
        labels = np.where(data.has_label.reshape(-1, 1), data.labels.reshape(len(x), -1), np.nan)
        for label in labels.T:
            for column in copies_of(label, x, categorical=data.class_count > 0):
                yield column, "a copy of the label"
    for column in row_numbers(x):
        yield column, "a row number or a clock"


def without_giveaways(data: AnyData, notes: list[str]) -> AnyData:
    """Return `data` without them. A column that goes by its place, and not by a name, stays as zeros."""
    x = data.x.reshape(-1, data.features)
    found = {piece.start + column: what for piece in column_pieces(x) for column, what in _giveaways(data, x[:, piece])}
    kept = np.setdiff1d(np.arange(data.features), list(found))
    # If nothing else is observed, these columns are what was meant.
    if not found or not varies(x)[kept].any():
        return data
    columns = listing(f"'{data.feature_names[column]}' ({what})" for column, what in sorted(found.items()))
    notes.append(
        f"Not observed: {columns}. To observe such a column, name it with --observations (feature_names= for arrays)."
    )
    if data.own_names:
        names = tuple(data.feature_names[column] for column in kept)
        return replace(data, x=np.ascontiguousarray(data.x[..., kept]), feature_names=names)
    blanked = data.x.copy()
    blanked[..., list(found)] = np.where(np.isnan(blanked[..., list(found)]), np.nan, 0)
    return replace(data, x=blanked)
