"""What a search found, read from its folder."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core._utils.options import checked_count
from pairsmith.core.parts.ranges import Value
from pairsmith.search.results import tables, wording
from pairsmith.search.results.answers import ANSWERS, answered, scores, sweeps
from pairsmith.search.results.stored_search import StoredSearch
from pairsmith.search.results.summarising import summarise
from pairsmith.search.results.summary import PairRow
from pairsmith.search.state.folder import backbone_path, baseline_path, claim, search_folder, weights_path
from pairsmith.search.state.plan import MOST_CONFIRM_SEEDS
from pairsmith.search.state.record import Record
from pairsmith.spaces.config import pair_label
from pairsmith.spaces.stored import StoredConfig

if TYPE_CHECKING:
    import pandas as pd

    from pairsmith.core.data.dataset import Data
    from pairsmith.core.metrics.measure import Metric
    from pairsmith.spaces.catalog import OwnParts
    from pairsmith.trials.export.representation import Representation


@dataclass(frozen=True)
class PairResult:
    """One pair's best config. The test scores are None until it has been confirmed.

    Attributes:
        test_metric: The mean test value of the metric that the search maximised.
        metric_interval, sample_interval: Its 95% interval, and the narrower one that covers the test sample alone.
        test_mcc, test_r2: Means over the fresh seeds.
        interval: The 95% interval of `test_mcc`, over seeds and test sample; without factors, of `test_metric`.
        place: Its place in the table, which pairs share if they cannot be told apart.
        test_scores: The means of all test scores, by name.
        factor_mcc: The mean test correlation of each factor with its code.
        graph: Learned edge strengths `[lag + 1][cause][effect]` among the exported seed's codes, if any.
        config: The config of the seed that `load` and `export` give, if any trial succeeded.
    """

    task: str
    constraint: str
    status: str
    test_mcc: float | None
    interval: tuple[float, float] | None
    test_r2: float | None
    params: dict[str, Any]
    test_scores: dict[str, float] = field(repr=False)
    factor_mcc: dict[str, float] = field(repr=False)
    graph: list[list[list[float]]] | None = field(repr=False)
    config: StoredConfig | None = field(repr=False)
    _weights: Path | None = field(repr=False)
    _parts: "OwnParts" = field(repr=False)
    place: int | None = field(default=None, repr=False)
    test_metric: float | None = None
    metric_interval: tuple[float, float] | None = field(default=None, repr=False)
    sample_interval: tuple[float, float] | None = field(default=None, repr=False)

    def load(self) -> "Representation":
        """Return the trained encoder of the seed that did best on validation data.

        Raises:
            InputError: If the pair has no model, its weights are damaged, or `parts` lacked its encoder.
        """
        from pairsmith.trials.export.representation import restore  # brings in torch, which tables do without

        if self.config is None or self._weights is None:
            raise InputError(f"{pair_label(self.task, self.constraint)} has no model: none of its runs ended well.")
        return restore(self.config, self._weights, backbone_path(self._weights.parents[1]), self._parts)

    def export(self, folder: str | os.PathLike[str], *, overwrite: bool = False, onnx: bool = False) -> Path:
        """Write the config, the weights and an encoder that needs only torch into `folder`, and return its path.

        With `onnx`, the folder also gets `encoder.onnx`. That needs the extra `onnx`.

        Raises:
            InputError: As `load` does; or if `folder` holds other files, or another export without `overwrite`.
        """
        return self.load().export(folder, overwrite=overwrite, onnx=onnx)


def _frame(records: list[dict[str, Any]], columns: tuple[str, ...] = ()) -> "pd.DataFrame":
    import pandas as pd

    frame = pd.DataFrame(records, columns=None if records else columns)
    # A column of nothing but None is one of missing numbers.
    return frame.astype({name: float for name in frame if len(frame) and frame[name].isna().all()})


class Result:
    """A search folder, finished or not. Opening one runs no code from it.

    Args:
        folder: The `out` of `tune` or `pairsmith run`.
        parts: Your own encoder, if the search had one and you want its models; to decode or sweep, all your parts.
        data: For a sweep, the data that was searched, if it came from arrays or has moved.
        metric: For a sweep, your own metric, if the search had one.

    Raises:
        InputError: If the folder holds no search, or one that is damaged or from a later release.

    Attributes:
        pairs: Every valid pair, best first.
        trials: The search's trials, as in `show --format json`.
        floors, ceiling: Test MCC of the baselines, and of the supervised upper bound.
        chance: The test value of the search's metric where codes and truth are unrelated, if the record has it.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        parts: "OwnParts" = (),
        data: "Data | str | os.PathLike[str] | None" = None,
        metric: "Metric | None" = None,
    ) -> None:
        self.folder = search_folder(folder).absolute()
        self._data, self._metric = data, metric
        self._history = Record(self.folder).history
        self._summary, self._parts = summarise(self._history, os.fspath(folder)), parts
        document = self._summary.document()
        self.trials: list[dict[str, Any]] = document["trials"]
        self.floors: dict[str, float] = document["floors"]
        self.ceiling: float | None = document["ceiling"]
        self.chance: float | None = document["chance"]
        self.pairs: list[PairResult] = []
        shown = [each.name for each in fields(PairResult) if each.name in PairRow.model_fields]
        for row in self._summary.pairs:
            weights = weights_path(self.folder, row.run) if row.run else None
            self.pairs.append(PairResult(**{key: getattr(row, key) for key in shown}, _weights=weights, _parts=parts))

    @property
    def best(self) -> PairResult:
        """The finalist with the best mean validation score on fresh seeds; without confirmation, the leader.

        Raises:
            InputError: If no pair is ranked.
        """
        if self._summary.best is None:
            raise InputError(
                f"The search in '{self.folder}' has no ranked pair: no trial has ended well, or all pairs "
                "are supervised. Continue the search, or name a pair."
            )
        return self.pairs[0]

    @property
    def _as_given(self) -> Path:
        """The folder as its user named it, as long as that leads there."""
        given = Path(self._summary.folder)
        return given if given.absolute() == self.folder else self.folder

    def pair(self, task: str, constraint: str) -> PairResult:
        """Return the pair of these names or labels. One that the search lacks raises InputError."""
        by_label = {f"{pair.task}:{pair.constraint}": pair for pair in self.pairs}
        if f"{task}:{constraint}" not in by_label:
            raise unknown("pair", f"{task}:{constraint}", by_label, "in this search")
        return by_label[f"{task}:{constraint}"]

    def baseline(self, name: str) -> PairResult:
        """Return one of `floors`, with the settings that validation data chose. It loads and exports like a pair.

        Raises:
            InputError: For a name that is not in `floors`, or a search of a release that kept no baseline's model.
        """
        plan, baselines = self._summary.plan, {each.name: each for each in self._summary.baselines}
        if name not in baselines:
            raise unknown("baseline", name, baselines, "in this search")
        if (choice := baselines[name].choice) is None:
            raise InputError("The release that ran this search kept no baseline's model. Search again in a new folder.")
        test = self._summary.document()["floor_scores"][name]
        config = StoredConfig(
            task="none",
            encoder=choice.encoder,
            params=choice.params,
            steps=1,
            baseline=name,
            metric=plan.metric,
            data=plan.data,
            versions=plan.versions,
            scores={"validation": choice.validation, "test": test},
        )
        return PairResult(
            task=name,
            constraint="none",
            status="no training",
            test_mcc=test.get("mcc"),
            interval=None,
            test_r2=test.get("r2"),
            params=dict(choice.params),
            test_scores=test,
            factor_mcc={},
            graph=None,
            config=config,
            _weights=baseline_path(self.folder, name),
            _parts=self._parts,
            test_metric=test.get(plan.measure.key),
        )

    def export_top(
        self, count: int, folder: str | os.PathLike[str], *, overwrite: bool = False, onnx: bool = False
    ) -> list[Path]:
        """Export the best `count` pairs, each to `<rank>-<task>-<constraint>` inside `folder`, and return those paths.

        Raises:
            InputError: If fewer pairs are ranked, or as `PairResult.export` does.
        """
        ranked = [row for row in self._summary.pairs if row.rank and row.config]
        if not 1 <= count <= len(ranked):
            raise InputError(f"This search has {len(ranked)} ranked pairs with a model, so --top cannot be {count}.")
        paths = []
        for row in ranked[:count]:
            name = re.sub(r"[^\w+.-]", "_", f"{row.rank}-{row.task}-{row.constraint}")
            paths.append(
                self.pair(row.task, row.constraint).export(Path(folder) / name, overwrite=overwrite, onnx=onnx)
            )
        return paths

    @property
    def _stored(self) -> StoredSearch:
        return StoredSearch.of(self._history, self._as_given)

    def table(self, format: str = "table", of: str = "pairs") -> str:
        """Return the result as text.

        Args:
            format: "table", "json", "csv", "markdown" or "latex".
            of: "pairs", or one of the answers that `to_dataframe` lists.

        Raises:
            InputError: For another format or name.
        """
        if of in ANSWERS:
            return ANSWERS[of].of(self._stored).render(format)
        if of != "pairs":
            raise unknown("table", of, ("pairs", *ANSWERS))
        if format != "table":
            return tables.render(self._summary, format)
        answers = answered(self._stored).items()
        findings = [f"{' '.join(each.before)} See --of {name}." for name, each in answers if name != "settings"]
        return tables.terminal(self._summary, findings)

    def to_dataframe(self, of: str = "trials") -> "pd.DataFrame":
        """Return the search as a pandas table.

        Args:
            of: "trials", each with its parameters and best validation score; "pairs", as in the CSV; "curves",
                with the validation score and loss terms at each evaluation of a trial or fresh seed; or an answer.
                The answers are "effects" of the constraints, each pair's best "settings", the reliability of the
                winner's "codes", the edges of a learned "graph", all "sweeps", and the latest `score`'s "scores".
                If the search cannot give one, it has no rows, and a warning says why.

        Raises:
            InputError: For any other name.
        """
        import pandas as pd

        summary = self._summary
        if of == "trials":
            return pd.DataFrame(trial.model_dump(exclude={"params"}) | trial.params for trial in summary.trials)
        if of == "pairs":
            return pd.DataFrame(tables.flat(summary, pair) for pair in summary.pairs)
        if of in ANSWERS:
            document = ANSWERS[of].of(self._stored)
            if not document.records:
                warnings.warn(" ".join(document.before), stacklevel=2)
            return _frame(document.records, ANSWERS[of].columns)
        if of != "curves":
            raise unknown("table", of, ("trials", "pairs", "curves", *ANSWERS))
        rows = []
        for run in self._history.runs.values():
            which = {"kind": run.kind, "trial": run.number, **run.config.names, "seed": run.config.seed}
            rows += [which | {"step": point.step, "score": point.score, **point.terms} for point in run.curve]
        return pd.DataFrame(rows)

    @contextmanager
    def _adding(self) -> Iterator[Record]:
        """Give the record to add to, and then bring the report and MLflow up to date with it."""
        from pairsmith.search.results.report.page import write_report
        from pairsmith.search.tracking.process import configured_server, tracked

        with claim(self.folder, self._history.plan) as record:
            before, self._history = record.history.updated, record.history
            yield record
            if record.history.updated != before:
                with tracked(self.folder, configured_server(None), warnings.warn) as follow:
                    follow()
                    write_report(record.history, self._as_given)

    def sweep(
        self,
        param: str,
        values: Iterable[Value] | None = None,
        seeds: int = 3,
        pair: tuple[str, str] | None = None,
        *,
        backend: str | None = None,
        device: str | None = None,
        workers: int | None = None,
        address: str | None = None,
        progress: bool = True,
    ) -> "pd.DataFrame":
        """Train a pair's best config with other values of one parameter. The same call again resumes.

        The runs join the search's record, its report and MLflow. They never change the winner.

        Args:
            param: A parameter of the pair, such as "kl.weight".
            values: By default the best value, and five across the parameter's range or each of its choices.
            seeds: How many fresh seeds each value gets.
            pair: `(task, constraint)`. By default the winner.
            backend, device, workers, address, progress: As in `tune`. The first two default to the search's.

        Returns:
            A row for each `value` and `seed`, with the `validation` and `test` value of the search's metric.

        Raises:
            InputError: For an unknown pair or parameter, a value that cannot be trained, or other data.
        """
        from pairsmith.search.execution.placement import Hardware
        from pairsmith.search.sweep import Sweep, searched_data

        if pair is not None and (isinstance(pair, str) or len(pair) != 2):
            raise InputError(f"pair must be (task, constraint), such as ('masked', 'kl'), not {pair!r}.")
        history, chosen = self._history, self.best if pair is None else self.pair(*pair)
        number = self._summary.pairs[self.pairs.index(chosen)].trial
        if number is None:
            raise InputError(f"{pair_label(chosen.task, chosen.constraint)} has no trial that ended well.")
        seeds = checked_count("seeds", seeds, 1, MOST_CONFIRM_SEEDS)
        backend = backend or history.hardware.get("backend", "ray")
        hardware = Hardware.of(backend, device or history.hardware.get("device", "auto"), workers, None, address)
        data, trial = searched_data(history, self._data), history.trials[number]
        sweep = Sweep.around(history, trial, param, values, seeds, data, self._parts, self._metric)
        with self._adding() as record:
            runs = sweep.run(record, hardware, progress)
        return _frame([sweeps.record(run, history.plan.measure) for run in runs])

    def score(self, data: "Data | str | os.PathLike[str]", **options: Any) -> "pd.DataFrame":
        """Score every pair and baseline against the factors of `data`, without training or choosing again.

        Samples that the search trained on or chose by are left out, with the rest of their groups. The scores join
        the search's record, its report and MLflow.

        Args:
            data: The search's features with factors, for the same samples or new ones.
            **options: For a path, those of `read_data`, such as `factors`. The others are as in the search.

        Returns:
            A row for each pair and baseline, with `task`, `constraint`, `test_mcc` and the other test scores.

        Raises:
            InputError: If `data` has other features, no factors, or too few held-out samples with factors.
        """
        from pairsmith.search.rescoring import rescore
        from pairsmith.search.state.resuming import read_as_searched

        if not any(pair.config for pair in self.pairs):
            raise InputError(f"The search in '{self.folder}' has no model yet. Continue it.")
        baselines = {each.name: self.baseline(each.name).load for each in self._summary.baselines if each.choice}
        data = read_as_searched(self._history.plan.data, data, options)
        scoring = rescore(self._history, self.folder, data, self._parts, baselines)
        if scoring != self._history.rescoring and os.access(self.folder, os.W_OK):
            with self._adding() as record:
                record.append("rescored", **scoring.model_dump(mode="json"))
        self._history.rescoring = scoring
        return _frame(scores.document(scoring).records)

    def report(self, to: str | os.PathLike[str] | None = None) -> Path:
        """Write the report as one HTML file; by default `report.html` in the search's folder. Returns its path.

        Raises:
            InputError: If `to` does not end in .html.
        """
        from pairsmith.search.results.report.page import write_report

        path = None if to is None else Path(to).expanduser()
        if path and (path.suffix.lower() not in (".html", ".htm") or path.is_dir()):
            raise InputError(f"A report is an HTML file, so its name must end in .html, unlike '{to}'.")
        return write_report(self._history, self._as_given, path)

    def _repr_html_(self) -> str:
        from pairsmith.search.results.report.page import render

        return render(self._history, self._as_given, whole_page=False)[0]

    def __getstate__(self) -> dict[str, Any]:
        """The data may be large, and the metric a local function. Neither is part of the result."""
        return vars(self) | {"_data": None, "_metric": None}

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Result of {self.folder}. {wording.answer(self._summary)[0]}>"
