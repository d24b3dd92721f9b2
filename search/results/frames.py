"""A result as rows for pandas."""

from collections.abc import Callable
from typing import Any

from pairsmith.search.results import tables
from pairsmith.search.results.summary import Summary
from pairsmith.search.state.history import History

Records = list[dict[str, Any]]


def _trials(history: History, summary: Summary) -> Records:
    return [trial.model_dump(exclude={"params"}) | trial.params for trial in summary.trials]


def _pairs(history: History, summary: Summary) -> Records:
    return [tables.flat(summary, pair) for pair in summary.pairs]


def _curves(history: History, summary: Summary) -> Records:
    return [
        {"kind": run.kind, "trial": run.number, **run.config.names}
        | {"seed": run.config.seed, "step": point.step, "score": point.score, **point.terms}
        for run in history.runs.values()
        for point in run.curve
    ]


FRAMES: dict[str, Callable[[History, Summary], Records]] = {"trials": _trials, "pairs": _pairs, "curves": _curves}
