"""How well a code tells the classes of a categorical factor apart."""

import numpy as np

from pairsmith.core.data.statistics import standardise


def indicators(factor: np.ndarray) -> np.ndarray:
    """Return a column of 0 and 1 for each class."""
    return (factor[:, None] == np.unique(factor)).astype(np.float64)


def _samples_per_class(factor: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Return the size of each class. Rows of one sample are alike, so they count once for each class."""
    classes, numbers = np.unique(factor, return_inverse=True)
    pairs = np.unique(ids.astype(np.int64) * len(classes) + numbers)
    return np.bincount(pairs % len(classes))


def separation(codes: np.ndarray, factor: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Return for each code the mean over classes of 2 · accuracy − 1 in telling a class from its nearest neighbour.

    Classes are taken as Gaussians of one sd, so a gap of d sds gives erf(d / √8). Each gap is first shrunk by what
    chance puts between two sample means.
    """
    from scipy.special import erf  # a slow import, which a search need not wait for

    members, codes, counts = indicators(factor), standardise(codes), _samples_per_class(factor, ids)
    if counts.sum() <= len(counts):
        return np.zeros(codes.shape[1])
    means = members.T @ codes / members.sum(0)[:, None]
    # The small constant keeps rounding error from passing for a gap.
    within = np.square(codes - members @ means).mean(0) * counts.sum() / (counts.sum() - len(counts)) + 1e-10
    order = means.argsort(0)
    chance = 1 / counts[order[1:]] + 1 / counts[order[:-1]]
    gaps = np.sqrt(np.maximum(np.diff(np.take_along_axis(means, order, 0), axis=0) ** 2 / within - chance, 0))
    sides = np.pad(gaps, ((1, 1), (0, 0)), constant_values=np.inf)
    return erf(np.minimum(sides[1:], sides[:-1]) / np.sqrt(8)).mean(0)
