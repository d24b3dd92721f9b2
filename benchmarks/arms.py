"""The searches that `race.py` compares. It runs each in a process of its own, with `offline.py`'s environment.

The stock ones are written as the documentation of Ray Tune, Optuna and MLflow suggests. They train pairsmith's
model over pairsmith's ranges and keep a trial's best step as it does, so only the search differs.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from pydantic import TypeAdapter
from recording import leaders
from suite_data import FOLDER, read

import pairsmith as ps
from pairsmith.core.parts.ranges import Choice, Range
from pairsmith.search.state.planning import default_trials, make_plan
from pairsmith.search.state.record import Record
from pairsmith.spaces import portfolio
from pairsmith.spaces.config import READOUT
from pairsmith.trials.training.batches import TrainingData

REPORTS = 10
GRACE_REPORTS = 2
REDUCTION_FACTOR = 3
OURS = "pairsmith"


@dataclass(frozen=True)
class Ended:
    """A trial that has ended."""

    time: float
    steps: int
    #: The best validation MCC, and the config that stops there, as JSON.
    score: float
    config: str


def _name(key: str, span: Range) -> str:
    """Two pairs may give a choice different options, which Optuna refuses under one name."""
    return f"{key}-{len(span.options)}" if isinstance(span, Choice) else key


class Problem:
    """A preset's space, with the trials and steps of pairsmith's own search of it."""

    def __init__(self, data: ps.Data, preset: str, seed: int) -> None:
        plan, pairs = make_plan(data, ps.Space(preset=preset))
        self.data, self.seed, self.steps, self.trials = data, seed, plan.steps, default_trials(plan)
        self.pairs = {pair.label: pair for pair in pairs}
        self.ranges = {
            label: {
                key: each for key, each in pair.settings(data).items() if isinstance(each, Range) and key != READOUT
            }
            for label, pair in self.pairs.items()
        }

    def reports(self, values: dict[str, Any]) -> Iterator[dict[str, Any]]:
        pair = self.pairs[values["pair"]]
        params = pair.defaults(self.data) | {
            key: values[_name(key, each)] for key, each in self.ranges[pair.label].items()
        }
        seed = hash((self.seed, *(each for each in params.values() if isinstance(each, float)))) % 2**32
        config, kinds = pair.config(params, seed, self.steps), pair.readout_kinds(self.data)
        for step, score, stopped in leaders(config, TrainingData(self.data), kinds, REPORTS):
            yield {"mcc": score, "step": step, "stopped": stopped.model_dump_json()}


def _suggest(ranges: dict[str, dict[str, Range]], counts: set[str], trial: Any) -> None:
    for key, each in ranges[trial.suggest_categorical("pair", list(ranges))].items():
        if isinstance(each, Choice):
            trial.suggest_categorical(_name(key, each), each.options)
        elif key in counts:
            trial.suggest_int(_name(key, each), int(each.low), int(each.high), log=each.log)
        else:
            trial.suggest_float(_name(key, each), each.low, each.high, log=each.log)


def stock(problem: Problem, folder: Path) -> list[Ended]:
    import ray
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.tune.schedulers import ASHAScheduler
    from ray.tune.search.optuna import OptunaSearch

    ended: list[Ended] = []

    class NoteEndings(tune.Callback):
        def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
            report = trial.last_result
            ended.append(Ended(time.time(), report["step"], report["mcc"], report["stopped"]))

    def train(values: dict[str, Any], problem: Problem) -> None:
        for report in problem.reports(values):
            tune.report(report)

    declared = {key: each for pair in problem.pairs.values() for key, each in pair.declared().items()}
    counts = {key for key, each in declared.items() if isinstance(each.default, int)}
    ray.init(address="local", include_dashboard=False)
    results = tune.Tuner(
        tune.with_parameters(train, problem=problem),
        tune_config=tune.TuneConfig(
            metric="mcc",
            mode="max",
            num_samples=problem.trials,
            search_alg=OptunaSearch(partial(_suggest, problem.ranges, counts), "mcc", "max", seed=problem.seed),
            scheduler=ASHAScheduler(max_t=REPORTS, grace_period=GRACE_REPORTS, reduction_factor=REDUCTION_FACTOR),
            max_concurrent_trials=os.cpu_count(),
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            storage_path=str(folder),
            verbose=0,
            callbacks=[NoteEndings(), MLflowLoggerCallback(f"sqlite:///{folder}/mlflow.db", experiment_name="search")],
        ),
    ).fit()
    assert not results.errors, results.errors[0]
    return ended


def ours(data: ps.Data, seed: int, folder: Path) -> list[Ended]:
    """With the portfolio that `folder` holds. It retrains no finalists, since the stock searches do not."""
    starts = TypeAdapter(list[portfolio.Start]).validate_json((folder / "portfolio.json").read_bytes())
    with patch.object(portfolio, "shipped", lambda: {portfolio.kind_of(data): starts}):
        ps.tune(data, out=folder / "search", seed=seed, confirm_seeds=0, progress=False)
    trials = sorted(Record(folder / "search").history.trials, key=lambda run: run.updated)
    return [
        Ended(run.updated, run.step, run.score or 0.0, run.at_best.model_dump_json()) for run in trials if run.usable
    ]


def main(arm: str, name: str, seed: int, folder: Path) -> None:
    data = read(name, FOLDER)
    found = ours(data, seed, folder) if arm == OURS else stock(Problem(data, arm, seed), folder)
    (folder / "ended.json").write_text(json.dumps([asdict(trial) for trial in found]))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), Path(sys.argv[4]))
