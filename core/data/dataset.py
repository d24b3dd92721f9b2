"""A data set: observations `[samples, slots, features]` and what is known about them."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self, TypeVar

import numpy as np

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core.data.images import Alteration, Images
from pairsmith.core.data.patterns import spelt_out
from pairsmith.core.data.precision import as_hashed
from pairsmith.core.data.source import NO_BACKBONE, Source
from pairsmith.core.data.splits import Splits, split_groups
from pairsmith.core.data.statistics import gives_away, has_nan

Layout = Literal["single", "views", "time"]
AnyData = TypeVar("AnyData", bound="Data")
HASHED = ("x", "factors", "domains", "labels", "intervened", "graph", "blocks", "nuisance", "groups", "split")


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """Observations and what is known about them. Build one with `read_data`, or with a `from_` method.

    Attributes:
        x: `[samples, slots, features]`, where a slot is a view or a time step. It is float32, but for uint8
            pixels, and float64 where float32 would blur a column. NaN is a missing cell.
        layout: "single", "views" or "time".
        factors: `[samples, slots, factors]`, with NaN in the rows that have none.
        domains: Numbers from 0, `[samples, slots]`.
        labels: Classes `[samples, slots]` with -1 for none, or values `[samples, slots, columns]`.
        splits: The sample numbers of `train`, `validation` and `test`.
        fingerprint: A hash of the values, whatever the file's form and the columns' names.
    """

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
    #: Samples of one group share a split. Groups are given, or are stretches of a recording or sets of copies.
    groups: np.ndarray | None = None
    #: The columns of `factors` whose numbers only name categories.
    categorical: tuple[int, ...] = ()
    #: The published protocol that scores are also given under.
    protocol: str | None = None
    #: `[channels, height, width]`, where the features are pixels or latent frames.
    frame: tuple[int, ...] = ()
    images: Images | None = None
    #: The period of each column of `factors` that wraps around, such as 360 for an angle in degrees.
    periods: Mapping[int, float] = field(default_factory=dict)
    #: Each sample's place in `Splits`, unless the split is the plain random one.
    split: np.ndarray | None = None
    #: What the numbers stand for in "labels", in "domains", and in each column of `factors` that held words.
    value_names: Mapping[str | int, tuple[str, ...]] = field(default_factory=dict)
    #: The matrix of an AnnData that `x` came from, such as layers/counts, unless it is X.
    layer: str | None = None
    #: Whether `feature_names` came with the data.
    own_names: bool = False
    #: Where views differ in their features, how many each has. A row of `x` holds its own view's in that view's
    #: block of columns, and zeros in the others. Then come flags, one for each view, that say whose row it is.
    views: Mapping[str, int] = field(default_factory=dict)
    #: Which views each sample lacks, `[samples, slots]`, if any does. Their observations are all NaN.
    absent: np.ndarray | None = None

    def for_training(
        self, alterations: Collection[Alteration], progress: bool = True, between: Callable[[], None] = lambda: None
    ) -> Self:
        """Return the data with the training images' features under each of `alterations`, and without the images."""
        images = self.images
        if images is None or images.extractor is None:
            return self
        altered = {}
        if wanted := sorted(alterations):
            features, digests = images.extractor.altered(self.splits.train, wanted, progress, between)
            if (digests != images.digests[self.splits.train]).any():
                raise InputError("Some images have changed since they were read. Read the data again.")
            altered = dict(zip(wanted, features, strict=True))
        return replace(self, images=Images(images.card, images.digests, altered=altered))

    def scoring(self, names: Sequence[str]) -> Self:
        """Return the same data, scored on the named factors only. The model keeps its width."""
        wanted = spelt_out([names] if isinstance(names, str) else [*map(str, names)], self.factor_names)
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

    @property
    def pixels(self) -> bool:
        """Whether the features are the images' own pixels."""
        return self.images is not None and self.images.card.name == NO_BACKBONE

    def as_table(self, x: np.ndarray) -> np.ndarray:
        """Return samples of `x` as `[rows, features]`. Different views stand side by side."""
        return x.sum(1) if self.views else x.reshape(-1, self.features)

    def stand_ins(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return an index of every slot of `samples`, in which a view that a sample has stands in for one it lacks."""
        present = self.present[samples]
        return samples[:, None], np.where(present, np.arange(self.slots), present.argmax(1)[:, None])

    @cached_property
    def present(self) -> np.ndarray:
        """Which rows were observed at all, `[samples, slots]`."""
        return np.ones(self.x.shape[:2], bool) if self.absent is None else ~self.absent

    @cached_property
    def has_missing(self) -> bool:
        """Whether any cell of `x` is missing."""
        return has_nan(self.x)

    @cached_property
    def domain_columns(self) -> dict[str, np.ndarray]:
        """The columns of each domain, where no two domains share one, as for sessions with other channels."""
        if self.domains is None or self.domain_count < 2 or self.views or not self.has_missing:
            return {}
        known = ~np.isnan(self.x)
        seen = np.array([known[self.domains == domain].any(0) for domain in range(self.domain_count)])
        if (seen.sum(0) > 1).any():
            return {}
        return dict(zip(self.value_names["domains"], map(np.flatnonzero, seen), strict=True))

    @cached_property
    def domain_count(self) -> int:
        return 0 if self.domains is None else int(self.domains.max()) + 1

    @cached_property
    def class_count(self) -> int:
        return 0 if self.labels is None or self.labels.ndim == 3 else int(self.labels.max()) + 1

    @cached_property
    def has_factors(self) -> np.ndarray:
        """Which rows have factors, `[samples, slots]`."""
        if self.factors is None:
            return np.zeros(self.x.shape[:2], dtype=bool)
        return ~np.isnan(self.factors[..., 0]) & self.present

    @cached_property
    def has_label(self) -> np.ndarray:
        """Which rows have a label, `[samples, slots]`. The others hold the class -1, or NaN."""
        if self.labels is None:
            return np.zeros(self.x.shape[:2], dtype=bool)
        return (self.labels >= 0 if self.labels.ndim == 2 else ~np.isnan(self.labels[..., 0])) & self.present

    @cached_property
    def holds_counts(self) -> bool:
        """Whether the training split is whole numbers from 0, and more than flags."""
        largest = 0
        for samples in np.array_split(self.splits.train, len(self.splits.train) // 1000 + 1):
            x = np.nan_to_num(self.x[samples], copy=False) if self.has_missing else self.x[samples]
            if x.min() < 0 or (x % 1).any():
                return False
            largest = max(largest, x.max())
        return bool(largest > 1)

    @cached_property
    def scorable(self) -> np.ndarray:
        """The rows that are scored, `[samples, slots]`: those with factors or, where none has any, with a label."""
        return self.has_factors if self.has_factors.any() else self.has_label

    @cached_property
    def splits(self) -> Splits:
        if self.split is None:
            return split_groups(self.scorable.max(axis=1), self.owners)
        return Splits(*(np.flatnonzero(self.split == number) for number in range(3)))

    @cached_property
    def owners(self) -> np.ndarray:
        """Each sample's group, or else its own number. Splits keep these together, and intervals resample them."""
        return np.arange(self.samples) if self.groups is None else self.groups

    @cached_property
    def traits(self) -> frozenset[str]:
        """What this data gives to parts. One slot gives views too, by augmentation."""
        present = {
            "views": self.layout != "time",
            "time": self.layout == "time",
            "slots": self.slots > 1,
            "domains": self.domain_count > 1,
            "labels": self.labels is not None and bool(self.has_label[self.splits.train].any()),
            "interventions": self.intervened is not None and self.intervened.ndim == 2,
            "targets": self.intervened is not None and self.intervened.ndim == 3,
            "images": self.pixels or (self.images is not None and not self.frame),
        }
        return frozenset(trait for trait, given in present.items() if given)

    @cached_property
    def supervising(self) -> frozenset[str]:
        """The traits among labels and domains that give away a true factor or, without any, the labels.

        Test rows have no say in it.
        """
        known = (self.has_label if self.factors is None else self.has_factors).copy()
        known[self.splits.test] = False
        if self.factors is None:
            if self.labels is None or self.domains is None or not known.any():
                return frozenset()
            labels = self.labels[known]
            columns = labels[:, None] == np.unique(labels) if self.class_count else labels
            return frozenset({"domains"} if gives_away(self.domains[known], columns.astype(np.float32)) else ())
        return frozenset(
            trait
            for trait, values, rows in (
                ("labels", self.labels, known & self.has_label),
                ("domains", self.domains, known),
            )
            if values is not None and rows.any() and gives_away(values[rows], self.factors[rows])
        )

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the values, whatever the file's form and the columns' names."""
        digest = hashlib.sha256(self.layout.encode())
        for name, about in (
            ("images", self.images and self.images.identity),
            ("frame", self.frame),
            ("categorical", self.categorical),
            ("periods", sorted(self.periods.items())),
        ):
            digest.update(f"{name}{about}".encode() if about else b"")
        for name in HASHED:
            values = getattr(self, name)
            if values is not None and not (name == "x" and self.images and not self.pixels):
                digest.update(f"{name}{values.shape}".encode())
                digest.update(np.ascontiguousarray(as_hashed(values)).data)
        return digest.hexdigest()[:16]

    def __repr__(self) -> str:
        features = " + ".join(map(str, self.views.values())) or self.features
        return (
            f"Data({self.samples:,} samples × {self.slots} slots × {features} features, "
            f"layout {self.layout}, {len(self.factor_names)} factors, {self.domain_count} domains)"
        )
