"""Retraining the finalists seed by seed, for as long as validation data leaves each a chance to win.

The race goes in stages, and a stage is decided only when all of its runs have ended. So it depends on their scores
alone: not on the order in which they end, nor on whether the search was stopped meanwhile.
"""

import math
import statistics

from pairsmith.search.state.confirmed import Confirmed
from pairsmith.search.state.history import History, Round, confirmation_name

#: A finalist is dropped when it is this many standard errors behind the leader.
STANDARD_ERRORS = 1.5
#: A pair within this share of the leader's score is a close rival, however little the seeds vary.
CLOSE = 0.01


class Race:
    """The state of one round.

    Attributes:
        seeds: How many seeds each finalist has been given so far.
        contenders: The finalists that were given a seed in the latest stage, best first.
    """

    def __init__(self, history: History, due: Round) -> None:
        self._history, self.round = history, due
        self.seeds = {number: self._least_seeds(number) for number in due.finalists}
        self.contenders = sorted(due.finalists, key=lambda number: history.trials[number].order)
        self.is_settled = False

    def _least_seeds(self, number: int) -> int:
        history, plan = self._history, self._history.plan
        label = history.trials[number].config.label
        # These rows are there to be compared, not to win.
        if plan.allocation == "equal" or plan.shared_setting or label in plan.supervised:
            return self.round.seeds
        earlier = history.confirmed
        return earlier.seeds_of(number) if earlier and number in earlier.finalists else 1

    def unended(self) -> list[tuple[int, int]]:
        """Return the runs that this stage waits for, each as a trial's number and a seed's index."""
        runs = [(number, index) for number, count in self.seeds.items() for index in range(count)]
        return [run for run in runs if not self._history.has_outcome(confirmation_name(*run))]

    def advance(self) -> None:
        """Decide every stage whose runs have ended."""
        while not self.is_settled and not self.unended():
            self.contenders = [number for number in self._with_a_chance() if self.seeds[number] < self.round.seeds]
            for number in self.contenders:
                self.seeds[number] += 1
            self.is_settled = not self.contenders

    @property
    def dropped(self) -> dict[int, int]:
        return {number: count for number, count in self.seeds.items() if count < self.round.seeds}

    def _with_a_chance(self) -> list[int]:
        """Return the finalists that may yet win, best first. One that was dropped returns if the leader falls back."""
        every = [Confirmed.of(self._history, number, count) for number, count in self.seeds.items()]
        # A failed run says nothing of its config.
        unknown = [each for each in every if not each.counted]
        ranked = sorted((each for each in every if each.counted), key=lambda each: each.order)
        if not ranked or not ranked[0].complete:
            return list(self.seeds)
        leader = ranked[0]
        spread = statistics.median(_spread(each) for each in ranked if each.complete)
        kept, pairs_seen = [], set()
        for each in ranked:
            is_pairs_best = each.trial.config.label not in pairs_seen
            pairs_seen.add(each.trial.config.label)
            if each.order == leader.order or _is_close(each, leader, spread, is_pairs_best):
                kept.append(each)
        return [each.trial.number for each in (*kept, *unknown)]


def _spread(finalist: Confirmed) -> float:
    """Return the standard deviation of a config's scores. Its search trial counts as one more seed."""
    return statistics.stdev(run.score or 0.0 for run in (finalist.trial, *finalist.complete))


def _is_close(rival: Confirmed, leader: Confirmed, spread: float, is_pairs_best: bool) -> bool:
    if rival.validation is None or leader.validation is None or rival.order[0] > leader.order[0]:
        return False
    behind = leader.validation - rival.validation
    error = spread / math.sqrt(len(rival.counted))
    if is_pairs_best:
        return behind <= max(STANDARD_ERRORS * error, CLOSE * abs(leader.validation))
    # A pair's second config is not shown, so it goes on only while it might be clearly better than the leader.
    return behind <= STANDARD_ERRORS * error - CLOSE * abs(leader.validation)
