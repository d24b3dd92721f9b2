"""A data set: observations `[samples, slots, features]` and what is known about them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from pairsmith.core.data import arrays
from pairsmith.core.data.source import Source
from pairsmith.core.data.splits import Splits, split_samples
from pairsmith.core.errors import InputError, unknown

Layout = Literal["single", "views", "time"]
# An absolute correlation from which two columns count as the same quantity.
SAME_QUANTITY = 0.999


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """Build one with `Data.from_arrays` or `read_data`. A slot is a view or a time step."""

    x: np.ndarray
    layout: Layout
    feature_names: tuple[str, ...]
    factors: np.ndarray | None = None
    factor_names: tuple[str, ...] = ()
    domains: np.ndarray | None = None
    labels: np.ndarray | None = None
    intervened: np.ndarray | None = None
    graph: np.ndarray | None = None
    blocks: np.ndarray | None = None
    nuisance: np.ndarray | None = None
    scored: tuple[int, ...] = ()
    source: Source | None = None
    notes: tuple[str, ...] = field(default=())

    @classmethod
    def from_arrays(
        cls,
        x: ArrayLike,
        factors: ArrayLike | None = None,
        domains: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        layout: str | None = None,
        *,
        intervened: ArrayLike | None = None,
        graph: ArrayLike | None = None,
        blocks: ArrayLike | None = None,
        nuisance: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
        factor_names: Sequence[str] | None = None,
    ) -> "Data":
        """Check and copy arrays or tensors.

        Args:
            x: `[samples, features]`, or `[samples, slots, features]` with a `layout`.
            factors: True factors, per sample or per slot. They score and never train. A row that is all
                NaN is unlabelled.
            domains: A number or name per sample or per slot. With views, the view is the default domain.
            labels: Classes or values for the `target` task, per sample or per slot.
            layout: "single", "views" or "time".
            intervened: For before/after pairs, which factors were intervened on, `[samples, factors]`.
            graph: True edges `[cause, effect]`, or `[lag + 1, cause, effect]` with lag 0 first.
            blocks: A block number for each factor.
            nuisance: True variables that the code should not hold, shaped like `factors`.
        """
        observations, checked_layout = arrays.observations(x, layout)
        grid = observations.shape[:2]
        truth = None if factors is None else arrays.factors("factors", factors, grid)
        count = 0 if truth is None else truth.shape[-1]
        if domains is None and checked_layout == "views" and intervened is None:
            domains = np.broadcast_to(np.arange(grid[1]), grid)
        return cls(
            x=observations,
            layout=checked_layout,
            feature_names=arrays.names("feature_names", feature_names, x, observations.shape[-1], "x"),
            factors=truth,
            factor_names=arrays.names("factor_names", factor_names, factors, count, "z"),
            domains=None if domains is None else arrays.domains(domains, grid),
            labels=None if labels is None else arrays.labels(labels, grid),
            intervened=None if intervened is None else arrays.intervened(intervened, grid, count),
            graph=None if graph is None else arrays.graph(graph, count),
            blocks=None if blocks is None else arrays.blocks(blocks, count),
            nuisance=None if nuisance is None else arrays.factors("nuisance", nuisance, grid),
            scored=tuple(range(count)),
        )

    def scoring(self, names: Sequence[str]) -> "Data":
        """The same data, scored on the named factors only. The model keeps its width."""
        wanted = [names] if isinstance(names, str) else list(names)
        for name in wanted:
            if name not in self.factor_names:
                raise unknown("factor", name, self.factor_names)
        if not wanted:
            raise InputError("Name at least one factor to score.")
        scored = tuple(index for index, name in enumerate(self.factor_names) if name in wanted)
        source = self.source and replace(self.source, score=tuple(wanted))
        return replace(self, scored=scored, source=source)

    @property
    def samples(self) -> int:
        return self.x.shape[0]

    @property
    def slots(self) -> int:
        return self.x.shape[1]

    @property
    def features(self) -> int:
        return self.x.shape[2]

    @cached_property
    def domain_count(self) -> int:
        return 0 if self.domains is None else int(self.domains.max()) + 1

    @cached_property
    def class_count(self) -> int:
        return 0 if self.labels is None or self.labels.ndim == 3 else int(self.labels.max()) + 1

    @cached_property
    def labelled(self) -> np.ndarray:
        """Which rows have factors, `[samples, slots]`."""
        if self.factors is None:
            return np.zeros(self.x.shape[:2], dtype=bool)
        return ~np.isnan(self.factors[..., 0])

    @cached_property
    def splits(self) -> Splits:
        return split_samples(self.labelled.max(axis=1))

    @cached_property
    def traits(self) -> frozenset[str]:
        """What this data gives to parts. One slot gives views too, by augmentation."""
        present = {
            "views": self.layout != "time",
            "time": self.layout == "time",
            "domains": self.domain_count > 1,
            "labels": self.labels is not None,
            "interventions": self.intervened is not None,
        }
        return frozenset(trait for trait, given in present.items() if given)

    @cached_property
    def supervising(self) -> frozenset[str]:
        """The traits among labels and domains that are also a true factor."""
        if self.factors is None:
            return frozenset()
        truth = self.factors[self.labelled]
        return frozenset(
            trait
            for trait, values in (("labels", self.labels), ("domains", self.domains))
            if values is not None and _gives_away(values[self.labelled], truth)
        )

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the values, whatever the file's form and the columns' names."""
        digest = hashlib.sha256(self.layout.encode())
        for name in ("x", "factors", "domains", "labels", "intervened", "graph", "blocks", "nuisance"):
            values = getattr(self, name)
            if values is not None:
                digest.update(f"{name}{values.shape}".encode())
                digest.update(np.ascontiguousarray(values).tobytes())
        return digest.hexdigest()[:16]

    def __repr__(self) -> str:
        return (
            f"Data({self.samples:,} samples × {self.slots} slots × {self.features} features, "
            f"layout {self.layout}, {len(self.factor_names)} factors, {self.domain_count} domains)"
        )


def _ranks(column: np.ndarray) -> np.ndarray:
    return np.unique(column, return_inverse=True)[1]


def _gives_away(values: np.ndarray, factors: np.ndarray) -> bool:
    """Whether classes fix the value of a varying factor, or a value column is a monotone map of one."""
    varying = factors[:, np.ptp(factors, axis=0) > 0].astype(np.float64)
    if values.ndim == 2:
        with np.errstate(invalid="ignore", divide="ignore"):
            alike = np.corrcoef([_ranks(column) for column in (*values.T, *varying.T)])
        return bool((np.abs(alike[: values.shape[1], values.shape[1] :]) >= SAME_QUANTITY).any())
    sizes = np.maximum(np.bincount(values), 1)
    return any(
        (np.bincount(values, factor) / sizes)[values].var() >= SAME_QUANTITY**2 * factor.var() for factor in varying.T
    )
