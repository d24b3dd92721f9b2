"""How many dimensions a set of observations spans. Each estimate has its own way to be wrong, so there are three."""

import math
from dataclasses import dataclass

import numpy as np

from pairsmith.core.data.dataset import Data
from pairsmith.core.data.statistics import mean_filled, standardise, varies
from pairsmith.core.metrics.resampling import row_of_each, subsample

MOST_ROWS, MOST_FEATURES = 2000, 2000
NEAREST = 20
#: Local PCA reads this many neighbourhoods, of up to this many rows.
NEIGHBOURHOODS, NEIGHBOURHOOD_ROWS = 40, 100
#: A gap between two variances counts for little once both are below this share of the largest.
NEGLIGIBLE = 0.05


@dataclass(frozen=True)
class Dimension:
    """Three estimates of the number of dimensions."""

    #: The principal components above those of noise. Too high for curved data, and too low for few features.
    linear: int
    #: From the growth of distances to neighbours (Levina and Bickel, 2004). Too high for noisy data.
    neighbours: int
    #: The largest gap among the principal components of neighbourhoods. It misses weak directions.
    local: int

    @property
    def estimates(self) -> list[int]:
        return sorted([self.linear, self.neighbours, self.local])

    @property
    def median(self) -> int:
        return self.estimates[1]


def _variances(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(0)
    small = centred if len(rows) < rows.shape[1] else centred.T
    return np.linalg.eigvalsh(small @ small.T)[::-1].clip(0) / len(rows)


def _linear(rows: np.ndarray) -> int:
    """Count the variances beyond the largest that unrelated features give (Marchenko and Pastur, 1967)."""
    return int((_variances(rows) > (1 + math.sqrt(rows.shape[1] / len(rows))) ** 2).sum())


def _by_neighbours(distances: np.ndarray) -> int:
    logs = np.log(distances[:, :NEAREST].clip(1e-9))
    return math.ceil(1 / max(float(np.mean(logs[:, -1:] - logs[:, :-1])), 1e-9))


def _local(rows: np.ndarray, neighbours: np.ndarray) -> int:
    spectra = [_variances(rows[near])[: len(near) - 1] for near in neighbours[subsample(len(rows), NEIGHBOURHOODS)]]
    shares = np.mean([each / each.sum() for each in spectra], axis=0)
    shares += NEGLIGIBLE * shares[0]
    return int(np.argmax(shares[:-1] / shares[1:])) + 1 if len(shares) > 1 else 1


def dimension_of(data: Data) -> Dimension:
    """Return the estimates for the training split, of which each sample gives one row."""
    from sklearn.neighbors import NearestNeighbors  # a slow import that most searches never need

    samples = data.splits.train[subsample(len(data.splits.train), MOST_ROWS)]
    rows = data.as_table(data.x[samples]) if data.views else row_of_each(data, samples)
    rows = mean_filled(rows)
    rows = rows[:, varies(rows)]
    rows = np.unique(rows[:, subsample(rows.shape[1], MOST_FEATURES)], axis=0)
    if len(rows) < 2 * NEAREST:
        # So few different rows have no neighbourhoods to speak of.
        count = max(int(np.linalg.matrix_rank(rows - rows.mean(0))), 1)
        return Dimension(1, count, count)
    rows = standardise(rows)
    count = max(min(NEIGHBOURHOOD_ROWS, len(rows) // 3), NEAREST)
    distances, neighbours = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(rows).kneighbors()
    found = _linear(rows), _by_neighbours(distances), _local(rows, neighbours)
    return Dimension(*(min(max(each, 1), rows.shape[1]) for each in found))
