"""Copying a search's history into MLflow. Doing it again changes nothing."""

import json
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mlflow import MlflowClient

from pairsmith.search.results import tables
from pairsmith.search.results.summarising import summarise
from pairsmith.search.results.summary import Summary
from pairsmith.search.state.folder import FIGURES, REPORT, program_path
from pairsmith.search.state.history import History
from pairsmith.search.tracking import entries
from pairsmith.search.tracking.experiment import open_experiment
from pairsmith.search.tracking.ledger import Entry, Ledger
from pairsmith.search.tracking.winner import log_winner

PARENT = "search"


def _digest(content: object) -> str:
    return f"{zlib.crc32(repr(content).encode()):08x}"


class Mirror:
    """`alias` names the search in place of its folder, and keeps it apart from its copies."""

    def __init__(
        self, history: History, folder: Path, uri: str, artifacts: Path | None, experiment: str, alias: str = ""
    ) -> None:
        self._history, self._folder, self._name = history, folder, alias or folder.name
        self._client, self._prefix = MlflowClient(uri), alias and f"{alias}: "
        self._search = history.plan.id + (_digest(alias) if alias else "")
        self.experiment = open_experiment(self._client, experiment, history.plan.measure.key, artifacts)
        self._ledger = Ledger(self._client, self.experiment, self._search)

    @property
    def _tags(self) -> dict[str, str]:
        return {**self._history.tags, "search": self._name, "data": self._history.plan.data.name}

    def _tagged(self, entry: Entry, **more: str) -> Entry:
        title = entry.title if entry.tags["kind"] == "search" else self._prefix + entry.title
        return replace(entry, title=title, tags=self._tags | entry.tags | more)

    def _mark(self, progress: str) -> str:
        return f"{_digest(sorted(self._history.tags.items()))} {progress}"

    def sync(self, alive: bool, after_each: Callable[[], None] = lambda: None) -> None:
        """Copy what is new. Unless the search is `alive`, nothing is left marked as running."""
        history, summary = self._history, summarise(self._history)
        open_state = "running" if alive else "interrupted"
        state = "complete" if history.finished else open_state
        if (alive and not history.finished) or not self._ledger.id(PARENT):
            self._copy_search(summary, "running")
        self._copy_results(summary, state, after_each)
        self._copy_runs(open_state, after_each)
        # Only now, as a search still writes its report after the record's last line.
        if not alive:
            self._copy_search(summary, state)

    def _copy_results(self, summary: Summary, state: str, after_each: Callable[[], None]) -> None:
        rows = {
            f"pair {row.label}": entries.of_pair(self._history, summary, row, state, self.experiment)
            for row in summary.pairs
        }
        rows |= {each.label: entries.of_reference(self._history, each) for each in summary.references}
        for name, entry in rows.items():
            content = entry.tags, entry.params, [reading[:2] for reading in entry.metrics]
            if self._ledger.due(name, mark := self._mark(f"{entry.state} {_digest(content)}")):
                self._ledger.write(name, mark, self._tagged(entry))
                after_each()

    def _copy_runs(self, open_state: str, after_each: Callable[[], None]) -> None:
        parent = {"mlflow.parentRunId": found} if (found := self._ledger.id(PARENT)) else {}
        for run in self._history.runs.values():
            started = run.curve or run.state != "running"
            state = open_state if run.state == "running" else run.state
            if (
                run.kind != "baselines"
                and started
                and self._ledger.due(run.name, mark := self._mark(f"{state} {run.step}"))
            ):
                self._ledger.write(run.name, mark, self._tagged(entries.of_run(self._history, run, state), **parent))
                after_each()

    def _copy_search(self, summary: Summary, state: str) -> None:
        written = " with a report" * (self._folder / REPORT).exists()
        mark = self._mark(state if state == "running" else f"{state} {self._history.updated}{written}")
        if not self._ledger.due(PARENT, mark):
            return
        entry = self._tagged(entries.of_search(self._history, summary, self._name, state))
        if state == "complete":
            parent = self._ledger.open(PARENT, entry)
            self._log_files(parent, summary)
            entry.tags.update(self._log_winner(parent, summary))
        self._ledger.write(PARENT, mark, entry)

    def _log_files(self, parent: str, summary: Summary) -> None:
        for file, format in (("result.md", "markdown"), ("result.csv", "csv"), ("result.json", "json")):
            self._client.log_text(parent, tables.render(summary, format), file)
        space = {pair.label: pair.settings for pair in self._history.plan.pairs}
        self._client.log_text(parent, json.dumps(space, indent=2, ensure_ascii=False), "space.json")
        if (report := self._folder / REPORT).exists():
            self._client.log_artifact(parent, str(report))
            for path in sorted((self._folder / FIGURES).glob("*.svg")):
                self._client.log_artifact(parent, str(path), FIGURES)

    def _log_winner(self, parent: str, summary: Summary) -> dict[str, str]:
        """Returns the tag that holds the model's address, if there is a model."""
        if summary.best is None:
            return {}
        config, run = summary.best.config, summary.best.run
        if config is None or run is None or not (program := program_path(self._folder, run)).exists():
            return {}
        source = self._ledger.id(run) or parent
        return {
            "best.model": log_winner(self._client, self.experiment, source, self._search, self._tags, config, program)
        }
