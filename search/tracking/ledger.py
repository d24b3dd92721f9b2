"""One search's runs in an MLflow experiment. Writing one again changes nothing, and keeps what a user added."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType

STATUS = {
    "running": "RUNNING",
    "complete": "FINISHED",
    "pruned": "KILLED",
    "interrupted": "KILLED",
    "diverged": "FAILED",
    "failed": "FAILED",
}
SEARCH, NAME, MARK = "pairsmith.search", "pairsmith.run", "pairsmith.copied"
NOTE = "mlflow.note.content"
METRICS_PER_BATCH = 800


class ScoredReadout(NamedTuple):
    """A metric's value, in the order of `Metric`'s arguments."""

    key: str
    value: float
    milliseconds: int
    step: int


def plain_key(name: str) -> str:
    """MLflow rejects a whole batch for one bad key."""
    return re.sub(r"[^\w\-. ]", "_", name)[:240]


def readings(values: Mapping[str, Any], time: float, step: int = 0, prefix: str = "") -> list[ScoredReadout]:
    """Those of `values` that are numbers."""
    numbers = {name: float(value) for name, value in values.items() if isinstance(value, int | float)}
    return [ScoredReadout(plain_key(prefix + name), value, int(time * 1000), step) for name, value in numbers.items()]


@dataclass(frozen=True)
class Entry:
    """What a run should hold."""

    title: str
    state: str
    began: float
    updated: float
    tags: dict[str, str]
    params: dict[str, Any] = field(default_factory=dict)
    metrics: list[ScoredReadout] = field(default_factory=list)
    #: The first description. Later ones are the user's.
    note: str = ""


@dataclass
class _Logged:
    id: str
    #: How far it has been copied. This is stored last, so a copy that was cut short is redone.
    mark: str = ""
    deleted: bool = False
    params: dict[str, str] = field(default_factory=dict)
    sent: set[ScoredReadout] = field(default_factory=set)

    @classmethod
    def of(cls, run: Run) -> "_Logged":
        return cls(run.info.run_id, run.data.tags.get(MARK, ""), run.info.lifecycle_stage == "deleted", run.data.params)


class Ledger:
    def __init__(self, client: MlflowClient, experiment: str, search: str) -> None:
        self._client, self._experiment, self._search = client, experiment, search
        self._runs: dict[str, _Logged] = {}
        ours, page = f"tags.`{SEARCH}` = '{search}'", None
        while page is None or page.token:
            page = client.search_runs([experiment], ours, ViewType.ALL, page_token=None if page is None else page.token)
            self._runs |= {run.data.tags[NAME]: _Logged.of(run) for run in page}

    def id(self, name: str) -> str | None:
        """The id of a run that has been opened, and not deleted by the user."""
        return self._runs[name].id if name in self._runs and not self._runs[name].deleted else None

    def due(self, name: str, mark: str) -> bool:
        return name not in self._runs or not (self._runs[name].deleted or self._runs[name].mark == mark)

    def open(self, name: str, entry: Entry) -> str:
        """The id of a run that can take `entry`."""
        params, tags = _texts(entry.params), {NOTE: entry.note} if entry.note else {}
        if name in self._runs and any(self._runs[name].params.get(key, new) != new for key, new in params.items()):
            tags |= self._retire(name)
        if name not in self._runs:
            tags |= {SEARCH: self._search, NAME: name, MARK: "", **entry.tags}
            run = self._client.create_run(self._experiment, int(entry.began * 1000), tags, entry.title)
            self._runs[name] = _Logged(run.info.run_id)
        return self._runs[name].id

    def _retire(self, name: str) -> dict[str, str]:
        """MLflow's parameters cannot change, so a run gives way to a new one. Returns the tags to hand on."""
        run_id = self._runs.pop(name).id
        tags: dict[str, str] = self._client.get_run(run_id).data.tags
        self._client.set_tag(run_id, SEARCH, f"replaced in {self._search}")
        self._client.delete_run(run_id)
        return {key: value for key, value in tags.items() if key != "mlflow.runName"}

    def write(self, name: str, mark: str, entry: Entry) -> None:
        run_id, logged = self.open(name, entry), self._runs[name]
        params = [Param(key, value) for key, value in _texts(entry.params).items() if key not in logged.params]
        metrics = [Metric(*each) for each in entry.metrics if each not in logged.sent]
        for start in range(0, max(len(metrics), 1), METRICS_PER_BATCH):
            self._client.log_batch(run_id, metrics[start : start + METRICS_PER_BATCH], [] if start else params)
        logged.params |= _texts(entry.params)
        logged.sent = set(entry.metrics) if entry.state == "running" else set()
        if entry.state == "running":
            self._client.update_run(run_id, STATUS[entry.state])
        else:
            self._client.set_terminated(run_id, STATUS[entry.state], int(entry.updated * 1000))
        tags = {**entry.tags, "state": entry.state, MARK: mark}
        self._client.log_batch(run_id, tags=[RunTag(key, value) for key, value in tags.items()])
        logged.mark = mark


def _texts(params: Mapping[str, Any]) -> dict[str, str]:
    return {plain_key(name): str(value)[:6000] for name, value in params.items()}
