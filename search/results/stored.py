"""The config that goes with a pair's model, in an export and in MLflow."""

from typing import Any

from pairsmith.search.results.standings import Standing
from pairsmith.search.results.summary import PairRow
from pairsmith.search.state.plan import Plan
from pairsmith.spaces.stored import StoredConfig


def stored_config(row: Standing, entry: PairRow, plan: Plan) -> tuple[StoredConfig | None, str | None]:
    """With the name of the run that trained the model."""
    run = row.exported
    if run is None or run.best is None:
        return None, None
    scores: dict[str, Any] = {"validation": run.score} | ({"supervised": True} if row.pair.supervised else {})
    if row.confirmed:
        scores["test"] = run.test
        scores["confirmation"] = {key: getattr(entry, key) for key in ("test_mcc", "interval", "test_r2")}
        if plan.measure != plan.headline and entry.test_metric is not None:
            scores["confirmation"] |= {"test_metric": entry.test_metric, "metric_interval": entry.metric_interval}
        scores["confirmation"]["seeds"] = len(row.confirmed.counted)
    config = run.at_best
    return StoredConfig.of(config, metric=plan.metric, scores=scores, data=plan.data, versions=plan.versions), run.name
