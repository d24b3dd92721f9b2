"""Scoring any codes against true factors, under a named protocol."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from pairsmith.core._utils.errors import InputError, guess, unknown
from pairsmith.core.data import arrays
from pairsmith.core.data.categories import declared, numbered
from pairsmith.core.data.dataset import Data
from pairsmith.core.data.holders import require_aligned
from pairsmith.core.data.outliers import described, wild_places
from pairsmith.core.data.statistics import near_copies, varies
from pairsmith.core.data.truth import Truth, scored_rows
from pairsmith.core.data.warnings import factor_warnings, undeclared_warnings
from pairsmith.core.metrics import protocols, regression, structure
from pairsmith.core.metrics.disentanglement_lib import LibraryScores
from pairsmith.core.metrics.factors import Strengths, factor_r2, strengths
from pairsmith.core.metrics.scored import Scored
from pairsmith.core.metrics.scores import SCORES

LIBRARY = "disentanglement-lib"
PROTOCOLS = ("strict", "causalverse-image", "causalverse-video", LIBRARY)
FEWEST_SAMPLES = 12


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """Scores of one set of codes. Each is computed when first read."""

    protocol: str
    _codes: np.ndarray
    _truth: Truth
    _ranks: bool

    @cached_property
    def _strengths(self) -> Strengths:
        return strengths(self._codes, self._truth, ranks=self._ranks)

    @property
    def correlations(self) -> np.ndarray:
        """Absolute correlations, `[factors, codes]`."""
        return self._strengths.table

    def _per_factor(self, found: Strengths) -> np.ndarray:
        return found.table.max(1) if self.protocol == "causalverse-video" else found.per_factor

    def _mean(self, found: Strengths) -> float:
        # The image evaluator averages over the matches it found, where strict counts a missing one as 0.
        count = min(found.table.shape) if self.protocol == "causalverse-image" else len(found.table)
        return float(self._per_factor(found).sum() / count)

    def _named(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(self._truth.names, values.tolist(), strict=True))

    @property
    def mcc(self) -> float:
        return self._mean(self._strengths)

    @property
    def factor_mcc(self) -> dict[str, float]:
        return self._named(self._per_factor(self._strengths))

    @property
    def distinct_mcc(self) -> float:
        """MCC without the factors that nearly repeat an earlier one."""
        return self._mean(self._strengths.without(list(near_copies(self._truth.factors))))

    @cached_property
    def factor_r2(self) -> dict[str, float]:
        """R² per factor. The video protocol has none of its own, and gives the strict ones."""
        codes, truth = self._codes, self._truth
        if self.protocol == "causalverse-image":
            return self._named(protocols.image_r2(codes, truth.factors))
        return self._named(factor_r2(codes, truth, regression.linear))

    @cached_property
    def r2(self) -> float:
        """The protocol's R²; under strict, that of a linear map on held-out samples."""
        if self.protocol == "causalverse-video":
            return protocols.video_r2(self._codes, self._truth.factors)
        return float(np.mean(list(self.factor_r2.values())))

    @cached_property
    def _library(self) -> LibraryScores:
        return LibraryScores(self._codes, self._truth)

    def __getattr__(self, name: str) -> float | None:
        """Return any other declared score, such as `nonlinear_r2`, `dci`, `mig` or `sap`.

        It is the strict one, but for DCI, MIG and SAP under the protocol "disentanglement-lib".
        """
        if name not in SCORES:
            raise AttributeError(f"There is no score '{name}'.{guess(name, SCORES)}")
        if self.protocol == LIBRARY and name in LibraryScores.KEYS:
            return getattr(self._library, name)
        return self.__dict__.setdefault(name, SCORES[name](Scored(self._codes, self._truth)))

    @cached_property
    def block_r2(self) -> np.ndarray:
        """Nonlinear R² of each block of factors (rows) from each block of codes (columns)."""
        return structure.block_r2(self._codes, self._truth)

    def __repr__(self) -> str:
        return f"Score(mcc={self.mcc:.3f}, r2={self.r2:.3f}, protocol='{self.protocol}')"


