"""Finding the same sources in recordings that share neither a channel nor a sample.

Each recording's independent components are matched with the first one's by their distributions (Sturma et al., 2023).
That can work only if the sources differ in distribution, and are not symmetric.
"""

import warnings
from collections.abc import Sequence

import numpy as np

LEVELS = np.linspace(0.02, 0.98, 49)
#: A source counts as skewed from this many standard errors on.
SIGNIFICANT = 4


def _sources(rows: np.ndarray, count: int) -> np.ndarray:
    from sklearn.decomposition import FastICA

    with warnings.catch_warnings(action="ignore"):
        return np.nan_to_num(FastICA(count, whiten="unit-variance", random_state=0).fit_transform(rows))


def _are_mostly_skewed(sources: np.ndarray, rows: np.ndarray) -> bool:
    """Return whether most of what `sources` explain of `rows` comes from those whose sign can be told."""
    is_skewed = np.abs((sources**3).mean(0)) > SIGNIFICANT * (sources**3 - 3 * sources).std(0) / len(rows) ** 0.5
    explained = ((rows.T @ sources) ** 2).sum(0)
    return bool(explained[is_skewed].sum() > explained.sum() / 2)


def _matched(sources: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return `sources` in the order, and with the signs, in which they are distributed as `reference` is."""
    from scipy.optimize import linear_sum_assignment

    own, wanted = (np.quantile(each, LEVELS, axis=0) for each in (np.hstack([sources, -sources]), reference))
    # The axes are the reference, the sign and the source.
    distances = np.linalg.norm(wanted[:, :, None] - own[:, None], axis=0).reshape(reference.shape[1], 2, -1)
    places, chosen = linear_sum_assignment(distances.min(1))
    return np.asarray(sources[:, chosen] * (1 - 2 * distances[places, :, chosen].argmin(1)))


def shared_sources(recordings: Sequence[np.ndarray], count: int) -> list[np.ndarray] | None:
    """Return up to `count` matched sources of sd 1 for each recording's rows, or None if a match would be a guess."""
    count = min(count, *(np.linalg.matrix_rank(rows - rows[0]) if len(rows) else 0 for rows in recordings))
    if not count:
        return None
    found = [_sources(rows, count) for rows in recordings]
    if not all(map(_are_mostly_skewed, found, recordings)):
        return None
    return [_matched(sources, found[0]) for sources in found]
