"""Copying a search's history into MLflow. Doing it again changes nothing."""

import json
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from mlflow import MlflowClient

from pairsmith.search.results import tables
from pairsmith.search.results.answers import answered
from pairsmith.search.results.stored_search import StoredSearch
from pairsmith.search.results.summarising import summarise
from pairsmith.search.results.summary import Summary
from pairsmith.search.state.folder import FIGURES, REPORT, program_path
from pairsmith.search.state.history import History
from pairsmith.search.tracking import contents
from pairsmith.search.tracking.experiment import open_experiment, pair_links
from pairsmith.search.tracking.runs import RunContent, RunWriter, digest
from pairsmith.search.tracking.winner import log_winner

PARENT = "search"


class Copier:
    """`alias` names the search in place of its folder, and keeps it apart from its copies."""

    def __init__(
        self, history: History, folder: Path, uri: str, artifacts: Path | None, experiment: str, alias: str = ""
    ) -> None:
        self._history, self._folder, self._name = history, folder, alias or folder.name
        self._client, self._prefix = MlflowClient(uri), alias and f"{alias}: "
        self._search = history.plan.id + (digest(alias) if alias else "")
        self.experiment = open_experiment(self._client, experiment, history.plan.measure.key, artifacts)
        self._runs = RunWriter(self._client, self.experiment, self._search)

    @property
    def _tags(self) -> dict[str, str]:
        return {**self._history.tags, "search": self._name, "data": self._history.plan.data.name}

    def _tagged(self, content: RunContent, **more: str) -> RunContent:
        title = content.title if content.tags["kind"] == "search" else self._prefix + content.title
        return replace(content, title=title, tags=self._tags | content.tags | more)

    def _mark(self, progress: str) -> str:
        return f"{digest(sorted(self._history.tags.items()))} {progress}"

    def sync(self, alive: bool) -> None:
        """Copy what is new. Unless the search is `alive`, nothing is left marked as running."""
        history, summary = self._history, summarise(self._history)
        open_state = "running" if alive else "interrupted"
        state = "complete" if history.finished else open_state
        if (alive and not history.finished) or not self._runs.id(PARENT):
            self._copy_search(summary, "running")
        self._copy_runs(open_state)
        # Only now, as a search still writes its report after the record's last line.
        if not alive:
            self._copy_search(summary, state)
        self._copy_results(summary, state)

    def _copy_results(self, summary: Summary, state: str) -> None:
        rows = {each.label: contents.of_reference(self._history, each) for each in summary.references}
        for row in summary.pairs:
            seeds = {
                run.config.seed: run_id
                for run in self._history.runs.values()
                if run.kind == "confirmation" and run.number == row.trial and (run_id := self._runs.id(run.name))
            }
            model = self._runs.tags(PARENT).get("best.model") if row.rank == 1 and state == "complete" else None
            note = pair_links(self.experiment, summary.plan.measure.key, row.label, seeds, model)
            rows[f"pair {row.label}"] = replace(contents.of_pair(self._history, summary, row, state), note=note)
        for name, content in rows.items():
            held = content.tags, content.params, content.note, [value[:2] for value in content.metrics]
            if self._runs.due(name, mark := self._mark(f"{content.state} {digest(held)}")):
                self._runs.write(name, mark, self._tagged(content))

    def _copy_runs(self, open_state: str) -> None:
        parent = {"mlflow.parentRunId": found} if (found := self._runs.id(PARENT)) else {}
        for run in self._history.runs.values():
            if run.kind == "baselines" or (run.state == "running" and not run.curve):
                continue
            state = open_state if run.state == "running" else run.state
            if self._runs.due(run.name, mark := self._mark(f"{state} {run.step}")):
                self._runs.write(run.name, mark, self._tagged(contents.of_run(self._history, run, state), **parent))
        for name, swept in self._history.sweep_runs.items():
            if self._runs.due(name, mark := self._mark(f"{swept.state} {swept.time}")):
                self._runs.write(name, mark, self._tagged(contents.of_sweep(self._history, swept), **parent))

    def _copy_search(self, summary: Summary, state: str) -> None:
        written = " with a report" if (self._folder / REPORT).exists() else ""
        mark = self._mark(state if state == "running" else f"{state} {self._history.updated}{written}")
        if not self._runs.due(PARENT, mark):
            return
        content = self._tagged(contents.of_search(self._history, summary, self._name, state))
        if state == "complete":
            parent = self._runs.open(PARENT, content)
            self._log_files(parent, summary)
            if model := self._log_winner(parent, summary):
                content.tags["best.model"] = model
        self._runs.write(PARENT, mark, content)

    def _log_files(self, parent: str, summary: Summary) -> None:
        for file, format in (("result.md", "markdown"), ("result.csv", "csv"), ("result.json", "json")):
            self._client.log_text(parent, tables.render(summary, format), file)
        search = StoredSearch.of(self._history, self._folder, summary)
        for name, document in answered(search).items():
            self._client.log_text(parent, document.render("markdown"), f"answers/{name}.md")
            self._client.log_text(parent, document.render("csv"), f"answers/{name}.csv")
        space = {pair.label: pair.settings for pair in self._history.plan.pairs}
        self._client.log_text(parent, json.dumps(space, indent=2, ensure_ascii=False), "space.json")
        if (report := self._folder / REPORT).exists():
            self._client.log_artifact(parent, str(report))
            for path in sorted((self._folder / FIGURES).glob("*.svg")):
                self._client.log_artifact(parent, str(path), FIGURES)

    def _log_winner(self, parent: str, summary: Summary) -> str | None:
        """Return the model's address, if there is a model. Its program is copied, and never loaded."""
        best = summary.best
        if not (best and best.config and best.run and (program := program_path(self._folder, best.run)).exists()):
            return None
        source = self._runs.id(best.run) or parent
        # MLflow would spend seconds reading every installed package, to check requirements that came from them.
        with patch("mlflow.utils.environment.warn_dependency_requirement_mismatches", create=True):
            return log_winner(self._client, self.experiment, source, self._search, self._tags, best.config, program)
