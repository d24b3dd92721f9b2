"""The MLflow experiment: its description, and the views that its page opens on."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlflow import MlflowClient

from pairsmith.core._utils.errors import SearchError
from pairsmith.search.results.symbols import SYMBOLS
from pairsmith.search.state.mlflow_internals import KIND, filtered_page, view_key, view_page, view_tag
from pairsmith.search.tracking.runs import NOTE

#: On pairs and baselines alike, since MLflow's filters have no "or".
RESULTS = {"table": "results"}
MOST_LINKED_SEEDS = 20
DESCRIPTION = """Searches by pairsmith: [pairs and baselines]({results}), [trials]({trials}).

| Metric | Meaning |
|---|---|
| `rank` | A pair's position by validation data. 1 is the winner. Test scores choose nothing |
| `place` | The same, but shared by pairs that the test data cannot tell apart |
| `test_*` | The number to report: on a pair, the mean over retraining on fresh seeds |
| `test_*_low`, `test_*_high` | Its 95% interval. The search's own run says what that covers |
| `effect`, `effect_low`, `effect_high` | A pair's test score less that of its task alone, with its 95% interval |
| `seeds` | How many fresh seeds the pair got |
| `mean_validation_*` | The validation score on those seeds, which decides the rank |
| `best_validation_*` | A trial's score at its `best_step`, or a pair's best. It is too high to report |
| `validation_*` | A trial's curve. Tables show its last step, which need not be its best |
| `lambda` | The constraint's weight, or 0 without one |
"""


def pages(experiment: str, metric: str) -> dict[str, str]:
    """Return the addresses of the two views, within the UI."""
    return {name: view_page(experiment, view_key(name, metric)) for name in ("results", "trials")}


def pair_links(experiment: str, metric: str, pair: str, seeds: Mapping[int, str], model: str | None) -> str:
    """Return a pair's description, with links to its trials, to the runs of its `seeds`, and to its `model`."""
    # MLflow's filters cannot escape a quote, but _ matches any character.
    pattern, home = pair.replace("'", "_"), f"#/experiments/{experiment}"
    trials = filtered_page(experiment, f"tags.pair LIKE '{pattern}'", f"best_validation_{metric}")
    lines = [f"[This pair's trials and fresh seeds]({trials})"]
    if model:
        page = f"{home}/models/{model.removeprefix('models:/')}"
        lines.insert(0, f"[The winning model]({page}) and [its config.json]({page}/artifacts)")
    if seeds:
        links = [f"[seed {seed}]({home}/runs/{run}/model-metrics)" for seed, run in seeds.items()]
        lines.append(f"Curves: {', '.join(links[:MOST_LINKED_SEEDS])}")
    return "\n\n".join(lines)


def _views(metric: str) -> dict[str, str]:
    test, best = f"metrics.test_{metric}", f"metrics.best_validation_{metric}"
    weight, *others = (f"metrics.{name}" for name, _, _ in SYMBOLS)
    results = ["metrics.rank", test, weight, best, f"{test}_low", f"{test}_high", "metrics.place", "metrics.seeds"]
    results += ["tags.search", "tags.data", "tags.status", f"metrics.mean_validation_{metric}", "params.readout.kind"]
    trials = [best, weight, "tags.state", "tags.search", "params.readout.kind", *others]
    return {
        **view_tag(
            view_key("results", metric), f"Pairs and baselines ({metric})", "tags.table = 'results'", results, True
        ),
        **view_tag(view_key("trials", metric), f"Trials ({metric})", "tags.kind = 'trial'", trials, False),
    }


def layout(metric: str) -> dict[str, Any]:
    """Return the columns of the pairs' view as the browser keeps them. They hold the trials' score too."""
    state = json.loads(json.loads(next(iter(_views(metric).values())))["state"])
    return {key: state[key] for key in ("selectedColumns", "columnOrder", "columnWidths")}


def open_experiment(client: MlflowClient, name: str, metric: str, artifacts: Path | None) -> str:
    """Return the experiment's id. It is given what it lacks, and keeps whatever its user has changed."""
    if client.tracking_uri.startswith("databricks") and not name.startswith("/"):
        raise SearchError("Databricks names an experiment by a workspace path. Give --experiment /Users/YOU/pairsmith.")
    found = client.get_experiment_by_name(name)
    if found and found.lifecycle_stage == "deleted":
        if artifacts is None:
            raise SearchError(f"The experiment '{name}' was deleted there. Restore it, or give another --experiment.")
        # A deleted experiment keeps its name, and only an active one can be renamed.
        client.restore_experiment(found.experiment_id)
        client.rename_experiment(found.experiment_id, f"{name} (deleted, {found.experiment_id})")
        client.delete_experiment(found.experiment_id)
        found = None
    location = artifacts.resolve().as_uri() if artifacts else None
    experiment: str = found.experiment_id if found else client.create_experiment(name, location)
    for key, value in (KIND | _views(metric) | {NOTE: DESCRIPTION.format(**pages(experiment, metric))}).items():
        if not found or key not in found.tags:
            client.set_experiment_tag(experiment, key, value)
    return experiment
