"""What MLflow shows of a search: a run for each pair, baseline, trial and fresh seed, and one for the whole."""

from typing import Any

from pairsmith.search.results import tables
from pairsmith.search.results.summary import PairRow, Reference, Summary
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


def of_pair(history: History, summary: Summary, row: PairRow, state: str, experiment: str) -> Entry:
    key = summary.plan.measure.key
    values: dict[str, Any] = {f"test_{name}": score for name, score in row.test_scores.items()}
    values |= tables.ends(f"test_{summary.plan.headline.key}", row.interval) | tables.ends(
        f"test_{key}", row.metric_interval
    )
    values |= tables.ends(f"test_{key}_over_samples", row.sample_interval)
    values |= {"rank": row.rank, "trials": row.trials, "test_as_trained": row.as_trained}
    values |= {"place": row.place, "seeds": row.estimate and len(row.estimate.by_seed)}
    values |= {f"mean_validation_{key}": row.validation, f"best_validation_{key}": row.search_score}
    values |= {f"shared_test_{key}": row.shared and row.shared.test_metric}
    params: dict[str, Any] = {"task": row.task, "constraint": row.constraint}
    if row.trial is not None:
        values |= symbol_values(row.params)
        # Parameters cannot change, and the best trial still may.
        if row.seeds or state != "running":
            params |= row.params | {"trial": row.trial, "stop_step": row.stop_step, "steps": summary.plan.steps}
    tags = {"kind": "pair", "pair": row.label, "status": row.status, "supervised": str(row.supervised).lower()}
    note = f"[This pair's trials and fresh seeds]({trials_link(experiment, key, row.label)})"
    metrics = readings(values, history.updated)
    return Entry(row.label, state, history.began, history.updated, tags | RESULTS, params, metrics, note)


def of_reference(history: History, reference: Reference) -> Entry:
    """Return the run of a baseline, of the upper bound or of chance."""
    run, choice = history.runs[BASELINES], reference.choice
    values = {f"test_{key}": score for key, score in reference.scores.items()}
    params: dict[str, Any] = {"baseline": reference.name}
    if choice:
        values[f"mean_validation_{history.plan.measure.key}"] = choice.validation
        params |= choice.params
    tags = {"kind": reference.kind, **RESULTS}
    return Entry(reference.label, "complete", run.began, run.updated, tags, params, readings(values, run.updated))


def of_search(history: History, summary: Summary, name: str, state: str) -> Entry:
    plan, best = history.plan, summary.best
    params = plan.model_dump(include={"allocation", "metric", "seed", "steps"})
    params |= {"data": plan.data.name, "data.fingerprint": plan.data.fingerprint}
    params |= {f"version.{package}": number for package, number in plan.versions.items()}
    values: dict[str, Any] = {}
    tags = {"kind": "search"}
    if state == "complete":
        values = {f"best_test_{name}": score for name, score in (best.test_scores if best else {}).items()}
        flat = tables.flat(summary, summary.pairs[0])
        values |= {key: score for key, score in flat.items() if key.startswith(("chance", "floor_", "ceiling"))}
        tags |= {"best.task": best.task, "best.constraint": best.constraint} if best else {}
        tags[NOTE] = tables.markdown(summary)[:7900]
    metrics = readings(values, history.updated, len(history.trials))
    return Entry(name, state, history.began, history.updated, tags, params, metrics)
