"""Choosing the next trial, and judging running ones: a study and a pruner for each group of pairs."""

from collections import Counter
from collections.abc import Sequence

from pairsmith.core.data.dataset import Data
from pairsmith.core.parts.ranges import Value
from pairsmith.search.scheduling.proposals import Proposer, SamplerFactory
from pairsmith.search.scheduling.pruning import Plateau, Pruner
from pairsmith.search.state.history import History, Point, Run, State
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
        in_portfolio = {label for label, _ in self._plan.portfolio}
        defaults = [(label, self._defaults[label]) for label in self._order if label not in in_portfolio]
        self._first = self._plan.portfolio + defaults
        groups = range(len(self._plan.first_rungs))
        self.proposers = [
            Proposer([pair for pair in pairs if self.group_of[pair.label] == group], data, sampler) for group in groups
        ]
        self._pruners = [Pruner(self._plan, group) for group in groups]
        self._plateaus = {pair.label: Plateau.of(pair.parts(data), self._plan.steps) for pair in pairs}
        self._tried = Counter(run.config.label for run in history.trials)
        for run in history.trials:
            self.proposers[self.group_of[run.config.label]].adopt(run.number, run.config.label, run.config.params)
            self._pruner(run).keeps(run.name, run.curve)
            if run.state != "running":
                self.tell(run)

    def _due(self) -> tuple[str, dict[str, Value]] | None:
        """Return the next of the first trials. Those that a pair has had, in this search or an earlier one, count."""
        listed: Counter[str] = Counter()
        for label, params in self._first:
            listed[label] += 1
            if listed[label] > self._tried[label]:
                return label, params
        return None

    def propose(self, number: int) -> tuple[Config, bool]:
        """Return the config of trial `number`, and whether it is a pair's defaults."""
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

    def _pruner(self, run: Run) -> Pruner:
        return self._pruners[self.group_of[run.config.label]]

    def decision_steps(self, run: Run) -> list[int]:
        """Return the steps at which `verdict` may end a trial."""
        group, earliest = self.group_of[run.config.label], self._plateaus[run.config.label].earliest
        return sorted({*self._plan.rungs(group), *(step for step in self._plan.evaluations(group) if step >= earliest)})

    def verdict(self, run: Run, new_points: list[Point], out_of_time: bool) -> State:
        """Return the state of a trial that has steps left: pruned if it is behind, complete if it has levelled off."""
        curve = run.curve + new_points
        keeps_up = self._pruner(run).keeps(run.name, curve)
        if self._needs_whole_budget(run) or not curve:
            return "running"
        if self._plan.prune and new_points and self._plateaus[run.config.label].is_reached(curve):
            return "complete"
        return "running" if run.promoted or (keeps_up and not out_of_time) else "pruned"

    def _needs_whole_budget(self, run: Run) -> bool:
        """Defaults that are shown or compared as such are never stopped early."""
        return run.is_default and (self._plan.allocation == "equal" or self._plan.shared_setting)

    def tell(self, run: Run) -> None:
        self.proposers[self.group_of[run.config.label]].tell(run)
