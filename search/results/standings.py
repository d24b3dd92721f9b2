"""From the runs of a search to one row for each pair. Validation scores choose; test scores are only shown."""

import statistics
from collections import Counter
from dataclasses import dataclass
from typing import Any

from pairsmith.search.state.history import History, Round, Run, confirmation_name
from pairsmith.search.state.plan import PlannedPair

CONFIDENCE = 0.95
# For these a diverged seed's 0 would be the best score, so they are averaged over the other seeds.
LOWER_IS_BETTER = ("nuisance_r2", "across_block_r2")


def reach(values: list[float]) -> float:
    """Half the width of Student's interval for the mean."""
    from scipy.special import stdtrit  # a slow import, which a search need not wait for

    return float(stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2)) * statistics.stdev(values) / len(values) ** 0.5


def interval(values: list[float]) -> tuple[float, float] | None:
    """Student's interval for the mean of scores, kept within 0 and 1."""
    if len(values) < 2:
        return None
    return max(0.0, statistics.fmean(values) - reach(values)), min(1.0, statistics.fmean(values) + reach(values))


@dataclass(frozen=True)
class Confirmed:
    """One trial's config on fresh seeds.

    A seed that diverged counts as 0, or a fragile config would be judged by its lucky seeds alone.
    A seed that failed for another reason says nothing about the config, and is left out.
    """

    trial: Run
    runs: list[Run]
    headline: str = "mcc"

    @property
    def counted(self) -> list[Run]:
        return [run for run in self.runs if run.state != "failed"]

    @property
    def complete(self) -> list[Run]:
        return [run for run in self.runs if run.state == "complete"]

    @property
    def validation(self) -> float:
        return statistics.fmean(run.score or 0.0 for run in self.counted)

    @property
    def best_seed(self) -> Run | None:
        return max(self.complete, key=lambda run: run.score or 0.0, default=None)

    def tests(self, name: str) -> list[float]:
        return [(run.test or {}).get(name, 0.0) for run in (self.complete if name in LOWER_IS_BETTER else self.counted)]

    def summary(self) -> dict[str, Any]:
        first: dict[str, Any] = (self.best_seed and self.best_seed.test) or dict.fromkeys(
            ("mcc", "r2") if self.headline == "mcc" else [self.headline], 0.0
        )
        names = [name for name, value in first.items() if isinstance(value, float)]
        means = {name: statistics.fmean(self.tests(name)) for name in names}
        per_factor = [(run.test or {}).get("factor_mcc", {}) for run in self.counted]
        return {
            "test_mcc": means.get("mcc"),
            "test_score": means[self.headline],
            "interval": interval(self.tests(self.headline)),
            "test_r2": means.get("r2"),
            "validation": self.validation,
            "test_scores": means,
            "factor_mcc": {
                name: statistics.fmean(each.get(name, 0.0) for each in per_factor)
                for name in first.get("factor_mcc", ())
            },
            "correlations": first.get("correlations"),
            "graph": first.get("graph"),
            "seeds": [
                {
                    "seed": run.config.seed,
                    "state": run.state,
                    "validation": run.score,
                    "test_mcc": run.test and run.test.get("mcc"),
                    "test_score": run.test and run.test[self.headline],
                }
                for run in self.runs
            ],
        }


@dataclass(frozen=True)
class Standing:
    pair: PlannedPair
    states: Counter[str]
    leader: Run | None
    confirmed: Confirmed | None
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
    def order(self) -> tuple[bool, bool, bool, float]:
        score = self.confirmed.validation if self.confirmed else self.leader and self.leader.score
        return self.pair.supervised, not self.confirmed, not self.leader, -(score or 0.0)


def _confirmed(history: History, confirmation: Round | None) -> list[Confirmed]:
    if confirmation is None:
        return []
    seeds = range(confirmation.seeds)
    every = (
        Confirmed(
            history.trials[number],
            [history.runs[confirmation_name(number, index)] for index in seeds],
            history.plan.headline,
        )
        for number in confirmation.finalists
    )
    return [each for each in every if each.counted]


def standings(history: History) -> list[Standing]:
    """Confirmed pairs by their validation score on fresh seeds, then the others; supervised pairs last."""
    confirmed, leaders = _confirmed(history, history.confirmed), history.leaders()
    states: dict[str, Counter[str]] = {pair.label: Counter() for pair in history.plan.pairs}
    for run in history.trials:
        states[run.config.label][run.state] += 1
    rows = []
    for pair in history.plan.pairs:
        own = [each for each in confirmed if each.trial.config.label == pair.label]
        best = max(own, key=lambda each: each.validation, default=None)
        shared = next((each for each in own if each.trial.is_default and history.plan.shared_setting), None)
        rows.append(Standing(pair, states[pair.label], leaders.get(pair.label), best, shared))
    return sorted(rows, key=lambda row: row.order)


def winning_run(history: History) -> Run | None:
    first = standings(history)[0]
    return None if first.pair.supervised else first.exported
