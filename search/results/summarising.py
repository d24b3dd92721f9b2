"""From a search's history to its summary. Validation scores choose, and test scores are only shown."""

import statistics
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from pairsmith.core.metrics.measure import Measure
from pairsmith.core.metrics.scores import SCORES
from pairsmith.search.results.estimate import Estimate
from pairsmith.search.results.summary import LostSeed, PairRow, Reference, Scores, Seed, Shared, Summary, TrialRow
from pairsmith.search.state.confirmed import Confirmed
from pairsmith.search.state.history import BASELINES, History, Run
from pairsmith.search.state.plan import Plan, PlannedPair
from pairsmith.spaces.stored import StoredConfig

BASELINE_TITLES = {"raw": "raw features", "pca": "PCA", "fastica": "FastICA", "untrained": "untrained encoder"}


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


def _test(run: Run, key: str) -> Any:
    return (run.test or {}).get(key)


def _estimate(confirmed: Confirmed, measure: Measure) -> Estimate | None:
    """Return the estimate of one test score, or None unless every seed that ended well has it."""
    by_seed = confirmed.values(measure, lambda run: _test(run, measure.key))
    if not by_seed or any(_test(run, measure.key) is None for run in confirmed.complete):
        return None
    key = "resampled" if measure.key == confirmed.metric.key else f"resampled_{measure.key}"
    draws = {run.config.seed: _test(run, key) for run in confirmed.complete if _test(run, key)}
    groups = _test(confirmed.complete[0], "resampled_groups") if draws else None
    return Estimate(by_seed, draws, groups, measure.bounds)


def _scores(confirmed: Confirmed | None, plan: Plan, shown: Measure) -> Scores:
    if confirmed is None:
        return Scores()
    exported = (confirmed.best_seed and confirmed.best_seed.test) or {plan.headline.key: 0.0}
    measures = SCORES | {plan.measure.key: plan.measure}
    every = {key: _estimate(confirmed, measures[key]) for key in exported if key in measures}
    estimates = {key: each for key, each in every.items() if each}
    sample_interval = estimates[plan.measure.key].sample_interval if plan.measure.key in estimates else None
    if not plan.intervals_cover_samples:
        estimates = {key: replace(each, draws={}) for key, each in estimates.items()}
    means = {key: each.mean for key, each in estimates.items()}
    intervals = {key: each.interval for key, each in estimates.items()}
    as_trained = confirmed.values(plan.measure, lambda run: _test(run, "as_trained"))
    return Scores(
        test_mcc=means.get("mcc"),
        test_score=means.get(plan.headline.key),
        interval=intervals.get(plan.headline.key),
        test_metric=means.get(plan.measure.key),
        metric_interval=intervals.get(plan.measure.key),
        sample_interval=sample_interval,
        as_trained=statistics.fmean(as_trained.values()) if "as_trained" in exported else None,
        test_r2=means.get("r2"),
        validation=confirmed.validation,
        test_scores=means,
        factor_mcc={
            name: statistics.fmean((_test(run, "factor_mcc") or {}).get(name, 0.0) for run in confirmed.counted)
            for name in exported.get("factor_mcc", ())
        },
        correlations=exported.get("correlations"),
        graph=exported.get("graph"),
        seeds=[
            Seed(
                seed=run.config.seed,
                state=run.state,
                validation=run.score,
                test_mcc=_test(run, "mcc"),
                test_score=_test(run, plan.headline.key),
                test_metric=_test(run, plan.measure.key),
            )
            for run in confirmed.runs
        ],
        estimate=estimates.get(shown.key),
    )


def _config(row: Standing, scores: Scores, plan: Plan) -> StoredConfig | None:
    """Return the config that goes with a pair's model, in an export and in MLflow."""
    run = row.exported
    if run is None or run.best is None:
        return None
    stored: dict[str, Any] = {"validation": run.score}
    if row.pair.supervised:
        stored["supervised"] = True
    if row.confirmed:
        keys = ["test_mcc", "interval", "test_r2"]
        if plan.measure != plan.headline and scores.test_metric is not None:
            keys += ["test_metric", "metric_interval"]
        stored["test"] = run.test
        stored["confirmation"] = {key: getattr(scores, key) for key in keys} | {"seeds": len(row.confirmed.counted)}
    return StoredConfig.of(run.at_best, metric=plan.metric, scores=stored, data=plan.data, versions=plan.versions)


