"""Asynchronous successive halving (ASHA; Li et al., 2020), kept in step with the record."""

from collections.abc import Sequence

import numpy as np

from pairsmith.search.state.history import Point
from pairsmith.search.state.plan import Plan


class Ladder:
    """One group's rungs. It decides as Ray Tune's `ASHAScheduler` does, which a test checks, but on any backend."""

    def __init__(self, plan: Plan, group: int) -> None:
        self._percentile = 100 * (1 - 1 / plan.reduction_factor)
        self._rungs: dict[int, dict[str, float]] = {rung: {} for rung in plan.rungs(group) if plan.prune}

    def keeps(self, name: str, curve: Sequence[Point]) -> bool:
        """Whether trial `name` may go on, given its curve so far.

        A trial is judged by its best score up to a rung, since its best step is part of its config.
        """
        kept = True
        for rung, scores in self._rungs.items():
            if curve and rung <= curve[-1].step and name not in scores:
                best = max(point.score for point in curve if point.step <= rung)
                kept = not scores or bool(best >= np.percentile(list(scores.values()), self._percentile))
                scores[name] = best
        return kept
