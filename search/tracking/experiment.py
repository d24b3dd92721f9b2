"""The MLflow experiment: its description, and the views that its page opens on."""

from pathlib import Path

from mlflow import MlflowClient

from pairsmith.search.results.symbols import SYMBOLS
from pairsmith.search.state.mlflow_internals import KIND, filtered_page, view_key, view_page, view_tag
from pairsmith.search.tracking.ledger import NOTE

#: On pairs and baselines alike, since MLflow's filters have no "or".
RESULTS = {"table": "results"}
DESCRIPTION = """Searches by pairsmith: [pairs and baselines]({results}), [trials]({trials}).

| Metric | Meaning |
|---|---|
| `rank` | A pair's position by validation data. 1 is the winner. Test scores choose nothing |
| `place` | The same, but shared by pairs that the test data cannot tell apart |
| `test_*` | The number to report: on a pair, the mean over retraining on fresh seeds |
| `test_*_low`, `test_*_high` | Its 95% interval. The search's own run says what that covers |
| `seeds` | How many fresh seeds the pair got |
| `mean_validation_*` | The validation score on those seeds, which decides the rank |
| `best_validation_*` | A trial's score at its `best_step`. The best of many is too high to report |
| `validation_*` | A trial's curve. Tables show its last step, which need not be its best |
| `lambda` | The constraint's weight, or 0 without one |
"""


def pages(experiment: str, metric: str) -> dict[str, str]:
    """The addresses of the two views, within the UI."""
    return {name: view_page(experiment, view_key(name, metric)) for name in ("results", "trials")}


def trials_link(experiment: str, metric: str, pair: str) -> str:
    # MLflow's filters cannot escape a quote, but _ matches any character.
    pattern = pair.replace("'", "_")
    return filtered_page(experiment, f"tags.pair LIKE '{pattern}'", f"best_validation_{metric}")


def _views(metric: str) -> dict[str, str]:
    test, best = f"test_{metric}", f"best_validation_{metric}"
    weight, *others = (f"metrics.{name}" for name, _, _ in SYMBOLS)
    results = ["metrics.rank", f"metrics.{test}", weight, f"metrics.{test}_low", f"metrics.{test}_high"]
    results += ["tags.search", "tags.data", "tags.status", f"metrics.mean_validation_{metric}", "params.readout.kind"]
    trials = [f"metrics.{best}", weight, "tags.state", "tags.search", "params.readout.kind", *others]
    return {
        **view_tag(
            view_key("results", metric), f"Pairs and baselines ({metric})", "tags.table = 'results'", results, True
        ),
        **view_tag(view_key("trials", metric), f"Trials ({metric})", "tags.kind = 'trial'", trials, False),
    }


def open_experiment(client: MlflowClient, name: str, metric: str, artifacts: Path | None) -> str:
    """The experiment's id. It is given what it lacks, and keeps whatever its user has changed."""
    found = client.get_experiment_by_name(name)
    location = artifacts.resolve().as_uri() if artifacts else None
    experiment: str = found.experiment_id if found else client.create_experiment(name, location)
    for key, value in (KIND | _views(metric) | {NOTE: DESCRIPTION.format(**pages(experiment, metric))}).items():
        if not found or key not in found.tags:
            client.set_experiment_tag(experiment, key, value)
    return experiment
