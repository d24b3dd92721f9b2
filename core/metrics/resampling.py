"""Redrawing scored rows group by group, for intervals and for the chance level."""

from collections.abc import Iterator

import numpy as np

from pairsmith.core.data.dataset import Data

#: Rows that are all of one group are drawn in this many unbroken blocks.
BLOCKS = 8


def subsample(count: int, most: int) -> np.ndarray:
    """Return at most `most` of the numbers below `count`, in order. The choice is random but always the same."""
    return np.sort(np.random.RandomState(0).permutation(count)[:most])


def row_of_each(data: Data, samples: np.ndarray) -> np.ndarray:
    """Return one observed row of each sample, `[samples, features]`. The slots take turns."""
    slots = data.stand_ins(samples)[1]
    return data.x[samples, slots[np.arange(len(samples)), samples % data.slots]]


def independent_units(ids: np.ndarray) -> np.ndarray:
    """Return for each row the number, from 0, of the sample or group that it is drawn with."""
    units = np.unique(ids, return_inverse=True)[1]
    if units.any():
        return units
    return np.arange(len(ids)) * min(BLOCKS, len(ids)) // len(ids)


def bootstrap(ids: np.ndarray, draws: int) -> Iterator[np.ndarray]:
    """Yield the row numbers of each draw of the units with replacement. The same `ids` give the same draws."""
    units, random = independent_units(ids), np.random.RandomState(0)
    count = units.max() + 1
    for _ in range(draws):
        times_drawn = np.bincount(random.randint(count, size=count), minlength=count)
        yield np.arange(len(ids)).repeat(times_drawn[units])


def _partners(count: int, others: int, in_order: bool, random: np.random.RandomState) -> np.ndarray:
    """Return `count` of the numbers below `others`, without repeats if there are enough."""
    if not in_order or count > others:
        return random.choice(others, count, replace=count > others)
    # They come from a part of the recording, as the whole of it would retrace the truth.
    span = max(count, others // 3)
    partners = random.randint(others - span + 1) + np.sort(random.choice(span, count, replace=False))
    return partners[:: random.choice([1, -1])]


def mismatches(ids: np.ndarray, other_ids: np.ndarray, draws: int, in_order: bool = False) -> Iterator[np.ndarray]:
    """Yield for each row one of some other rows, such that rows which are alike get rows which are alike.

    Each group takes the rows of one random other group in their order, from a random place on. A plain shuffle
    would make a few subjects or stretches look like many independent rows, and so put chance too low.

    Args:
        in_order: Give neighbouring groups neighbouring partners, as the stretches of a recording are alike too.
    """
    groups, others = np.unique(ids, return_inverse=True)[1], np.unique(other_ids, return_inverse=True)[1]
    sizes, other_sizes = np.bincount(groups), np.bincount(others)
    ranks = np.argsort(np.argsort(groups, kind="stable"))
    places = (ranks - (sizes.cumsum() - sizes)[groups]) / sizes[groups]
    other_rows, other_starts = np.argsort(others, kind="stable"), other_sizes.cumsum() - other_sizes
    random = np.random.RandomState(0)
    for _ in range(draws):
        partners = _partners(len(sizes), len(other_sizes), in_order, random)[groups]
        shifted = (places + random.uniform(size=len(sizes))[groups]) % 1
        yield other_rows[other_starts[partners] + (shifted * other_sizes[partners]).astype(np.int64)]
