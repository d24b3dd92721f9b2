"""Which trials are retrained on fresh seeds. Only validation scores decide."""

import math

from pairsmith.search.state.history import History, Round, Run

# Beside each pair's best trial: the search's top scores are too close and too lucky to trust one.
BEST_OVERALL = 3
MOST_JOINT_PAIRS = 12


def finalists(history: History) -> tuple[int, ...]:
    """Return the numbers of the trials to retrain. Those of an earlier round stay."""
    plan = history.plan
    chosen = list(history.leaders().values())
    # Under equal allocation, the best overall would give the leading pairs more chances than the rest.
    if plan.allocation == "joint":
        supervised = [run for run in chosen if run.config.label in plan.supervised]
        leaders = [run for run in chosen if run.config.label not in plan.supervised]
        chosen = [*leaders[:MOST_JOINT_PAIRS], *_ranked(history)[:BEST_OVERALL], *supervised]
    # A pair's best trial may be no more than a lucky seed of settings that are worse than its defaults.
    if plan.shared_setting or plan.allocation == "equal":
        chosen += [run for run in history.trials if run.is_default and run.usable]
    if history.rounds:
        chosen += [history.trials[number] for number in history.rounds[-1].finalists]
    return tuple(dict.fromkeys(run.number for run in chosen if run.usable))


def _ranked(history: History) -> list[Run]:
    return [run for run in history.ranked_trials() if run.config.label not in history.plan.supervised]


def _gain_after(run: Run, step: int) -> float:
    """Return how far the run's best score rose after `step`."""
    by_then = max((point.score for point in run.curve if point.step <= step), default=-math.inf)
    return (run.score or 0.0) - by_then


def to_promote(history: History) -> list[Run]:
    """Return the pruned finalists that are to be trained to their end before they are ranked.

    Under equal allocation that is all of them. Otherwise it is those that would reach the best trial if they gained
    as much as any trial did from the step at which they were pruned. Promoted trials do not count in that, so that
    the answer is the same before and after they have run.
    """
    plan = history.plan
    retrained = history.rounds[-1].finalists if history.rounds else ()
    chosen = [history.trials[number] for number in finalists(history) if number not in retrained]
    pruned = [run for run in chosen if run.state == "pruned"]
    complete = [run for run in _ranked(history) if run.state == "complete" and not run.promoted]
    if plan.allocation == "equal" or plan.shared_setting or not complete:
        return pruned

    def can_win(run: Run) -> bool:
        most_gained = max(_gain_after(other, run.step) for other in complete)
        return (run.score or 0.0) + most_gained >= (complete[0].score or 0.0)

    return [run for run in pruned if run.config.label in plan.supervised or can_win(run)]


def next_round(history: History, seeds: int) -> Round:
    """Return the retraining that the trials so far call for. It has no fewer seeds than an earlier one."""
    if not seeds:
        return Round(len(history.trials), (), 0)
    return Round(len(history.trials), finalists(history), max([seeds, *(each.seeds for each in history.rounds)]))
