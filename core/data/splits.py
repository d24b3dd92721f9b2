"""Train, validation and test samples."""

from typing import NamedTuple

import numpy as np

HELD_OUT_SHARE = 0.15
# When few samples have factors, most of them go where they can be scored.
HELD_OUT_SHARE_OF_LABELLED = 0.4
# Fixed, so that a test sample of one search is never a validation sample of another on the same data.
SPLIT_SEED = 0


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
