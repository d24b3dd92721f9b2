"""From the runs of a search to one row for each pair. Validation scores choose; test scores are only shown."""

from collections import Counter
from dataclasses import dataclass

from pairsmith.search.state.confirmed import Confirmed
from pairsmith.search.state.history import History, Run
from pairsmith.search.state.plan import PlannedPair


@dataclass(frozen=True)
class Standing:
    """One pair's row."""

    pair: PlannedPair
    states: Counter[str]
    #: Its best search trial.
    leader: Run | None
    #: Its best finalist, with the fresh seeds that the race gave it.
    confirmed: Confirmed | None
    #: Its defaults on fresh seeds, where the table has a column for the shared setting.
    shared: Confirmed | None

    @property
    def trial(self) -> Run | None:
        return self.confirmed.trial if self.confirmed else self.leader

    @property
    def exported(self) -> Run | None:
        """The run whose model stands for this pair."""
        return self.confirmed.best_seed if self.confirmed else self.leader

    @property
    def status(self) -> str:
        if self.trial:
            return "confirmed" if self.confirmed else "unconfirmed"
        return next((state for state in ("running", "diverged", "failed") if self.states[state]), "untried")

    @property
    def order(self) -> tuple[bool, bool, bool, tuple[int, float]]:
        score = self.confirmed.order if self.confirmed else (0, self.leader.order[0] if self.leader else 0.0)
        return self.pair.supervised, not self.confirmed, not self.leader, score


def _confirmed(history: History) -> list[Confirmed]:
    latest = history.confirmed
    if latest is None:
        return []
    every = [Confirmed.of(history, number, latest.seeds_of(number)) for number in latest.finalists]
    return [each for each in every if each.counted]


def standings(history: History) -> list[Standing]:
    """Return the retrained pairs by their validation score on fresh seeds, then the others; supervised pairs last."""
    confirmed, leaders = _confirmed(history), history.leaders()
    states: dict[str, Counter[str]] = {pair.label: Counter() for pair in history.plan.pairs}
    for run in history.trials:
        states[run.config.label][run.state] += 1
    rows = []
    for pair in history.plan.pairs:
        own = [each for each in confirmed if each.trial.config.label == pair.label]
        best = min(own, key=lambda each: each.order, default=None)
        shared = next((each for each in own if each.trial.is_default and history.plan.shared_setting), None)
        rows.append(Standing(pair, states[pair.label], leaders.get(pair.label), best, shared))
    return sorted(rows, key=lambda row: row.order)
