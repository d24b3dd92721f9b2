"""Copying a search's history into MLflow. Doing it again changes nothing."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType

from pairsmith.search.results import tables
from pairsmith.search.results.standings import winning_run
from pairsmith.search.results.summarising import summarise
from pairsmith.search.results.symbols import SYMBOLS, symbol_values
from pairsmith.search.state.folder import FIGURES, REPORT, program_path
from pairsmith.search.state.history import History, Run
from pairsmith.search.state.mlflow_internals import EXPERIMENT, experiment_tags
from pairsmith.search.tracking.winner import log_winner

STATUS = {
    "running": "RUNNING",
    "complete": "FINISHED",
    "pruned": "KILLED",
    "interrupted": "KILLED",
    "diverged": "FAILED",
    "failed": "FAILED",
}
EXPERIMENT_TAGS = experiment_tags(
    # Sorted, since MLflow otherwise folds every trial away under its search.
    order_by="score",
    metrics=["score", "test_mcc", *(symbol[0] for symbol in SYMBOLS)],
    params=["task", "constraint"],
    tags=["search", "state"],
)
PARENT = "search"
METRICS_PER_BATCH = 800


def _key(name: str) -> str:
    """MLflow rejects a whole batch for one bad key."""
    return re.sub(r"[^\w\-. ]", "_", name)[:240]


def _milliseconds(time: float) -> int:
    return int(time * 1000)


def _metrics(values: Mapping[str, Any], time: float, step: int = 0, prefix: str = "") -> list[Metric]:
    numbers = {name: value for name, value in values.items() if isinstance(value, float)}
    return [Metric(_key(prefix + name), value, _milliseconds(time), step) for name, value in numbers.items()]


class Mirror:
    def __init__(self, history: History, folder: Path, uri: str, artifacts: Path | None) -> None:
        self._history, self._folder, self._name = history, folder, folder.name
        self._client = MlflowClient(uri)
        found = self._client.get_experiment_by_name(EXPERIMENT)
        location = artifacts.resolve().as_uri() if artifacts else None
        self.experiment: str = (
            found.experiment_id if found else self._client.create_experiment(EXPERIMENT, location, EXPERIMENT_TAGS)
        )
        for key in EXPERIMENT_TAGS.keys() - found.tags.keys() if found else ():
            self._client.set_experiment_tag(self.experiment, key, EXPERIMENT_TAGS[key])
        self._ids: dict[str, str] = {}
        #: How far each run has been copied. It is stored last, so a copy that was cut short is redone.
        self._marks: dict[str, str] = {}
        self._points: dict[str, int] = {}
        self._deleted: set[str] = set()
        self._find_runs()

    def _find_runs(self) -> None:
        ours, page = f"tags.`pairsmith.search` = '{self._history.plan.id}'", None
        while page is None or page.token:
            page = self._client.search_runs(
                [self.experiment], ours, ViewType.ALL, page_token=None if page is None else page.token
            )
            for run in page:
                name = run.data.tags["pairsmith.run"]
                self._ids[name], self._marks[name] = (
                    run.info.run_id,
                    run.data.tags.get("pairsmith.copied", ""),
                )
                if run.info.lifecycle_stage == "deleted":
                    self._deleted.add(name)

    def sync(self, alive: bool, after_each: Callable[[], None] = lambda: None) -> None:
        """Copy what is new. Unless the search is `alive`, nothing is left marked as running."""
        history, open_state = self._history, "running" if alive else "interrupted"
        # A finished search is closed last, as it still writes its report after the record's last line.
        if not (history.finished and alive and PARENT in self._ids):
            self._copy_parent("complete" if history.finished and not alive else open_state)
        for run in history.runs.values():
            started = run.curve or run.state != "running"
            state = open_state if run.state == "running" else run.state
            if run.kind != "baselines" and started and self._due(run.name, mark := f"{state} {run.step}"):
                self._copy_run(run, state, mark)
                after_each()

    def _due(self, name: str, mark: str) -> bool:
        return self._marks.get(name) != mark and name not in self._deleted

    def _create(self, name: str, title: str, began: float, tags: Mapping[str, str]) -> str:
        if name not in self._ids:
            tags = {"pairsmith.search": self._history.plan.id, "pairsmith.run": name, **tags}
            self._ids[name] = self._client.create_run(self.experiment, _milliseconds(began), tags, title).info.run_id
        return self._ids[name]

    def _log(self, run_id: str, metrics: list[Metric], params: Mapping[str, Any]) -> None:
        logged = [Param(_key(name), str(value)[:6000]) for name, value in params.items()]
        for start in range(0, max(len(metrics), 1), METRICS_PER_BATCH):
            self._client.log_batch(run_id, metrics[start : start + METRICS_PER_BATCH], [] if start else logged)

    def _close(self, name: str, mark: str, state: str, time: float, tags: Mapping[str, str]) -> None:
        if state == "running":
            self._client.update_run(self._ids[name], STATUS[state])
        else:
            self._client.set_terminated(self._ids[name], STATUS[state], _milliseconds(time))
        every = {**tags, "state": state, "pairsmith.copied": mark}
        self._client.log_batch(self._ids[name], tags=[RunTag(key, value) for key, value in every.items()])
        self._marks[name] = mark

    def _copy_run(self, run: Run, state: str, mark: str) -> None:
        config, metric = run.config, self._history.plan.metric.replace("-", "_")
        which = f"#{run.number}" if run.kind == "trial" else f"confirm #{run.number} seed {config.seed}"
        tags = {"mlflow.parentRunId": self._ids[PARENT], "kind": run.kind, "search": self._name}
        run_id = self._create(run.name, f"{config.label} {which}", run.began, tags)
        metrics = [
            each
            for point in run.curve[self._points.get(run.name, 0) :]
            for each in _metrics({f"validation_{metric}": point.score, **point.terms}, point.time, point.step)
        ]
        # As metrics, since MLflow sorts and filters parameters as text.
        metrics += [] if run.name in self._points else _metrics(symbol_values(config.params), run.began)
        if run.state != "running":
            metrics += _metrics({"score": run.score}, run.updated, run.step)
            metrics += _metrics(run.test or {}, run.updated, run.step, "test_")
        params = {"task": config.task, "constraint": config.constraint, **config.params}
        params |= {"trial": run.number, "seed": config.seed, "steps": config.steps}
        params |= {"stop_step": config.stop_step} if config.stop_step else {}
        self._log(run_id, metrics, {} if run.name in self._points else params)
        self._points[run.name] = len(run.curve)
        self._close(run.name, mark, state, run.updated, {"error": run.error[-4000:]} if run.error else {})

    def _copy_parent(self, state: str) -> None:
        history, plan = self._history, self._history.plan
        report = self._folder / REPORT
        written = report.exists()
        mark = state if state == "running" else f"{state} {history.updated}{' with a report' * written}"
        if not self._due(PARENT, mark):
            return
        run_id = self._create(PARENT, self._name, history.began, {"kind": "search", "search": self._name})
        params = plan.model_dump(include={"allocation", "metric", "seed", "steps"})
        params |= {"data": plan.data.name, "data.fingerprint": plan.data.fingerprint}
        params |= {f"version.{package}": number for package, number in plan.versions.items()}
        metrics, tags = [], {}
        if state == "complete":
            summary = summarise(history)
            best, step, key = summary.best, len(history.trials), summary.lead.key
            metrics += _metrics(best.test_scores if best else {}, history.updated, step, "best_test_")
            metrics += _metrics(summary.floors, history.updated, step, "floor_")
            metrics += _metrics({"ceiling": summary.ceiling}, history.updated, step)
            if key != summary.headline:
                led = {f"floor_{name}_{key}": score for name, score in summary.baselines.items()}
                metrics += _metrics(led | {f"ceiling_{key}": summary.upper_bound}, history.updated, step)
            tags = {"best.task": best.task, "best.constraint": best.constraint} if best else {}
            tags["mlflow.note.content"] = tables.markdown(summary)[:7900]
            for file, format in (("result.md", "markdown"), ("result.csv", "csv"), ("result.json", "json")):
                self._client.log_text(run_id, tables.render(summary, format), file)
            space = {pair.label: pair.settings for pair in plan.pairs}
            self._client.log_text(run_id, json.dumps(space, indent=2, ensure_ascii=False), "space.json")
            for path in (report, *sorted((self._folder / FIGURES).glob("*.svg"))) if written else ():
                self._client.log_artifact(run_id, str(path), None if path == report else FIGURES)
            run = winning_run(history)
            if run and (program := program_path(self._folder, run.name)).exists():
                tags["best.model"] = log_winner(self._client, self.experiment, run_id, plan, program)
        self._log(run_id, metrics, params)
        self._close(PARENT, mark, state, history.updated, tags)
