"""The true factors of one split, laid out as rows for scoring."""

from dataclasses import dataclass

import numpy as np

from pairsmith.core.data.dataset import Data
from pairsmith.core.data.statistics import varies


@dataclass(frozen=True)
class Truth:
    """What a metric compares codes with.

    Attributes:
        factors: `[rows, factors]`, without constant factors.
        names: A name for each factor.
        ids: The sample, or the group of samples, that each row belongs to.
        blocks: A block number for each factor, if known.
        nuisance: `[rows, variables]` that the code should not hold, if known.
        graph: True edges among the factors, `[lags + 1, cause, effect]`, if known.
        categorical: The columns of `factors` whose numbers only name categories.
    """

    factors: np.ndarray
    names: tuple[str, ...]
    ids: np.ndarray
    blocks: np.ndarray | None = None
    nuisance: np.ndarray | None = None
    graph: np.ndarray | None = None
    categorical: tuple[int, ...] = ()


def scored_rows(data: Data, samples: np.ndarray) -> tuple[np.ndarray, Truth]:
    """The raw observations `[rows, features]` of the labelled rows of `samples`, and their truth."""
    assert data.factors is not None
    index, slots = np.nonzero(data.labelled[samples])
    ids = samples[index]
    factors = data.factors[ids, slots]
    varying = varies(factors)
    kept = [column for column in data.scored if varying[column]]
    truth = Truth(
        factors=factors[:, kept],
        names=tuple(data.factor_names[column] for column in kept),
        ids=data.owners[ids],
        blocks=None if data.blocks is None else data.blocks[kept],
        nuisance=None if data.nuisance is None else data.nuisance[ids, slots],
        graph=None if data.graph is None else data.graph[:, kept][:, :, kept],
        categorical=tuple(place for place, column in enumerate(kept) if column in data.categorical),
    )
    return data.x[ids, slots], truth
