"""What MLflow shows of a search: a run for each pair, baseline, trial and fresh seed, and one for the whole."""

from typing import Any

from pairsmith.search.results import tables
from pairsmith.search.results.answers.effects import effects
from pairsmith.search.results.summary import PairRow, Reference, Summary
from pairsmith.search.results.symbols import symbol_values
from pairsmith.search.results.wording import settings_text
from pairsmith.search.state.history import BASELINES, History, Run, SweepRun
from pairsmith.search.tracking.experiment import RESULTS
from pairsmith.search.tracking.runs import RunContent, metric_values, plain_key


def of_run(history: History, run: Run, state: str) -> RunContent:
    """Return the run of a trial, or of one fresh seed of a finalist."""
    config, score = run.config, f"validation_{history.plan.measure.key}"
    # As metrics, since MLflow sorts and filters parameters as text.
    metrics = metric_values(symbol_values(config.params), run.began)
    for point in run.curve:
        metrics += metric_values({score: point.score, **point.terms}, point.time, point.step)
        # MLflow's charts give each prefix a section, in alphabetical order, above all other metrics.
        metrics += metric_values({score: point.score}, point.time, point.step, "Score/")
        metrics += metric_values(point.terms, point.time, point.step, "Training loss/")
    # The readout is known once the best step is.
    params: dict[str, Any] = {**config.names, **(config.params if run.state == "running" else run.params)}
    params |= {"trial": run.number, "seed": config.seed, "steps": config.steps}
    if config.stop_step:
        params["stop_step"] = config.stop_step
    if run.state != "running":
        metrics += metric_values(run.test or {}, run.updated, run.step, "test_")
    if run.usable and run.kind == "trial" and run.best:
        metrics += metric_values({f"best_{score}": run.score, "best_step": run.best.step}, run.updated, run.step)
        metrics += metric_values(run.best.readouts, run.updated, run.step, f"{plain_key(f'best_{score}')}.")
    tags = {"kind": run.kind, "pair": config.label}
    optional = {"promoted": "true" if run.promoted else None, "device": run.device, "error": run.error}
    tags |= {key: text[-4000:] for key, text in optional.items() if text}
    # A narrow column cuts off a name's end, so what tells runs apart comes first.
    which = f"#{run.number}" if run.kind == "trial" else f"#{run.number} seed {config.seed}"
    return RunContent(f"{which} {config.label}", state, run.began, run.updated, tags, params, metrics)


def of_sweep(history: History, run: SweepRun) -> RunContent:
    config = run.config
    values = {"value": run.value, f"validation_{history.plan.measure.key}": run.validation}
    metrics = metric_values(values | symbol_values(config.params), run.time) + metric_values(
        run.test, run.time, prefix="test_"
    )
    params = {**config.names, **config.params, "swept": run.param, "trial": run.trial, "seed": config.seed}
    title = f"{settings_text({run.param: run.value})} seed {config.seed} {config.label}"
    return RunContent(title, run.state, run.time, run.time, {"kind": "sweep", "pair": config.label}, params, metrics)


def of_pair(history: History, summary: Summary, row: PairRow, state: str) -> RunContent:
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
    for effect in effects(summary):
        if effect.pair is row and effect.difference:
            values |= {"effect": effect.difference.mean, **tables.ends("effect", effect.interval)}
    params: dict[str, Any] = {"task": row.task, "constraint": row.constraint}
    if row.trial is not None:
        values |= symbol_values(row.params)
        # Parameters cannot change, and the best trial still may.
        if row.seeds or state != "running":
            params |= row.params | {"trial": row.trial, "stop_step": row.stop_step, "steps": summary.plan.steps}
    tags = {"kind": "pair", "pair": row.label, "status": row.status, "supervised": str(row.supervised).lower()}
    metrics = metric_values(values, history.updated)
    return RunContent(row.label, state, history.began, history.updated, tags | RESULTS, params, metrics)


def of_reference(history: History, reference: Reference) -> RunContent:
    """Return the run of a baseline, of the upper bound or of chance."""
    run, choice = history.runs[BASELINES], reference.choice
    values = {f"test_{key}": score for key, score in reference.scores.items()}
    params: dict[str, Any] = {"baseline": reference.name}
    if choice:
        values[f"mean_validation_{history.plan.measure.key}"] = choice.validation
        params |= choice.params
    tags = {"kind": reference.kind, **RESULTS}
    return RunContent(
        reference.label, "complete", run.began, run.updated, tags, params, metric_values(values, run.updated)
    )


def of_search(history: History, summary: Summary, name: str, state: str) -> RunContent:
    plan, best = history.plan, summary.best
    params = plan.model_dump(include={"allocation", "metric", "seed", "steps"})
    params |= {"data": plan.data.name, "data.fingerprint": plan.data.fingerprint}
    params |= {f"version.{package}": number for package, number in plan.versions.items()}
    values: dict[str, Any] = {}
    tags, note = {"kind": "search"}, ""
    if state == "complete":
        values = {f"best_test_{name}": score for name, score in (best.test_scores if best else {}).items()}
        flat = tables.flat(summary, summary.pairs[0])
        values |= {key: score for key, score in flat.items() if key.startswith(("chance", "floor_", "ceiling"))}
        if best:
            tags |= {"best.task": best.task, "best.constraint": best.constraint}
        note = tables.markdown(summary)
    metrics = metric_values(values, history.updated, len(history.trials))
    return RunContent(name, state, history.began, history.updated, tags, params, metrics, note)
