"""The true factors of one split, laid out as rows for scoring."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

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
        periods: The period of each column of `factors` that wraps around.
        labels: Classes `[rows]` or values `[rows, columns]`, if any. A row without holds -1 or NaN.
    """

    factors: np.ndarray
    names: tuple[str, ...]
    ids: np.ndarray
    blocks: np.ndarray | None = None
    nuisance: np.ndarray | None = None
    graph: np.ndarray | None = None
    categorical: tuple[int, ...] = ()
    periods: Mapping[int, float] = field(default_factory=dict)
    labels: np.ndarray | None = None

    def taking(self, rows: np.ndarray) -> "Truth":
        by_row = {name: getattr(self, name) for name in ("factors", "ids", "nuisance", "labels")}
        return replace(self, **{name: values[rows] for name, values in by_row.items() if values is not None})


def truth_of(data: Data, samples: np.ndarray) -> Truth:
    """Return the truth of the scorable rows of `samples`."""
    index, slots = np.nonzero(data.scorable[samples])
    ids = samples[index]
    factors = np.zeros((len(ids), 0)) if data.factors is None else data.factors[ids, slots]
    kept = [column for column in data.scored if len(ids) and varies(factors[:, column])]
    nuisance = None if data.nuisance is None else data.nuisance[ids, slots]
    return Truth(
        factors=factors[:, kept],
        names=tuple(data.factor_names[column] for column in kept),
        ids=data.owners[ids],
        blocks=None if data.blocks is None else data.blocks[kept],
        nuisance=None if nuisance is None or not kept or np.isnan(nuisance).any() else nuisance,
        graph=None if data.graph is None else data.graph[:, kept][:, :, kept],
        categorical=tuple(place for place, column in enumerate(kept) if column in data.categorical),
        periods={place: data.periods[column] for place, column in enumerate(kept) if column in data.periods},
        labels=None if data.labels is None else data.labels[ids, slots],
    )


def scored_rows(data: Data, samples: np.ndarray) -> tuple[np.ndarray, Truth]:
    """Return the raw observations `[rows, features]` of the scorable rows of `samples`, and their truth."""
    index, slots = np.nonzero(data.scorable[samples])
    return data.x[samples[index], slots], truth_of(data, samples)
