"""An estimate of the work that a search has left, from what its runs have cost so far."""

import time
from collections import defaultdict
from statistics import fmean

from pairsmith.search.scheduling.finalists import MOST_JOINT_PAIRS
from pairsmith.search.scheduling.race import Race
from pairsmith.search.state.history import History, confirmation_name
from pairsmith.search.state.plan import Budget

#: The share of its steps that a trial takes where pruning is on. It counts as this many trials that have ended.
USUAL_SHARE, USUAL_WEIGHT = 0.4, 4
#: How many finalists usually get every seed, where they race.
USUAL_RIVALS = 2.5


def _seconds_per_step(history: History) -> dict[str, float]:
    """Return the cost of a step of each pair, with its evaluations. A pair that has not run gets the others' mean."""
    seconds: defaultdict[str, float] = defaultdict(float)
    steps: defaultdict[str, int] = defaultdict(int)
    for run in history.runs.values():
        if run.steps_done:
            seconds[run.config.label] += run.seconds
            steps[run.config.label] += run.steps_done
    if not steps:
        return {}
    known = {label: seconds[label] / steps[label] for label in steps}
    return {pair.label: known.get(pair.label, fmean(known.values())) for pair in history.plan.pairs}


def _in_the_race(history: History, race: Race, pace: dict[str, float]) -> float:
    left = 0.0
    for place, number in enumerate(race.contenders):
        config = history.trials[number].at_best
        for index in range(race.round.seeds if place < USUAL_RIVALS else race.seeds[number]):
            run = history.runs.get(confirmation_name(number, index))
            if run is None or run.state == "running":
                left += pace[config.label] * (config.last_step - (run.steps_done if run else 0))
    return left


def _steps_of_a_race(history: History, seeds: int) -> float:
    plan, leaders = history.plan, list(history.leaders().values())
    best_steps = [run.at_best.last_step for run in leaders] or [plan.steps]
    if plan.allocation == "equal" or plan.shared_setting:
        # Each pair's best trial, and often its defaults too.
        return 1.5 * len(plan.pairs) * seeds * fmean(best_steps)
    rivals = min(USUAL_RIVALS, len(history.trials))
    others = max(min(len(plan.pairs), MOST_JOINT_PAIRS) - rivals, 0)
    return rivals * seeds * fmean(best_steps[:3]) + others * min(seeds, 1) * fmean(best_steps)


def seconds_left(history: History, budget: Budget, race: Race | None, workers: int) -> float | None:
    """Return the time until the last run ends, or None while no step has been timed."""
    plan, pace = history.plan, _seconds_per_step(history)
    if not pace:
        return None
    if race:
        return _in_the_race(history, race, pace) / min(workers, max(len(race.contenders) * race.round.seeds, 1))
    shares = [run.step / plan.steps for run in history.trials if run.usable]
    usual = USUAL_SHARE if plan.prune else 1.0
    steps_per_trial = plan.steps * (sum(shares) + usual * USUAL_WEIGHT) / (len(shares) + USUAL_WEIGHT)
    steps = max(budget.trials - len(history.trials), 0) * steps_per_trial
    for run in history.trials:
        if run.state == "running":
            steps += max(steps_per_trial - run.steps_done, (plan.steps - run.steps_done) / 2)
    per_step = fmean(pace.values()) / min(workers, budget.trials)
    searching = min(steps * per_step, max(budget.deadline - time.monotonic(), 0))
    return searching + _steps_of_a_race(history, budget.confirm_seeds) * per_step
