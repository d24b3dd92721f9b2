"""Codes against factors of every kind: quantities, categories and angles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pairsmith.core.data import statistics
from pairsmith.core.data.truth import Truth
from pairsmith.core.metrics import angles, categories, probe, regression

#: Correlations with many features are taken for this many at a time.
COLUMNS_PER_PIECE = 1024


def match(strengths: np.ndarray) -> np.ndarray:
    """Return for each factor its own code, so that the total strength is highest, or -1 if none is left."""
    from scipy.optimize import linear_sum_assignment  # a slow import, which a search need not wait for

    matched = np.full(len(strengths), -1)
    factors, codes = linear_sum_assignment(strengths, maximize=True)
    matched[factors] = codes
    return matched


def correlations(codes: np.ndarray, targets: np.ndarray, *, ranks: bool = False) -> np.ndarray:
    """Return absolute Pearson or Spearman correlations, `[targets, codes]`."""
    # Statistics of a few columns are several times as fast where each column is contiguous.
    targets, pieces = np.asfortranarray(targets), []
    for start in range(0, codes.shape[1], COLUMNS_PER_PIECE):
        piece = np.asfortranarray(codes[:, start : start + COLUMNS_PER_PIECE])
        pieces.append(statistics.correlations(piece, targets, ranks=ranks))
    return np.hstack(pieces)


@dataclass(frozen=True, eq=False)
class Strengths:
    """How closely each code follows each factor. An angle that takes two codes has two rows."""

    rows: np.ndarray
    #: The factor of each row.
    owners: np.ndarray

    @classmethod
    def of(cls, factors: list[np.ndarray]) -> "Strengths":
        return cls(np.vstack(factors), np.repeat(np.arange(len(factors)), [len(rows) for rows in factors]))

    @cached_property
    def _shares(self) -> np.ndarray:
        return 1 / np.bincount(self.owners)[self.owners]

    @cached_property
    def matched(self) -> np.ndarray:
        """Each row's own code, or -1."""
        return match(self.rows * self._shares[:, None])

    @cached_property
    def of_matched(self) -> np.ndarray:
        """Each row's strength with its own code; 0 where it has none."""
        return np.where(self.matched >= 0, self.rows[np.arange(len(self.rows)), self.matched], 0.0)

    @property
    def per_factor(self) -> np.ndarray:
        return np.bincount(self.owners, self.of_matched * self._shares)

    @property
    def table(self) -> np.ndarray:
        """The strengths as `[factors, codes]`, where an angle has the better of its rows."""
        return np.array([self.rows[self.owners == factor].max(0) for factor in np.unique(self.owners)])

    def without(self, factors: list[int]) -> "Strengths":
        return Strengths.of([self.rows[self.owners == each] for each in np.setdiff1d(self.owners, factors)])


def unordered(truth: Truth) -> list[int]:
    """Return the categorical factors that have more than two classes. Two are as good as a number."""
    return [column for column in truth.categorical if len(np.unique(truth.factors[:, column])) > 2]


def _turns(truth: Truth, column: int) -> np.ndarray:
    return truth.factors[:, column].astype(np.float64) / truth.periods[column] % 1


def strengths(codes: np.ndarray, truth: Truth, *, ranks: bool = False) -> Strengths:
    """Return how closely each code follows each factor. An angle gets the better of its two forms."""
    rows = list(correlations(codes, truth.factors, ranks=ranks)[:, None])
    for column in unordered(truth):
        rows[column] = categories.separation(codes, truth.factors[:, column], truth.ids)[None]
    for column in truth.periods:
        rows[column] = correlations(codes, angles.as_line(codes, _turns(truth, column)), ranks=ranks)
    for column in truth.periods:
        circle = correlations(codes, angles.as_circle(codes, _turns(truth, column)), ranks=ranks)
        forms = rows, [*rows[:column], circle, *rows[column + 1 :]]
        rows = max(forms, key=lambda form: Strengths.of(form).per_factor.sum())
    return Strengths.of(rows)


def targets(codes: np.ndarray, truth: Truth) -> list[np.ndarray]:
    """Return for each factor what a regression must predict: itself, its indicators, or its cosine and sine."""
    columns = list(truth.factors.T[..., None].astype(np.float64))
    for column in unordered(truth):
        columns[column] = categories.indicators(truth.factors[:, column])
    for column in truth.periods:
        columns[column] = angles.as_circle(codes, _turns(truth, column))
    return columns


def factor_r2(codes: np.ndarray, truth: Truth, regressor: regression.Regressor) -> np.ndarray:
    """Return each factor's held-out R², that of its target columns together. An angle gets its better form."""
    lines = [angles.as_line(codes, _turns(truth, column)) for column in truth.periods]
    blocks = [*targets(codes, truth), *lines]
    columns = np.hstack(blocks)
    owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    variances = columns.var(0) + 1e-300
    shares = variances / np.bincount(owners, variances)[owners]
    by_block = np.bincount(owners, shares * regression.held_out_r2(codes, columns, truth.ids, regressor))
    r2, as_lines = np.split(by_block, [len(blocks) - len(lines)])
    r2[list(truth.periods)] = np.maximum(r2[list(truth.periods)], as_lines)
    return r2


def _by_labels(codes: np.ndarray, labels: np.ndarray) -> Strengths:
    known = probe.has_label(labels)
    targets = categories.indicators(labels[known]) if labels.ndim == 1 else labels[known]
    return Strengths(correlations(codes[known], targets), np.arange(targets.shape[1]))


def pick(codes: np.ndarray, truth: Truth, count: int) -> np.ndarray:
    """Return the numbers of `count` columns, in order.

    Columns that are matched with a factor come first, or with a class where there are no factors. The rest are
    those that follow one most closely. Only validation data may be handed in.
    """
    found = strengths(codes, truth) if truth.names or truth.labels is None else _by_labels(codes, truth.labels)
    matched = found.matched[np.argsort(-found.of_matched, kind="stable")]
    ranked = dict.fromkeys([*matched[matched >= 0], *np.argsort(-found.rows.max(0), kind="stable")])
    return np.sort(list(ranked)[:count])
