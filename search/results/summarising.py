"""From a search's history to its summary."""

import statistics
from collections.abc import Callable
from typing import Any

from pairsmith.core.metrics import scores
from pairsmith.core.metrics.measure import Measure
from pairsmith.search.results import intervals
from pairsmith.search.results.standings import Confirmed, Standing, standings
from pairsmith.search.results.summary import Lead, LostSeed, PairRow, Scores, Seed, Shared, Summary, TrialRow
from pairsmith.search.state.history import BASELINES, History, Run
from pairsmith.search.state.plan import Plan


def _test(key: str) -> Callable[[Run], Any]:
    return lambda run: (run.test or {}).get(key)


def _lead(confirmed: Confirmed, measure: Measure) -> Lead | None:
    """None unless every seed has this score: a later release may have added it between two of them."""
    if any(_test(measure.key)(run) is None for run in confirmed.complete):
        return None
    if not (by_seed := confirmed.values(measure, _test(measure.key))):
        return None
    values = list(by_seed.values())
    return Lead(mean=statistics.fmean(values), interval=intervals.of_mean(values, measure.bounds), by_seed=by_seed)


def _scores(confirmed: Confirmed, plan: Plan, leading: Measure) -> Scores:
    measures = scores.SCORES | {plan.measure.key: plan.measure}
    shown = (confirmed.best_seed and confirmed.best_seed.test) or {plan.headline.key: 0.0}
    leads = {key: lead for key in shown if key in measures and (lead := _lead(confirmed, measures[key]))}
    means = {key: lead.mean for key, lead in leads.items()}
    headline, metric = leads.get(plan.headline.key), leads.get(plan.measure.key)
    resampled = [_test("resampled")(run) or [] for run in confirmed.complete]
    as_trained = confirmed.values(plan.measure, _test("as_trained")) if "as_trained" in shown else {}
    return Scores(
        test_mcc=means.get("mcc"),
        test_score=means.get(plan.headline.key),
        interval=headline.interval if headline else None,
        test_metric=means.get(plan.measure.key),
        metric_interval=metric.interval if metric else None,
        sample_interval=intervals.by_bootstrap(metric.mean, resampled, plan.measure.bounds) if metric else None,
        as_trained=statistics.fmean(as_trained.values()) if as_trained else None,
        test_r2=means.get("r2"),
        validation=confirmed.validation,
        test_scores=means,
        factor_mcc={
            name: statistics.fmean((_test("factor_mcc")(run) or {}).get(name, 0.0) for run in confirmed.counted)
            for name in shown.get("factor_mcc", ())
        },
        correlations=shown.get("correlations"),
        graph=shown.get("graph"),
        seeds=[
            Seed(
                seed=run.config.seed,
                state=run.state,
                validation=run.score,
                test_mcc=_test("mcc")(run),
                test_score=_test(plan.headline.key)(run),
                test_metric=_test(plan.measure.key)(run),
            )
            for run in confirmed.runs
        ],
        lead=leads.get(leading.key),
    )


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


def _pair(row: Standing, rank: int, plan: Plan, leading: Measure) -> PairRow:
    trial, shared = row.trial, row.shared
    return PairRow(
        rank=rank if trial and not row.pair.supervised else None,
        task=row.pair.task,
        constraint=row.pair.constraint,
        parts=row.pair.parts,
        status=row.status,
        supervised=row.pair.supervised,
        params=trial.params if trial else {},
        trial=trial.number if trial else None,
        stop_step=trial.best.step if trial and trial.best else None,
        cut_short=bool(trial and trial.state == "pruned"),
        search_score=trial.score if trial else None,
        trials=row.states.total() - row.states["running"],
        states={state: row.states[state] for state in ("complete", "pruned", "diverged", "failed")},
        shared=Shared(params=shared.trial.params, **dict(_scores(shared, plan, leading))) if shared else None,
        **dict(_scores(row.confirmed, plan, leading) if row.confirmed else Scores()),
    )


def summarise(history: History, folder: str = "DIR") -> Summary:
    plan, rows, confirmation = history.plan, standings(history), history.confirmed
    tested = [run.test or {} for row in rows if row.confirmed for run in row.confirmed.complete]
    leading = plan.measure if all(plan.measure.key in each for each in tested) else plan.headline
    pairs = [_pair(row, rank, plan, leading) for rank, row in enumerate(rows, start=1)]
    baselines = history.runs.get(BASELINES)
    measured = (baselines and baselines.test) or {}
    floors, ceiling = measured.get("floors", {}), measured.get("ceiling")
    key = plan.measure.key
    return Summary(
        best=pairs[0] if pairs[0].rank else None,
        pairs=pairs,
        skipped=plan.skipped,
        floors={name: each[plan.headline.key] for name, each in floors.items()},
        floor_scores={name: each | ({plan.metric: each[key]} if key in each else {}) for name, each in floors.items()},
        floor_choices=measured.get("choices", {}),
        ceiling=ceiling,
        ceiling_scores=measured.get("ceiling_scores", {} if ceiling is None else {"mcc": ceiling}),
        baselines_error=baselines.error if baselines else None,
        headline=plan.headline.key,
        finished=history.finished,
        confirm_seeds=confirmation.seeds if confirmation else 0,
        lost_seeds=[
            LostSeed(**run.config.names, trial=run.number, state=run.state)
            for run in history.runs.values()
            if run.kind == "confirmation" and run.state in ("diverged", "failed")
        ],
        confirmed_after=confirmation.trials if confirmation else 0,
        cautions=[*plan.cautions, *history.edits],
        trials=[_trial(run) for run in history.trials if run.state != "running"],
        inherited=history.inherited or 0,
        folder=folder,
        lead=leading,
        measure=plan.measure,
        **{
            name: getattr(plan, name)
            for name in ("metric", "allocation", "shared_setting", "seed", "steps", "data", "versions")
        },
    )
