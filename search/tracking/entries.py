"""What MLflow shows of a search: a run for each pair, baseline, trial and fresh seed, and one for the whole."""

from collections.abc import Iterator
from typing import Any

from pairsmith.search.results import tables, wording
from pairsmith.search.results.intervals import Interval
from pairsmith.search.results.summary import PairRow, Summary
from pairsmith.search.results.symbols import symbol_values
from pairsmith.search.state.history import BASELINES, History, Run
from pairsmith.search.tracking.experiment import RESULTS, trials_link
from pairsmith.search.tracking.ledger import NOTE, Entry, readings


def of_run(history: History, run: Run, state: str) -> Entry:
    """A trial, or one fresh seed of a finalist."""
    config, score = run.config, f"validation_{history.plan.measure.key}"
    # As metrics, since MLflow sorts and filters parameters as text.
    metrics = readings(symbol_values(config.params), run.began)
    for point in run.curve:
        metrics += readings({score: point.score, **point.terms}, point.time, point.step)
    # The readout is known once the best step is.
    params: dict[str, Any] = {**config.names, **(config.params if run.state == "running" else run.params)}
    params |= {"trial": run.number, "seed": config.seed, "steps": config.steps}
    params |= {"stop_step": config.stop_step} if config.stop_step else {}
    if run.state != "running":
        metrics += readings(run.test or {}, run.updated, run.step, "test_")
    if run.usable and run.kind == "trial" and run.best:
        metrics += readings({f"best_{score}": run.score, "best_step": run.best.step}, run.updated, run.step)
        metrics += readings(run.best.readouts, run.updated, run.step, f"best_{score}.")
    tags = {"kind": run.kind, "pair": config.label} | ({"promoted": "true"} if run.promoted else {})
    tags |= {"device": run.device} if run.device else {}
    tags |= {"error": run.error[-4000:]} if run.error else {}
    which = f"#{run.number}" if run.kind == "trial" else f"confirm #{run.number} seed {config.seed}"
    return Entry(f"{config.label} {which}", state, run.began, run.updated, tags, params, metrics)


def _ends(name: str, interval: Interval | None) -> dict[str, float]:
    return dict(zip((f"{name}_low", f"{name}_high"), interval or (), strict=False))


def of_pair(history: History, summary: Summary, row: PairRow, state: str, experiment: str) -> Entry:
    key = summary.measure.key
    values: dict[str, Any] = {f"test_{name}": score for name, score in row.test_scores.items()}
    values |= _ends(f"test_{summary.headline}", row.interval) | _ends(f"test_{key}", row.metric_interval)
    values |= _ends(f"test_{key}_over_samples", row.sample_interval)
    values |= {"rank": row.rank, "trials": row.trials, "test_as_trained": row.as_trained}
    values |= {f"mean_validation_{key}": row.validation, f"best_validation_{key}": row.search_score}
    values |= {f"shared_test_{key}": row.shared and row.shared.test_metric}
    params: dict[str, Any] = {"task": row.task, "constraint": row.constraint}
    if row.trial is not None:
        values |= symbol_values(row.params)
        # Parameters cannot change, and the best trial still may.
        if row.seeds or state != "running":
            params |= row.params | {"trial": row.trial, "stop_step": row.stop_step, "steps": summary.steps}
    tags = {"kind": "pair", "pair": row.label, "status": row.status, "supervised": str(row.supervised).lower()}
    note = f"[This pair's trials and fresh seeds]({trials_link(experiment, key, row.label)})"
    metrics = readings(values, history.updated)
    return Entry(row.label, state, history.began, history.updated, tags | RESULTS, params, metrics, note)


def of_baselines(history: History, summary: Summary) -> Iterator[tuple[str, Entry]]:
    rows = {f"baseline: {wording.baseline_title(name)}": (name, each) for name, each in summary.floor_scores.items()}
    rows |= {"supervised upper bound": ("upper-bound", summary.ceiling_scores)} if summary.ceiling_scores else {}
    for title, (name, scores) in rows.items():
        run, choice = history.runs[BASELINES], summary.floor_choices.get(name)
        # A baseline's scores hold the metric under its name as well as its key.
        values = {f"test_{key.replace('-', '_')}": score for key, score in scores.items()}
        values |= {f"mean_validation_{summary.measure.key}": choice.validation} if choice else {}
        tags = {"kind": "baseline" if name in summary.floors else "upper-bound", **RESULTS}
        params = {"baseline": name, **(choice.params if choice else {})}
        yield title, Entry(title, "complete", run.began, run.updated, tags, params, readings(values, run.updated))


def of_search(history: History, summary: Summary, name: str, state: str) -> Entry:
    plan, best, key = history.plan, summary.best, summary.lead.key
    params = plan.model_dump(include={"allocation", "metric", "seed", "steps"})
    params |= {"data": plan.data.name, "data.fingerprint": plan.data.fingerprint}
    params |= {f"version.{package}": number for package, number in plan.versions.items()}
    values: dict[str, Any] = {}
    tags = {"kind": "search"}
    if state == "complete":
        values = {f"best_test_{name}": score for name, score in (best.test_scores if best else {}).items()}
        values |= {f"floor_{name}": score for name, score in summary.floors.items()} | {"ceiling": summary.ceiling}
        if key != summary.headline:
            values |= {f"floor_{name}_{key}": score for name, score in summary.baselines.items()}
            values |= {f"ceiling_{key}": summary.upper_bound}
        tags |= {"best.task": best.task, "best.constraint": best.constraint} if best else {}
        tags[NOTE] = tables.markdown(summary)[:7900]
    metrics = readings(values, history.updated, len(history.trials))
    return Entry(name, state, history.began, history.updated, tags, params, metrics)
