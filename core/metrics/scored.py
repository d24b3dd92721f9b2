"""Codes beside their truth, with the work that several scores share."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pairsmith.core.data.truth import Truth
from pairsmith.core.metrics import disentanglement, factors, regression, structure
from pairsmith.core.metrics.probe import Probe
from pairsmith.core.metrics.resampling import subsample

#: The scores that fit a kernel, and others that tables do not show, read at most this many rows.
MOST_FITTED_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Scored:
    """What a score is computed from: codes `[rows, latent]`, and the truth of the same rows."""

    codes: np.ndarray
    truth: Truth
    #: Learned edge strengths among the codes, `[lag + 1, cause, effect]`.
    graph: np.ndarray | None = None
    #: Predicts labels for codes, having learned from training samples.
    probe: Probe | None = None

    def taking(self, rows: np.ndarray) -> "Scored":
        return replace(self, codes=self.codes.take(rows, axis=0), truth=self.truth.taking(rows))

    @property
    def sample(self) -> "Scored":
        """These rows or, where they are very many, a fixed random part of them."""
        if len(self.codes) <= MOST_FITTED_ROWS:
            return self
        return self.taking(subsample(len(self.codes), MOST_FITTED_ROWS))

    @cached_property
    def strengths(self) -> factors.Strengths:
        return factors.strengths(self.codes, self.truth)

    @cached_property
    def nonlinear_r2(self) -> np.ndarray:
        """The R² of each factor, then of each nuisance variable. The kernel is most of the cost, and serves both."""
        sample = self.sample
        truth = sample.truth
        if truth.nuisance is not None:
            truth = replace(truth, factors=np.hstack([truth.factors, truth.nuisance]))
        return factors.factor_r2(sample.codes, truth, regression.nonlinear)

    @cached_property
    def block_r2(self) -> tuple[float, float]:
        """The mean R² within blocks, and that across them."""
        sample = self.sample
        return structure.within_and_across(structure.block_r2(sample.codes, sample.truth))

    @cached_property
    def importances(self) -> np.ndarray:
        return disentanglement.importances(self.codes, self.truth)
