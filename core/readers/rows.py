"""What a reader hands over."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.source import Source
from pairsmith.core.vision.pictures import Pictures

ROLES = ("x", "factors", "domains", "labels", "nuisance", "intervened", "groups", "split", "stratify")
PER_ROW = (*ROLES, "id", "slot", "order")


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
    #: Whether `groups` come from a column that no option named.
    groups_were_found: bool = False
    #: Whether `groups` are stretches of a recording, numbered in the order of time.
    groups_are_stretches: bool = False
    split: Any = None
    stratify: Any = None
    #: Where `x` holds different views side by side, how many of its columns each has.
    views: Mapping[str, int] = field(default_factory=dict)
    #: False where `feature_names` were made up by the reader.
    own_names: bool = True
    #: Whether the user named each observation, and so wants even a row number or a copy of a factor observed.
    named: bool = False
    #: Each row's time, as an array that sorts, where the rows may not stand in the order of their recording.
    order: Any = None
    #: In long data, each row's sample, and its view or time.
    id: Any = None
    slot: Any = None
    #: Leave out a sample that lacks a view, where it would otherwise be refused.
    may_lack_views: bool = False
    #: The factors that the reader knows to be categorical, with any words that their numbers stand for.
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    protocol: str | None = None
    layer: str | None = None
    #: The columns that identify a row, as they were written.
    written: Mapping[str, np.ndarray] = field(default_factory=dict)
    #: Words where a row's cell is in a table.
    cell_at: Callable[[int, str], str] | None = None
    #: The number that each row had in the file, once rows have been moved.
    numbers: np.ndarray | None = None

    def __len__(self) -> int:
        return int(np.shape(self.x)[0])

    def per_row(self) -> dict[str, Any]:
        return {name: values for name in PER_ROW if (values := getattr(self, name)) is not None}

    def require_lengths(self) -> None:
        for name, values in self.per_row().items():
            if np.shape(values)[:1] != np.shape(self.x)[:1]:
                count = len(np.atleast_1d(values))
                raise InputError(f"{name} has {count:,} rows but x has {len(self):,}. They must match.")

    def taking(self, rows: np.ndarray) -> "Rows":
        numbers = np.arange(len(self)) if self.numbers is None else self.numbers
        return replace(self, numbers=numbers[rows], **{name: values[rows] for name, values in self.per_row().items()})

    def place(self, sample: int, slot: int, column: str) -> str:
        """Return, in words, where the user finds a cell."""
        own = np.ravel(sample if self.numbers is None else self.numbers[sample])
        row = int(own[slot % len(own)])
        if self.cell_at is None:
            if len(own) == 1 and (self.roles.layout or self.layout) in ("views", "time"):
                return f"row {row}, slot {slot}, column '{column}'"
            return f"row {row}, column '{column}'"
        found = self.cell_at(row, column)
        return found if f", row {sample}," in found else f"{found} (sample {sample})"
