"""Which trials are retrained on fresh seeds. Only validation scores decide."""

from pairsmith.search.state.history import History, Round

# Beside each pair's best trial: the search's top scores are too close and too lucky to trust one.
BEST_OVERALL = 3
MOST_JOINT_PAIRS = 12


def finalists(history: History) -> tuple[int, ...]:
    plan = history.plan
    supervised = {pair.label for pair in plan.pairs if pair.supervised}
    leaders = list(history.leaders().values())
    if plan.allocation == "joint":
        ranked = [run for run in history.ranked_trials() if run.config.label not in supervised]
        chosen = [run for run in leaders if run.config.label not in supervised][:MOST_JOINT_PAIRS]
        chosen += [*ranked[:BEST_OVERALL], *(run for run in leaders if run.config.label in supervised)]
    else:
        # Not the best overall: they would give the leading pairs more chances than the rest.
        chosen = leaders
    # A pair's best trial may be no more than a lucky seed of settings that are worse than its defaults.
    if plan.shared_setting or plan.allocation == "equal":
        chosen += [run for run in history.trials if run.is_default and run.usable]
    earlier = [n for n in history.rounds[-1].finalists if history.trials[n].usable] if history.rounds else []
    return tuple(dict.fromkeys([*(run.number for run in chosen), *earlier]))


def next_round(history: History, seeds: int) -> Round | None:
    """The confirmation that the trials so far call for. It keeps earlier finalists and seeds."""
    if not seeds or not (chosen := finalists(history)):
        return None
    return Round(len(history.trials), chosen, max([seeds, *(each.seeds for each in history.rounds)]))