def _trial(run: Run) -> TrialRow:
    return TrialRow(
        number=run.number,
        **run.config.names,
        params=run.params,
        state=run.state,
        step=run.step,
        score=run.score,
        best_step=run.best.step if run.best else None,
        seed=run.config.seed,
        default=run.is_default,
        seconds=round(run.seconds, 3),
        device=run.device,
        error=run.error,
    )


def _pair(row: Standing, rank: int, plan: Plan, shown: Measure, winners_seeds: int) -> PairRow:
    trial, scores, defaults = row.trial, _scores(row.confirmed, plan, shown), _scores(row.shared, plan, shown)
    return PairRow(
        rank=rank if trial and not row.pair.supervised else None,
        task=row.pair.task,
        constraint=row.pair.constraint,
        parts=row.pair.parts,
        dropped=0 < len(scores.seeds) < winners_seeds,
        status=row.status,
        supervised=row.pair.supervised,
        params=trial.params if trial else {},
        trial=trial.number if trial else None,
        stop_step=trial.best.step if trial and trial.best else None,
        cut_short=bool(trial and trial.state == "pruned"),
        search_score=trial.score if trial else None,
        trials=row.states.total() - row.states["running"],
        states={state: row.states[state] for state in ("complete", "pruned", "diverged", "failed")},
        shared=Shared(params=row.shared.trial.params, **dict(defaults)) if row.shared else None,
        run=row.exported.name if row.exported else None,
        config=_config(row, scores, plan),
        **dict(scores),
    )


def give_places(pairs: list[PairRow]) -> None:
    """The best pair that has no place yet shares the next one with every pair that is not clearly behind it."""
    estimates = {row.label: row.estimate for row in pairs if row.rank and row.estimate and not row.dropped}
    waiting, place = [row for row in pairs if row.label in estimates], 1
    while waiting:
        leader, *others = waiting
        best = estimates[leader.label]
        group = [leader, *(row for row in others if not best.minus(estimates[row.label]).is_clearly_positive)]
        for row in group:
            row.place, row.tied = place, len(group) > 1
        waiting, place = [row for row in others if row.place is None], place + len(group)


def _baseline_title(name: str) -> str:
    if name.startswith("untrained-"):
        return f"untrained {name.removeprefix('untrained-')} encoder"
    return BASELINE_TITLES.get(name, f"{name} readout")


def _references(measured: dict[str, Any], plan: Plan, shown: Measure) -> list[Reference]:
    found = []

    def add(kind: Any, name: str, title: str, scores: dict[str, Any]) -> None:
        if (score := scores.get(shown.key)) is not None:
            choice = measured.get("choices", {}).get(name) if kind == "baseline" else None
            found.append(Reference(kind=kind, name=name, title=title, scores=scores, score=score, choice=choice))

    add("chance", "chance", "chance", {plan.measure.key: measured.get("chance")})
    for name, scores in measured.get("floors", {}).items():
        add("baseline", name, _baseline_title(name), scores)
    bound = measured.get("ceiling_scores", {"mcc": measured.get("ceiling")})
    add("upper-bound", "upper-bound", "supervised upper bound", bound)
    return found


def summarise(history: History, folder: str = "DIR") -> Summary:
    plan, rows, confirmation = history.plan, standings(history), history.confirmed
    retrained = [run for row in rows if row.confirmed for run in row.confirmed.runs]
    has_metric = all(_test(run, plan.measure.key) is not None for run in retrained if run.state == "complete")
    shown = plan.measure if has_metric else plan.headline
    winners_seeds = len(rows[0].confirmed.runs) if rows[0].confirmed else 0
    pairs = [_pair(row, rank, plan, shown, winners_seeds) for rank, row in enumerate(rows, start=1)]
    give_places(pairs)
    baselines = history.runs.get(BASELINES)
    measured = (baselines and baselines.test) or {}
    return Summary(
        pairs=pairs,
        chance=measured.get("chance"),
        references=_references(measured, plan, shown),
        baselines_error=baselines.error if baselines else None,
        finished=history.finished,
        confirm_seeds=confirmation.seeds if confirmation else 0,
        lost_seeds=[
            LostSeed(**run.config.names, trial=run.number, state=run.state)
            for run in retrained
            if run.state in ("diverged", "failed")
        ],
        confirmed_after=confirmation.trials if confirmation else 0,
        warnings=[*plan.warnings, *history.edits],
        trials=[_trial(run) for run in history.trials if run.state != "running"],
        inherited=history.inherited or 0,
        plan=plan,
        shown=shown,
        folder=folder,
    )
