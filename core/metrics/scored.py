"""Codes beside their truth, with the work that several scores share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pairsmith.core.data.truth import Truth
from pairsmith.core.metrics import disentanglement, factors, regression, structure


@dataclass(frozen=True, eq=False)
class Scored:
    codes: np.ndarray
    truth: Truth
    #: Learned edge strengths among the codes, `[lag + 1, cause, effect]`.
    graph: np.ndarray | None = None
    #: Predicts labels for codes, having learned from training samples.
    probe: Callable[[np.ndarray], np.ndarray] | None = None

    @cached_property
    def strengths(self) -> factors.Strengths:
        return factors.strengths(self.codes, self.truth)

    @cached_property
    def nonlinear_r2(self) -> np.ndarray:
        """For each factor, then each nuisance variable: the kernel is most of the cost, and one serves both."""
        truth = self.truth
        both = truth if truth.nuisance is None else replace(truth, factors=np.hstack([truth.factors, truth.nuisance]))
        return factors.factor_r2(self.codes, both, regression.nonlinear)

    @cached_property
    def block_r2(self) -> tuple[float, float]:
        return structure.within_and_across(structure.block_r2(self.codes, self.truth))

    @cached_property
    def importances(self) -> np.ndarray:
        return disentanglement.importances(self.codes, self.truth)
