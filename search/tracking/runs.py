"""One search's runs in an MLflow experiment. Writing one again changes nothing, and keeps what a user added."""

import re
import zlib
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
#: The digest of the description that we wrote last. One that differs from it is the user's, and stays.
OUR_NOTE = "pairsmith.note"
#: The least that MLflow promises any server takes in a tag.
TAG_BYTES = 5000


class MetricValue(NamedTuple):
    """A metric's value, in the order of `Metric`'s arguments."""

    key: str
    value: float
    milliseconds: int
    step: int


def digest(content: object) -> str:
    return f"{zlib.crc32(repr(content).encode()):08x}"


def plain_key(name: str) -> str:
    """Return `name` as a key that MLflow takes. It rejects a whole batch for one bad key."""
    return re.sub(r"[^\w\-. ]", "_", name)[:240]


def metric_values(values: Mapping[str, Any], time: float, step: int = 0, prefix: str = "") -> list[MetricValue]:
    """Return those of `values` that are numbers."""
    numbers = {name: float(value) for name, value in values.items() if isinstance(value, int | float)}
    return [MetricValue(prefix + plain_key(name), value, int(time * 1000), step) for name, value in numbers.items()]


@dataclass(frozen=True)
class RunContent:
    """What a run should hold."""

    title: str
    state: str
    began: float
    updated: float
    tags: dict[str, str]
    params: dict[str, Any] = field(default_factory=dict)
    metrics: list[MetricValue] = field(default_factory=list)
    note: str = ""


@dataclass
class _Logged:
    id: str
    tags: dict[str, str] = field(default_factory=dict)
    deleted: bool = False
    params: dict[str, str] = field(default_factory=dict)
    sent: set[MetricValue] = field(default_factory=set)

    @classmethod
    def of(cls, run: Run) -> "_Logged":
        return cls(run.info.run_id, run.data.tags, run.info.lifecycle_stage == "deleted", run.data.params)


class RunWriter:
    def __init__(self, client: MlflowClient, experiment: str, search: str) -> None:
        self._client, self._experiment, self._search = client, experiment, search
        self._runs: dict[str, _Logged] = {}
        ours, page = f"tags.`{SEARCH}` = '{search}'", None
        while page is None or page.token:
            page = client.search_runs([experiment], ours, ViewType.ALL, page_token=None if page is None else page.token)
            self._runs |= {run.data.tags[NAME]: _Logged.of(run) for run in page}

    def id(self, name: str) -> str | None:
        """Return the id of a run that has been opened, and not deleted by the user."""
        return self._runs[name].id if name in self._runs and not self._runs[name].deleted else None

    def tags(self, name: str) -> dict[str, str]:
        return self._runs[name].tags if name in self._runs else {}

    def due(self, name: str, mark: str) -> bool:
        """Return whether the run has yet to be written as far as `mark`. One that the user deleted never is."""
        return name not in self._runs or not (self._runs[name].deleted or self.tags(name).get(MARK) == mark)

    def open(self, name: str, content: RunContent) -> str:
        """Return the id of a run that can take `content`."""
        params, tags = _texts(content.params), {}
        if name in self._runs and any(self._runs[name].params.get(key, new) != new for key, new in params.items()):
            tags = self._retire(name)
        if name not in self._runs:
            tags |= {SEARCH: self._search, NAME: name, MARK: "", **content.tags}
            run = self._client.create_run(self._experiment, int(content.began * 1000), tags, content.title)
            self._runs[name] = _Logged(run.info.run_id)
        return self._runs[name].id

    def _describe(self, name: str, note: str) -> dict[str, str]:
        """Return the tags that give a run this description, unless it has it or the user has written their own."""
        note = _cut(note)
        if not note or self.tags(name).get(OUR_NOTE) == digest(note):
            return {}
        now = self._client.get_run(self._runs[name].id).data.tags
        if now.get(NOTE) and digest(now[NOTE]) != now.get(OUR_NOTE):
            return {}
        return {NOTE: note, OUR_NOTE: digest(note)}

    def _retire(self, name: str) -> dict[str, str]:
        """MLflow's parameters cannot change, so a run gives way to a new one. Returns the tags to hand on."""
        run_id = self._runs.pop(name).id
        tags: dict[str, str] = self._client.get_run(run_id).data.tags
        self._client.set_tag(run_id, SEARCH, f"replaced in {self._search}")
        self._client.delete_run(run_id)
        return {key: value for key, value in tags.items() if key != "mlflow.runName"}

    def write(self, name: str, mark: str, content: RunContent) -> None:
        run_id, logged = self.open(name, content), self._runs[name]
        params = [Param(key, value) for key, value in _texts(content.params).items() if key not in logged.params]
        metrics = [Metric(*each) for each in content.metrics if each not in logged.sent]
        self._client.log_batch(run_id, metrics, params)
        logged.params |= _texts(content.params)
        logged.sent = set(content.metrics) if content.state == "running" else set()
        if content.state == "running":
            self._client.update_run(run_id, STATUS[content.state])
        else:
            self._client.set_terminated(run_id, STATUS[content.state], int(content.updated * 1000))
        # The mark is stored last, so a copy that was cut short is redone.
        tags = {**content.tags, **self._describe(name, content.note), "state": content.state, MARK: mark}
        self._client.log_batch(run_id, tags=[RunTag(key, _cut(value)) for key, value in tags.items()])
        logged.tags |= tags


def _cut(text: str) -> str:
    return text.encode()[:TAG_BYTES].decode(errors="ignore")


def _texts(params: Mapping[str, Any]) -> dict[str, str]:
    return {plain_key(name): str(value)[:6000] for name, value in params.items()}
