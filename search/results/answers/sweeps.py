"""How the score moves with one parameter, from the sweeps in the record."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pairsmith.core._utils.errors import listing
from pairsmith.core.metrics.measure import Measure
from pairsmith.core.parts.ranges import Value
from pairsmith.search.results import wording
from pairsmith.search.results.estimate import Estimate
from pairsmith.search.results.markup import Document, Table
from pairsmith.search.results.stored_search import StoredSearch
from pairsmith.search.state.history import History, SweepRun

COLUMNS = ("task", "constraint", "param", "value", "seed", "validation", "test", "state")


@dataclass(frozen=True)
class SweepPoint:
    """One value of the parameter, with the scores of its seeds that ended well."""

    value: Value
    validation: float
    test: Estimate


@dataclass(frozen=True)
class Curve:
    label: str
    param: str
    #: The value that the search chose.
    searched: Value
    points: list[SweepPoint]


def _point(runs: list[SweepRun], measure: Measure) -> SweepPoint:
    by_seed = {run.config.seed: run.test[measure.key] for run in runs}
    draws = {run.config.seed: run.test["resampled"] for run in runs}
    test = Estimate(by_seed, draws, runs[0].test["resampled_groups"], measure.bounds)
    return SweepPoint(runs[0].value, statistics.fmean(run.validation or 0.0 for run in runs), test)


def curves(history: History, runs: Iterable[SweepRun]) -> list[Curve]:
    grouped: dict[tuple[int, str], dict[Value, list[SweepRun]]] = {}
    for run in runs:
        if run.state == "complete":
            grouped.setdefault((run.trial, run.param), {}).setdefault(run.value, []).append(run)
    found = []
    for (number, param), by_value in grouped.items():
        trial, points = history.trials[number], [_point(each, history.plan.measure) for each in by_value.values()]
        found.append(Curve(trial.config.label, param, trial.params[param], sorted(points, key=lambda each: each.value)))
    return found


def record(run: SweepRun, measure: Measure) -> dict[str, Any]:
    values = run.param, run.value, run.config.seed, run.validation, run.test.get(measure.key), run.state
    return run.config.names | dict(zip(COLUMNS[2:], values, strict=True))


def _finding(curve: Curve, score: str) -> str:
    best = max(curve.points, key=lambda point: point.validation)
    behind = [
        wording.value_text(point.value) for point in curve.points if best.test.minus(point.test).is_clearly_positive
    ]
    means = [point.test.mean for point in curve.points]
    return (
        f"Along {curve.param}, the test {score} of {curve.label} lies between {min(means):.3f} and {max(means):.3f}; "
        f"validation data favours {wording.value_text(best.value)}, which is clearly ahead of "
        f"{listing(behind) or 'no other value'}."
    )


def document(history: History, runs: list[SweepRun]) -> Document:
    measure, found = history.plan.measure, curves(history, runs)
    table = Table(["Pair", "Parameter", "Value", "Validation", f"Test {measure.title}", "Seeds"], [])
    for curve in found:
        for point in curve.points:
            scores = f"{point.validation:.3f}", wording.with_interval(point.test), str(len(point.test.by_seed))
            table.rows.append([curve.label, curve.param, wording.value_text(point.value), *scores])
    table.footnotes = ["The other settings are the pair's best. The 95% intervals cover the seeds and the test sample."]
    for run in (run for run in runs if run.state != "complete"):
        table.footnotes.append(f"Left out: {run.param}={wording.value_text(run.value)} {run.state} on a seed.")
    findings = [_finding(curve, measure.title) for curve in found]
    return Document(table, [record(run, measure) for run in runs], findings or ["No run of a sweep ended well."])


def answer(search: StoredSearch) -> Document:
    if not search.history.sweep_runs:
        return Document(Table([], []), [], ["Nothing has been swept. `pairsmith sweep DIR PARAMETER` does that."])
    return document(search.history, list(search.history.sweep_runs.values()))
