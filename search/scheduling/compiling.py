"""Which of a search's runs get the compiled step."""

import math

from pairsmith.core.data.dataset import Data
from pairsmith.core.parts.ranges import Choice, Range
from pairsmith.search.state.plan import Budget, Plan
from pairsmith.spaces.config import READOUT, Config
from pairsmith.spaces.pair import Pair
from pairsmith.trials.training.compiled.choice import repays

#: The share of its budget that a trial gets on average, where ASHA prunes.
UNPRUNED = 0.4


def _kernels(pair: Pair, data: Data) -> float:
    """How many a pair's trials can need. Trials share one if they differ only in fractional numbers."""
    declared = pair.declared()
    return math.prod(
        len(span.options) if isinstance(span, Choice) else math.inf
        for key, span in pair.settings(data).items()
        if isinstance(span, Range)
        and key not in (READOUT, "input.scaling")
        and not isinstance(declared[key].default, float)
    )


def compiles(kind: str, config: Config, pair: Pair, data: Data, plan: Plan, budget: Budget) -> bool:
    if kind == "baselines" or budget.compile != "auto":
        return kind != "baselines" and budget.compile == "on"
    if kind == "confirmation":
        return repays(config.last_step, budget.confirm_seeds)
    return repays(plan.steps * (UNPRUNED if plan.prune else 1), budget.trials / len(plan.pairs) / _kernels(pair, data))
