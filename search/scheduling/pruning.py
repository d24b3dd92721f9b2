"""Ray's ASHA, kept in step with the record."""

from collections.abc import Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from pairsmith.search.state.plan import Plan


class Ladder:
    """One group's rungs. ASHA sees only finite scores, and each trial once per rung."""

    def __init__(self, plan: Plan, group: int) -> None:
        self._plan, self._first_rung, self._rungs = plan, plan.first_rungs[group], plan.rungs(group)
        self._seen: dict[str, int] = {}

    @cached_property
    def _asha(self) -> Any:
        from ray.tune.schedulers import ASHAScheduler  # a new search can start Ray before Tune has loaded

        return ASHAScheduler(
            time_attr="step",
            metric="score",
            mode="max",
            # One more than the budget: ASHA finds its rungs by a logarithm, which can round the last away.
            max_t=max(self._plan.steps, self._first_rung) + 1,
            grace_period=self._first_rung,
            reduction_factor=self._plan.reduction_factor,
        )

    def keeps(self, name: str, curve: Sequence[tuple[int, float]]) -> bool:
        """Whether trial `name` may go on, given its (step, score) so far.

        A trial is judged by its best score up to a rung, since its best step is part of its config.
        """
        # ASHA reads nothing of a trial but its id, and nothing of the controller.
        trial: Any = SimpleNamespace(trial_id=name)
        controller: Any = None
        if name not in self._seen:
            self._seen[name] = 0
            self._asha.on_trial_add(controller, trial)
        decision = self._asha.CONTINUE
        for rung in self._rungs:
            if curve and self._seen[name] < rung <= curve[-1][0]:
                self._seen[name] = rung
                best = max(score for step, score in curve if step <= rung)
                decision = self._asha.on_trial_result(controller, trial, {"step": rung, "score": best})
        return bool(decision == self._asha.CONTINUE)
