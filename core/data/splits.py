"""Train, validation and test samples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pairsmith.core._utils.errors import InputError, listing

HELD_OUT_SHARE = 0.15
# When few samples have factors, most of them go where they can be scored.
HELD_OUT_SHARE_OF_LABELLED = 0.4
#: From this many groups on, each held-out split gets two.
FEWEST_GROUPS = 14
# Fixed, so that a test sample of one search is never a validation sample of another on the same data.
SPLIT_SEED = 0
#: A value that more than one sample in this many holds is a common outcome of discrete data, and no copy.
COMMON = 40


class Splits(NamedTuple):
    """Sample numbers. All slots of a sample share its split."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def split_samples(labelled: np.ndarray) -> Splits:
    """Split 70/15/15 at random. Samples without factors cannot be scored, so they all train."""
    # RandomState's stream is frozen across NumPy releases; Generator's is not.
    order = np.random.RandomState(SPLIT_SEED).permutation(len(labelled))
    candidates = order[labelled[order]] if labelled.any() else order
    held = int(min(HELD_OUT_SHARE * len(order), HELD_OUT_SHARE_OF_LABELLED * len(candidates)))
    validation, test = np.sort(candidates[:held]), np.sort(candidates[held : 2 * held])
    return Splits(np.setdiff1d(order, candidates[: 2 * held]), validation, test)


def split_groups(labelled: np.ndarray, groups: np.ndarray) -> Splits:
    """Split the groups, numbered from 0, and give each sample its group's split."""
    chosen = split_samples(np.bincount(groups, labelled) > 0)
    return Splits(*(np.flatnonzero(np.isin(groups, each)) for each in chosen))


def in_order(stretches: np.ndarray) -> np.ndarray:
    """Return each sample's split, so that the first stretches train, the next ones validate and the last ones test."""
    count = stretches.max() + 1
    held = int(HELD_OUT_SHARE * count)
    return np.digitize(stretches, [count - 2 * held, count - held])


def require_whole(split: np.ndarray, groups: np.ndarray, names: Sequence[str]) -> None:
    """Refuse a given split that leaves a part empty, or divides a group."""
    if absent := [name for number, name in enumerate(Splits._fields) if number not in split]:
        raise InputError(
            f"The given split has no {' and no '.join(absent)} samples. A search trains on train, chooses on "
            "validation and reports on test, so mark some of each."
        )
    pairs = np.unique(groups * 3 + split)
    for group in pairs[1:][np.diff(pairs // 3) == 0] // 3:
        parts = listing(Splits._fields[number] for number in np.unique(split[groups == group]))
        raise InputError(
            f"Group '{names[group]}' is in several splits: {parts}. A group is never split, so choose one."
        )


def require_classes(column: np.ndarray, name: str) -> None:
    """Refuse to stratify by `[samples, slots]` if too few samples share each value to fill three splits."""
    count = len(np.unique(column))
    pairs_of_sample_and_value = np.unique(column + (column.max() + 1) * np.arange(len(column))[:, None])
    if 3 * count > len(pairs_of_sample_and_value):
        raise InputError(
            f"Cannot stratify by {name}: it has {count:,} different values in {len(column):,} samples. "
            "Choose a column of classes, or bin this one."
        )


def stratified(labelled: np.ndarray, groups: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Return each sample's split, so that every value in `strata` `[samples, slots, columns]` keeps its share.

    Groups go one by one, those with the rarest values first, to the split that lacks their values most.
    """
    sizes = strata.max((0, 1)) + 1
    candidates = np.bincount(groups, labelled) > 0 if labelled.any() else np.ones(groups.max() + 1, bool)
    pairs = (groups[:, None, None] * sizes.sum() + strata + sizes.cumsum() - sizes)[candidates[groups]]
    pairs, counts = np.unique(pairs, return_counts=True)
    owners, values = np.divmod(pairs, sizes.sum())
    shares = counts / np.bincount(values, counts)[values]
    starts = np.searchsorted(owners, np.arange(len(candidates) + 1))
    rarity = np.full(len(candidates), np.inf)
    np.minimum.at(rarity, owners, np.bincount(values)[values])
    order = np.random.RandomState(SPLIT_SEED).permutation(len(candidates))
    order = order[np.argsort(rarity[order], kind="stable")][: candidates.sum()]

    held = min(HELD_OUT_SHARE / candidates.mean(), HELD_OUT_SHARE_OF_LABELLED)
    targets, filled = np.array([1 - 2 * held, held, held]), np.zeros((3, sizes.sum()))
    split = np.zeros(len(candidates), np.int64)
    for group in order:
        own = slice(starts[group], starts[group + 1])
        split[group] = (filled[:, values[own]] @ shares[own] / targets).argmin()
        filled[split[group], values[own]] += shares[own]
    return split[groups]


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
