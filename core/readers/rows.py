"""What a reader hands over."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.source import Source
from pairsmith.core.vision.pictures import Pictures

PER_ROW = ("x", "factors", "domains", "labels", "nuisance", "intervened", "groups", "id", "slot")


@dataclass(frozen=True, eq=False)
class Rows:
    """Unchecked arrays in the file's own order, named as in `Data.from_arrays`."""

    #: The options that they were read with, and any roles that the format implies.
    roles: Source
    #: Observations, or each row's number among `pictures`.
    x: Any
    pictures: Pictures | None = None
    factors: Any = None
    domains: Any = None
    labels: Any = None
    layout: str | None = None
    intervened: Any = None
    graph: Any = None
    blocks: Any = None
    nuisance: Any = None
    feature_names: Sequence[str] | None = None
    factor_names: Sequence[str] | None = None
    groups: Any = None
    #: In long data, each row's sample, and its view or time.
    id: Any = None
    slot: Any = None
    #: Leave out a sample that lacks a view, where it would otherwise be refused.
    may_lack_views: bool = False
    categorical: tuple[int, ...] = ()
    protocol: str | None = None
    #: The columns that identify a row, as they were written.
    written: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.x)

    def _per_row(self) -> dict[str, Any]:
        return {name: values for name in PER_ROW if (values := getattr(self, name)) is not None}

    def require_lengths(self) -> None:
        for name, values in self._per_row().items():
            if np.shape(values)[:1] != np.shape(self.x)[:1]:
                count = len(np.atleast_1d(values))
                raise InputError(f"{name} has {count:,} rows but x has {len(self):,}. They must match.")

    def taking(self, rows: np.ndarray) -> "Rows":
        return replace(self, **{name: values[rows] for name, values in self._per_row().items()})
