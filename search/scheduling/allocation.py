"""Choosing the next trial, and judging running ones: a study and a ladder for each group of pairs."""

from collections import Counter
from collections.abc import Sequence

from pairsmith.core.data.dataset import Data
from pairsmith.core.parts.ranges import Value
from pairsmith.search.scheduling.proposals import Proposer, SamplerFactory
from pairsmith.search.scheduling.pruning import Ladder
from pairsmith.search.state.history import History, Point, Run
from pairsmith.spaces.config import Config
from pairsmith.spaces.pair import Pair


def _uses_structure(pair: Pair, data: Data) -> bool:
    return any(trait in data.traits for constraint in pair.constraints for trait in constraint.needs)


class Allocator:
    def __init__(self, history: History, pairs: Sequence[Pair], data: Data, sampler: SamplerFactory | None) -> None:
        self._plan = history.plan
        self._pairs = {pair.label: pair for pair in pairs}
        self.group_of = {pair.label: pair.group for pair in self._plan.pairs}
        self._defaults = {
            each.label: self._pairs[each.label].defaults(data) | each.defaults for each in self._plan.pairs
        }
        self._order = list(self.group_of)
        if self._plan.allocation == "joint":
            # The likely winners go first: they answer sooner, and set the bar at which the others are pruned.
            self._order.sort(key=lambda label: not _uses_structure(self._pairs[label], data))
        started = dict(self._plan.portfolio)
        self._first = self._plan.portfolio + [
            (each, self._defaults[each]) for each in self._order if each not in started
        ]
        groups = range(len(self._plan.first_rungs))
        self.proposers = [
            Proposer([pair for pair in pairs if self.group_of[pair.label] == group], data, sampler) for group in groups
        ]
        self._ladders = [Ladder(self._plan, group) for group in groups]
        self._tried = Counter(run.config.label for run in history.trials)
        for run in history.trials:
            self.proposers[self.group_of[run.config.label]].adopt(run.number, run.config.label, run.config.params)
            self.keeps(run, [])
            if run.state != "running":
                self.tell(run)

    def _due(self) -> tuple[str, dict[str, Value]] | None:
        """The next of the first trials. Those that a pair has had, in this search or an earlier one, count."""
        listed: Counter[str] = Counter()
        for label, params in self._first:
            listed[label] += 1
            if listed[label] > self._tried[label]:
                return label, params
        return None

    def propose(self, number: int) -> tuple[Config, bool]:
        """The config of trial `number`, and whether it is a pair's defaults."""
        seed, is_default = self._plan.trial_seed(number), False
        if due := self._due():
            label, params = due
            pair, is_default = self._pairs[label], params == self._defaults[label]
            params = self.proposers[self.group_of[label]].adopt(number, label, params)
        else:
            neediest = min(self._order, key=self._tried.__getitem__)
            group = self.group_of[neediest] if self._plan.allocation == "equal" else 0
            pair, params = self.proposers[group].propose(number, seed)
        self._tried[pair.label] += 1
        return pair.config(params, seed, self._plan.steps), is_default

    def keeps(self, run: Run, new_points: list[Point], out_of_time: bool = False) -> bool:
        kept = (
            self._ladders[self.group_of[run.config.label]].keeps(run.name, run.curve + new_points) and not out_of_time
        )
        # Defaults that are shown or compared as such must have had the whole budget.
        return (
            kept or run.promoted or (run.is_default and (self._plan.allocation == "equal" or self._plan.shared_setting))
        )

    def tell(self, run: Run) -> None:
        self.proposers[self.group_of[run.config.label]].tell(run)
