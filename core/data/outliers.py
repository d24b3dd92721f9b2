"""Cells so far from the rest of their column that they alone decide its variance and correlations."""

from collections.abc import Callable, Sequence

import numpy as np

from pairsmith.core._utils.errors import listing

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
    """The rows beyond a gap in the distances from the median that the column's own tail does not explain."""
    distances = np.abs(column - np.median(column))
    descending = np.sort(distances[distances > 0])[::-1]
    most = max(0, min(len(column) // 10, len(descending) - FEWEST_ORDINARY))
    logs = np.log(descending[: most + 1 + TAIL_CELLS])
    gaps = -np.diff(logs)[:most]
    for count in np.flatnonzero(gaps >= np.log(LEAST_GAP))[::-1] + 1:
        rows = np.flatnonzero(distances > descending[count])
        # Many different values are a cluster, but one value many times is a code for "missing".
        if count > max(5, len(column) // 100) and np.ptp(column[rows]) > 0:
            continue
        if 2 * len(descending) < len(column):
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
    """For each column of `[rows, columns]` that has wild cells, their rows. The wildest come first."""
    glance = rows[np.random.RandomState(0).permutation(len(rows))[:GLANCED_ROWS]].astype(np.float64)
    middle = np.median(glance, axis=0)
    usual = np.quantile(np.abs(glance - middle), 0.85, axis=0)
    reach = np.maximum(rows.max(0) - middle, middle - rows.min(0))
    suspects = np.flatnonzero(reach > LEAST_GAP * usual)
    suspects = suspects[np.argsort(usual[suspects] / reach[suspects], kind="stable")]
    found = {column: _wild_rows(rows[:, column].astype(np.float64), rows.shape[1]) for column in suspects.tolist()}
    return {column: wild for column, wild in found.items() if len(wild)}


def wild_caution(
    kind: str, values: np.ndarray, names: Sequence[str], place: Callable[[int, int, str], str]
) -> str | None:
    """About `[samples, slots, columns]`. `place` words where a sample, slot and column are in the user's data."""
    known = ~np.isnan(values[..., 0])
    samples, slots = np.nonzero(known)
    rows = values.reshape(known.size, -1) if known.all() else values[known]
    if not (found := wild_cells(rows) if known.any() else {}):
        return None
    # Different rows first, as one faulty reading often shows in many columns.
    cells = [(row, column) for column, wild in found.items() for row in wild.tolist()]
    firsts = {row: (row, column) for row, column in reversed(cells)}
    cells = sorted(cells, key=lambda cell: firsts[cell[0]] != cell)[:MOST_SHOWN]
    shown = [f"{place(samples[row], slots[row], names[column])} is {rows[row, column]:g}" for row, column in cells]
    rest = sum(map(len, found.values())) - len(shown)
    others = [f"'{names[column]}'" for column in found if column not in {shown_at for _, shown_at in cells}]
    more = f"; and {rest:,} more, in {len(firsts):,} rows in all" * bool(rest) + f", also of {listing(others)}" * bool(
        others
    )
    remedy = ", or use --set input.scaling=quantile" if kind == "observations" else ""
    return (
        f"Some {kind} are extreme outliers, and one is enough to ruin a score: {'; '.join(shown)}{more}. "
        f"Correct or remove those rows{remedy}."
    )
