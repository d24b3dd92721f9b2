"""What a search found, read from its folder."""

import os
import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.search.results import tables, wording
from pairsmith.search.results.summarising import summarise
from pairsmith.search.results.summary import PairRow
from pairsmith.search.state.folder import backbone_path, baseline_path, search_folder, weights_path
from pairsmith.search.state.record import Record
from pairsmith.spaces.config import pair_label
from pairsmith.spaces.stored import StoredConfig

if TYPE_CHECKING:
    import pandas as pd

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


class Result:
    """A search folder, finished or not. Opening one runs no code from it.

    Args:
        folder: The `out` of `tune` or `pairsmith run`.
        parts: Your own encoder, if the search had one and you want its models; to decode, your tasks and constraints.

    Raises:
        InputError: If the folder holds no search, or one that is damaged or from a later release.

    Attributes:
        pairs: Every valid pair, best first.
        trials: The search's trials, as in `show --format json`.
        floors, ceiling: Test MCC of the baselines, and of the supervised upper bound.
        chance: The test value of the search's metric where codes and truth are unrelated, if the record has it.
    """

    def __init__(self, folder: str | os.PathLike[str], *, parts: "OwnParts" = ()) -> None:
        self.folder = search_folder(folder).absolute()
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
        scores = self._summary.document()["floor_scores"][name]
        config = StoredConfig(
            task="none",
            encoder=choice.encoder,
            params=choice.params,
            steps=1,
            baseline=name,
            metric=plan.metric,
            data=plan.data,
            versions=plan.versions,
            scores={"validation": choice.validation, "test": scores},
        )
        return PairResult(
            task=name,
            constraint="none",
            status="no training",
            test_mcc=scores.get("mcc"),
            interval=None,
            test_r2=scores.get("r2"),
            params=dict(choice.params),
            test_scores=scores,
            factor_mcc={},
            graph=None,
            config=config,
            _weights=baseline_path(self.folder, name),
            _parts=self._parts,
            test_metric=scores.get(plan.measure.key),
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

    def table(self, format: str = "table") -> str:
        """Return it as "table", "json", "csv", "markdown" or "latex". Another format raises InputError."""
        return tables.render(self._summary, format)

    def to_dataframe(self, of: str = "trials") -> "pd.DataFrame":
        """Return the search as a pandas table.

        Args:
            of: "trials", each with its parameters and best validation score; "pairs", as in the CSV; or "curves",
                with the validation score and loss terms at each evaluation of a trial or fresh seed.

        Raises:
            InputError: For any other name.
        """
        import pandas as pd

        summary = self._summary
        if of == "trials":
            return pd.DataFrame(trial.model_dump(exclude={"params"}) | trial.params for trial in summary.trials)
        if of == "pairs":
            return pd.DataFrame(tables.flat(summary, pair) for pair in summary.pairs)
        if of != "curves":
            raise unknown("table", of, ("trials", "pairs", "curves"))
        rows = []
        for run in self._history.runs.values():
            which = {"kind": run.kind, "trial": run.number, **run.config.names, "seed": run.config.seed}
            rows += [which | {"step": point.step, "score": point.score, **point.terms} for point in run.curve]
        return pd.DataFrame(rows)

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

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Result of {self.folder}. {wording.answer(self._summary)[0]}>"
