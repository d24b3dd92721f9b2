"""Whether samples depend on their neighbours, as those of a recording do, and the stretches that they then form.

A table that is merely sorted also has neighbours that are alike. So what its classes explain is taken out first, and
then the trend within each of many short pieces. Samples depend on each other if neighbours are still alike after that.
"""

from statistics import NormalDist

import numpy as np

FEWEST_STRETCHES, MOST_STRETCHES = 40, 50
SAMPLES_PER_STRETCH = 10
PIECES, SHORTEST_PIECE = 25, 20
#: A weaker correlation between neighbours gives next to nothing away.
WEAKEST_CORRELATION = 0.15
#: How often independent samples pass one of the tests by chance.
FALSE_ALARMS = 1e-3
#: In a sorted table, this share of a column's variance may be a bend in its trend.
BEND = 0.002
PAIRS_SCREENED, COLUMNS_SCREENED, COLUMNS_TESTED = 2_000, 512, 16


def crossed(numbers: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Return a number from 0 for each combination of values."""
    for other in others:
        distinct, codes = np.unique(np.ravel(other), return_inverse=True)
        numbers = np.unique(numbers * len(distinct) + codes, return_inverse=True)[1]
    return numbers


def _ranks(columns: np.ndarray) -> np.ndarray:
    """Return each column's ranks with mean 0 and sd 1, so that no wild cell counts for much. Ties share a rank."""
    ranks = np.empty(columns.shape)
    for ranked, column in zip(ranks.T, columns.T, strict=True):
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranked[:] = (counts.cumsum() - (counts - 1) / 2)[codes] - (len(column) + 1) / 2
    return ranks / np.maximum(ranks.std(0), 1e-9)


def _threshold(rows: int, columns: int) -> float:
    """Return the correlation that one of `columns` independent columns seldom reaches."""
    return max(WEAKEST_CORRELATION, NormalDist().inv_cdf(1 - FALSE_ALARMS / max(columns, 1)) / rows**0.5)


def _alike(columns: np.ndarray) -> np.ndarray:
    """Return the numbers of the columns in which neighbours are clearly alike, the clearest first."""
    firsts = np.sort(np.random.RandomState(0).permutation(len(columns) - 1)[:PAIRS_SCREENED])
    correlations = (_ranks(columns[firsts]) * _ranks(columns[firsts + 1])).mean(0)
    order = np.argsort(-correlations, kind="stable")[:COLUMNS_TESTED]
    return order[correlations[order] > _threshold(len(firsts), columns.shape[1])]


def _means(columns: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return `[cells, columns]`: the means among the rows of each cell, which are numbered from 0."""
    sums = np.zeros((cells.max() + 1, columns.shape[1]))
    np.add.at(sums, cells, columns)
    return sums / np.bincount(cells)[:, None]


def _centred(columns: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return columns - _means(columns, cells)[cells]


def _without_trend(centred: np.ndarray, key: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return what a straight line in `key` `[rows, 1]`, fitted within each cell, leaves of each column."""
    slopes = _means(centred * key, cells) / np.maximum(_means(key**2, cells), 1e-12)
    return centred - slopes[cells] * key


def _is_sorted(column: np.ndarray, blocks: np.ndarray) -> bool:
    steps = np.diff(column)[np.diff(blocks) == 0]
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _sorted_blocks(x: np.ndarray, truth: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return a number for each run of rows that agree in all the columns of few values that the table is sorted by."""
    blocks = np.concatenate([[0], np.cumsum(np.diff(classes) != 0)])
    if blocks[-1] > classes.max():
        blocks[:] = 0
    # Only factors count as further keys: a trial's number and its clock, both observed, would pass for a grid.
    keys = [*truth.T, *(column for column in x.T if _is_sorted(column, np.zeros(len(x))))]
    keys = [column for column in keys if len(np.unique(column)) * SAMPLES_PER_STRETCH <= len(column)]
    while usable := [column for column in keys if _is_sorted(column, blocks)]:
        blocks = crossed(blocks, usable[0])
    return blocks


def _alike_within_pieces(columns: np.ndarray, bend: float) -> bool:
    """Return whether, in some column, neighbours are alike in most pieces once each piece's trend is taken out."""
    length = max(SHORTEST_PIECE, len(columns) // PIECES)
    pieces = columns[: len(columns) // length * length].reshape(-1, length, columns.shape[1])
    trend = np.linalg.qr(np.vander(np.arange(length), 2))[0]
    rest = pieces - trend @ (trend.T @ pieces)
    correlations = (rest[:, 1:] * rest[:, :-1]).sum(1) / ((rest**2).sum(1) + bend * length)
    # Fitting a line lowers a correlation by 2 / length. A median varies as a mean of 2 / π as many values does.
    typical = np.median(correlations, axis=0) + 2 / length
    return bool((typical > _threshold(int(len(columns) * 2 / np.pi), columns.shape[1])).any())


def _cuts(x: np.ndarray, count: int) -> np.ndarray:
    """Return where stretches begin: evenly, but at a clear jump where one is near, as between two recordings."""
    cuts = np.arange(1, count) * len(x) // count
    # About 1 between unrelated rows.
    steps = (np.diff(x, axis=0) ** 2).mean(1) / 2
    jumps = np.flatnonzero(steps > 0.4) + 1
    if not 0 < len(jumps) * SAMPLES_PER_STRETCH <= len(x):
        return cuts
    nearest = jumps[[np.abs(jumps - cut).argmin() for cut in cuts]]
    return np.unique(np.where(np.abs(nearest - cuts) <= len(x) / count, nearest, cuts))


def are_stretches_alike(columns: np.ndarray, stretches: np.ndarray) -> bool:
    """Return whether even whole stretches resemble their neighbours, as those of a random walk do."""
    return bool(columns.size and len(_alike(_means(columns, stretches))))


def stretch_starts(
    x: np.ndarray, factors: np.ndarray, labels: np.ndarray, classes: np.ndarray, domains: np.ndarray
) -> np.ndarray | None:
    """Return the samples at which a new stretch begins, or None if the samples are independent.

    Neighbours give a test sample away only if their observations are alike, and so is what is scored.

    Args:
        x, factors, labels: `[samples, columns]`, in the order of recording. The last two may have no columns.
        classes: A number from 0 for each combination of a sample's class and its domain.
        domains: Each sample's domain, numbered from 0.
    """
    if len(x) < 2 * FEWEST_STRETCHES:
        return None
    x = _ranks(x[:, _alike(x)])
    if not x.size:
        return None
    truth = _ranks(np.hstack([factors, labels]))
    scored = np.hstack([_centred(truth[:, : factors.shape[1]], domains), labels])
    if scored.size and not len(_alike(scored)):
        return None
    blocks, columns = _sorted_blocks(x, truth, classes), np.hstack([x, truth])
    cells = crossed(blocks, classes)
    rest, bend = _centred(columns, cells), 1e-9
    if keys := [number for number, column in enumerate(columns.T) if _is_sorted(column, blocks)]:
        rest, bend = _without_trend(rest, rest[:, keys[:1]], cells), BEND
    if not _alike_within_pieces(rest, bend):
        return None
    return _cuts(x, int(np.clip(len(x) // SAMPLES_PER_STRETCH, FEWEST_STRETCHES, MOST_STRETCHES)))