def score(
    codes: ArrayLike,
    factors: ArrayLike,
    protocol: str = "strict",
    *,
    correlation: str = "pearson",
    ids: ArrayLike | None = None,
    blocks: ArrayLike | None = None,
    only: Sequence[int | str] | None = None,
    categorical: Sequence[int | str] | None = None,
    periodic: Mapping[int | str, float] | None = None,
) -> Score:
    """Score `codes` against `factors`, each `[samples, columns]` or `[samples, slots, columns]`.

    Args:
        protocol: "strict", "causalverse-image", "causalverse-video" or "disentanglement-lib". The last gives DCI, MIG
            and SAP as published tables do, and the strict MCC and R². Give it all of a model's codes.
        correlation: "pearson" or "spearman".
        ids: The sample of each row, where rows share samples. R² is never fitted and scored on one sample.
        blocks: A block number per factor, for `block_r2`.
        only: The factors to score, by column number or name.
        categorical: The factors whose numbers only name classes. A column of words always does.
        periodic: The period of each factor that wraps around, as in `{"yaw": 360}`.

    Returns:
        A `Score`, with `mcc`, `r2`, `factor_mcc` and the other scores as attributes.

    Raises:
        InputError: For an unknown name, rows that do not line up, codes that are not finite, too few samples with
            factors, or no factor that varies.
    """
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    if correlation not in ("pearson", "spearman"):
        raise unknown("correlation", correlation, ("pearson", "spearman"))
    require_aligned(codes=codes, factors=factors, ids=ids)
    code_array = arrays.numbers("codes", codes, dtype=np.float64)
    code_array = arrays.per_slot_columns("codes", code_array)
    grid = code_array.shape[:2]
    values, worded = numbered(factors)
    true = arrays.factors("factors", values, grid, dtype=np.float64, beside="codes")
    names = arrays.names("factor names", None, factors, true.shape[-1], "z")
    periods, classes = declared(names, periodic, categorical, worded)
    samples = arrays.categories("ids", np.arange(grid[0]) if ids is None else ids, grid, beside="codes")
    known = ~np.isnan(true[..., 0])
    if len(np.unique(samples[known])) < FEWEST_SAMPLES:
        raise InputError(f"Scoring needs at least {FEWEST_SAMPLES} samples with factors.")

    columns = list(range(len(names))) if only is None else [_column(each, names) for each in only]
    if protocol in ("strict", LIBRARY):
        quantities = [column for column in columns if column not in classes]
        known &= ~_wild_rows(true[..., quantities], [names[column] for column in quantities])
        undeclared = [column for column in quantities if column not in periods and protocol == "strict"]
        for warning in (
            *factor_warnings(true[known][:, columns], [names[column] for column in columns]),
            *undeclared_warnings(true[known][:, undeclared], [names[column] for column in undeclared]),
        ):
            warnings.warn(warning, stacklevel=2)
        varying = varies(true[known])
        columns = [column for column in columns if varying[column]]
    else:
        # CausalVerse's evaluators take every factor as a plain number.
        periods, classes = {}, ()
    if not columns:
        raise InputError("There are no factors to score: none is chosen, or all are constant.")
    truth = Truth(
        factors=true[known][:, columns],
        names=tuple(names[column] for column in columns),
        ids=samples[known],
        blocks=None if blocks is None else arrays.blocks(blocks, len(names))[columns],
        categorical=tuple(at for at, column in enumerate(columns) if column in classes),
        periods={at: periods[column] for at, column in enumerate(columns) if column in periods},
    )
    return Score(protocol, code_array[known], truth, correlation == "spearman")


def _wild_rows(factors: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Return which rows hold an extreme outlier, as a code for "missing" is. A search leaves them unscored too."""
    cells, wild = wild_places(factors), np.zeros(factors.shape[:2], bool)
    if len(cells):
        where = described(cells, factors, names, lambda sample, slot, name: f"'{name}' of sample {sample}")
        warnings.warn(f"Some factors are extreme outliers, so their rows are not scored: {where}.", stacklevel=3)
        wild[cells[:, 0], cells[:, 1]] = True
    return wild


def with_protocol(data: Data, protocol: str | None) -> Data:
    """Return `data`, to be scored under `protocol` as well as strictly. None keeps the data's own protocol."""
    if protocol is None:
        return data
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    if protocol != "strict" and not data.has_factors.any():
        raise InputError(f"The protocol {protocol} needs true factors. Name them with --factors, or leave it out.")
    return replace(data, protocol=None if protocol == "strict" else protocol)


@dataclass(frozen=True, eq=False)
class PublishedScores:
    """Scores the codes of a data set's test rows under the protocol of published tables."""

    protocol: str
    #: The order in which the rows are scored, and their truth in that order.
    order: np.ndarray
    truth: Truth

    @classmethod
    def of(cls, data: Data) -> "PublishedScores | None":
        """Return None for data that has no protocol, or no factors."""
        if data.protocol is None or data.factors is None or not data.has_factors.any():
            return None
        test = data.splits.test
        samples, slots = np.nonzero(data.has_factors[test])
        factors = data.factors[test[samples], slots][:, data.scored].astype(np.float64)
        # The image protocol fits on the first half of the rows, and a file may be sorted by a factor.
        order = np.argsort(np.random.RandomState(0).permutation(len(test))[samples], kind="stable")
        truth = Truth(factors, tuple(map(str, data.scored)), samples)
        if data.protocol == LIBRARY:
            truth = scored_rows(replace(data, x=data.x[..., :0]), test)[1]
        return cls(data.protocol, order, truth.taking(order))

    @property
    def scores_all_codes(self) -> bool:
        """Whether the protocol reads a model's spare codes too."""
        return self.protocol == LIBRARY

    def __call__(self, codes: np.ndarray) -> dict[str, float]:
        found = Score(self.protocol, codes[self.order].astype(np.float64), self.truth, False)
        keys = ("dci", "mig", "sap") if self.protocol == LIBRARY else ("mcc", "r2")
        return {f"published_{key}": getattr(found, key) for key in keys}


def _column(factor: int | str, names: tuple[str, ...]) -> int:
    if factor in names:
        return names.index(str(factor))
    if isinstance(factor, str) or not 0 <= factor < len(names):
        raise unknown("factor", str(factor), names)
    return factor
