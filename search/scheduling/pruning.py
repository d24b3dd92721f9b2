"""Stopping trials early: those that are behind the others, and those that have levelled off."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pairsmith.core.parts.base import Part
from pairsmith.search.state.history import Point
from pairsmith.search.state.plan import Plan

#: A trial has levelled off when its best score has risen by no more than this share of itself...
LEAST_RISE = 0.002
#: ...over this share of the step budget.
PATIENCE = 0.3


@dataclass(frozen=True)
class Plateau:
    """The rule that ends a trial of one pair when its score no longer rises."""

    #: The steps in which a flat curve is a slow start, not an end.
    start: int
    #: The steps after those for which it must be flat.
    patience: int

    @classmethod
    def of(cls, parts: Sequence[Part], steps: int) -> "Plateau":
        """A part declares how slowly it starts, by its first rung. A budget below its own does not hasten it."""
        start = math.ceil(max(part.first_rung * max(part.steps, steps) for part in parts))
        return cls(start, patience=max(math.ceil(PATIENCE * steps), start))

    @property
    def earliest(self) -> int:
        return self.start + self.patience

    def is_reached(self, curve: Sequence[Point]) -> bool:
        if not curve or curve[-1].step < self.earliest:
            return False
        before = [point.score for point in curve if point.step <= curve[-1].step - self.patience]
        best = max(point.score for point in curve)
        return bool(before) and best - max(before) <= LEAST_RISE * abs(best)


class Pruner:
    """Asynchronous successive halving (ASHA; Li et al., 2020) for one group of pairs.

    It decides as Ray Tune's `ASHAScheduler` does, which a test checks, but on any backend.
    """

    def __init__(self, plan: Plan, group: int) -> None:
        self._percentile = 100 * (1 - 1 / plan.reduction_factor)
        self._rungs: dict[int, dict[str, float]] = {rung: {} for rung in plan.rungs(group) if plan.prune}

    def keeps(self, name: str, curve: Sequence[Point]) -> bool:
        """Return whether trial `name` may go on, given its curve so far.

        A trial is judged by its best score up to a rung, since its best step is part of its config.
        """
        kept = True
        for rung, scores in self._rungs.items():
            if curve and rung <= curve[-1].step and name not in scores:
                best = max(point.score for point in curve if point.step <= rung)
                kept = not scores or bool(best >= np.percentile(list(scores.values()), self._percentile))
                scores[name] = best
        return kept
