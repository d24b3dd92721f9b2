"""Cells so far from the rest of their column that they alone decide its variance and correlations."""

from collections.abc import Callable, Sequence

import numpy as np

from pairsmith.core.data.statistics import column_pieces, mean_filled

GLANCED_ROWS = 500
# How many times further from the median than the next cell a wild one lies: at the least; whatever the column's
# tail; and where most cells are equal, as in counts and pixels.
LEAST_GAP, SURE_GAP, SPARSE_GAP = 4, 100, 300
TAIL_CELLS = 50
FEWEST_ORDINARY = 10
# A Pareto tail leaves such a gap by chance in about one data set of exp(this).
SURPRISE = 8
MOST_SHOWN = 3


def _wild_rows(column: np.ndarray, columns: int) -> np.ndarray:
    """Return the rows beyond a gap in the distances from the median that the column's own tail does not explain."""
    count_known = int((~np.isnan(column)).sum())
    distances = np.abs(column - np.nanmedian(column))
    descending = np.sort(distances[distances > 0])[::-1]
    most = max(0, min(count_known // 10, len(descending) - FEWEST_ORDINARY))
    logs = np.log(descending[: most + 1 + TAIL_CELLS])
    gaps = -np.diff(logs)[:most]
    for count in np.flatnonzero(gaps >= np.log(LEAST_GAP))[::-1] + 1:
        rows = np.flatnonzero(distances > descending[count])
        # Many different values are a cluster, but one value many times is a code for "missing".
        if count > max(5, count_known // 100) and np.ptp(column[rows]) > 0:
            continue
        if 2 * len(descending) < count_known:
            needed = np.log(SPARSE_GAP)
        else:
            # Hill's estimate: in a Pareto tail, each gap times its rank is exponential with this mean.
            below = -np.diff(logs[count : count + 1 + min(TAIL_CELLS, (len(descending) - count) // 2)])
            tail = (below * (count + 1 + np.arange(len(below)))).mean()
            needed = min(np.log(SURE_GAP), tail * (SURPRISE + np.log(columns)) / count)
        if gaps[count - 1] >= needed:
            return rows[np.argsort(-distances[rows], kind="stable")]
    return np.zeros(0, np.int64)


def wild_cells(rows: np.ndarray) -> dict[int, np.ndarray]:
    """Return, for each column of `[rows, columns]` that has wild cells, their rows. The wildest come first."""
    some = np.random.RandomState(0).permutation(len(rows))[:GLANCED_ROWS]
    middle, usual = np.empty((2, rows.shape[1]))
    for columns in column_pieces(rows):
        glance = mean_filled(rows[some, columns].astype(np.float64))
        middle[columns] = np.median(glance, axis=0)
        usual[columns] = np.quantile(np.abs(glance - middle[columns]), 0.85, axis=0)
    reach = np.maximum(np.fmax.reduce(rows) - middle, middle - np.fmin.reduce(rows))
    suspects = np.flatnonzero(reach > LEAST_GAP * usual)
    suspects = suspects[np.argsort(usual[suspects] / reach[suspects], kind="stable")]
    found = {column: _wild_rows(rows[:, column].astype(np.float64), rows.shape[1]) for column in suspects.tolist()}
    return {column: wild for column, wild in found.items() if len(wild)}


def wild_places(values: np.ndarray) -> np.ndarray:
    """Return the sample, slot and column of each wild cell of `[samples, slots, columns]`. Rows of NaN have none."""
    known = ~np.isnan(np.fmax.reduce(values, axis=-1, initial=np.nan))
    rows = values.reshape(known.size, values.shape[-1]) if known.all() else values[known]
    found, places = wild_cells(rows) if rows.size else {}, np.argwhere(known)
    cells = [(*place, column) for column, wild in found.items() for place in places[wild]]
    return np.array(cells, np.int64).reshape(-1, 3)


def described(
    cells: np.ndarray, values: np.ndarray, names: Sequence[str], place: Callable[[int, int, str], str]
) -> str:
    """Return the first `cells` in words. `place` says where a sample, slot and column are in the user's data."""
    texts = [
        f"{place(sample, slot, names[column])} is {values[sample, slot, column]:g}"
        for sample, slot, column in cells[:MOST_SHOWN]
    ]
    if len(cells) > MOST_SHOWN:
        texts.append(f"and {len(cells) - MOST_SHOWN:,} more")
    return "; ".join(texts)
