"""The searches that `race.py` compares. It runs each in a process of its own, with `offline.py`'s environment.

The stock ones are written as the documentation of Ray Tune, Optuna and MLflow suggests. They train pairsmith's
model over pairsmith's ranges and keep a trial's best step as it does, so only the search differs.
"""

import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bank import LOOKS, data_of

import pairsmith as ps
from pairsmith.core.parts.ranges import Choice, Range
from pairsmith.spaces.pair import Pair
from pairsmith.trials.feed import Feed
from pairsmith.trials.judge import Judge
from pairsmith.trials.trainer import Trainer

STEPS = 1000
# Tune's MLflow callback is slow, so a careful user reports less often than they score.
REPORTS = 10
GRACE_REPORTS = 2
REDUCTION_FACTOR = 3


@dataclass(frozen=True)
class Ended:
    """A trial that has ended."""

    time: float
    steps: int
    #: The best validation MCC, and the config that stops there, as JSON.
    score: float
    config: str
    is_default: bool = False


class Problem:
    def __init__(self, data: ps.Data, seed: int, **pinned: str) -> None:
        space = ps.Space(preset="as-trained", params={f"optimizer.{name}": value for name, value in pinned.items()})
        self.data, self.seed, self.judge = data, seed, Judge(data)
        self.pairs: dict[str, Pair] = {pair.label: pair for pair in space.pairs(data)[0]}
        self.ranges = {
            label: {key: each for key, each in pair.settings(data).items() if isinstance(each, Range)}
            for label, pair in self.pairs.items()
        }

    def reports(self, values: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Train the pair that `values` names. A trial that diverges just ends."""
        pair = self.pairs[values["pair"]]
        params = pair.defaults(self.data) | {key: values[key] for key in self.ranges[pair.label]}
        seed = hash((self.seed, *(each for each in params.values() if isinstance(each, float)))) % 2**32
        trainer, best = Trainer(pair.config(params, seed, STEPS), Feed(self.data)), (0.0, 1)
        try:
            for look in range(1, LOOKS + 1):
                trainer.advance(math.ceil(STEPS * look / LOOKS))
                best = max(best, (self.judge.score(trainer.coders()), trainer.step))
                if look % (LOOKS // REPORTS) == 0:
                    stopped = trainer.config.model_copy(update={"stop_step": best[1]})
                    yield {"mcc": best[0], "step": trainer.step, "stopped": stopped.model_dump_json()}
        except ps.SearchError:
            yield {"mcc": 0.0, "step": trainer.step, "stopped": trainer.config.model_dump_json()}


def _suggest(ranges: dict[str, dict[str, Range]], trial: Any) -> None:
    for key, each in ranges[trial.suggest_categorical("pair", list(ranges))].items():
        if isinstance(each, Choice):
            trial.suggest_categorical(key, each.options)
        else:
            trial.suggest_float(key, each.low, each.high, log=each.log)


def _ended(report: dict[str, Any]) -> Ended:
    return Ended(time.time(), report["step"], report["mcc"], report["stopped"])


def _on_tune(problem: Problem, trials: int, folder: Path, space: dict[str, Any], **options: Any) -> list[Ended]:
    import ray
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback

    ended: list[Ended] = []

    class Ledger(tune.Callback):
        def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
            ended.append(_ended(trial.last_result))

    def train(values: dict[str, Any], problem: Problem) -> None:
        for report in problem.reports(values):
            tune.report(report)

    ray.init(address="local", include_dashboard=False)
    results = tune.Tuner(
        tune.with_parameters(train, problem=problem),
        param_space=space,
        tune_config=tune.TuneConfig(metric="mcc", mode="max", num_samples=trials, **options),
        run_config=tune.RunConfig(
            storage_path=str(folder),
            verbose=0,
            callbacks=[Ledger(), MLflowLoggerCallback(f"sqlite:///{folder}/mlflow.db", experiment_name="search")],
        ),
    ).fit()
    assert not results.errors, results.errors[0]
    return ended


def tune_random(data: ps.Data, seed: int, trials: int, folder: Path, **pinned: str) -> list[Ended]:
    from ray import tune
    from ray.tune.search import BasicVariantGenerator

    problem = Problem(data, seed, **pinned)
    space: dict[str, Any] = {"pair": tune.choice(list(problem.pairs))}
    for key, each in (entry for ranges in problem.ranges.values() for entry in ranges.items()):
        if isinstance(each, Choice):
            space[key] = tune.choice(each.options)
        else:
            space[key] = (tune.loguniform if each.log else tune.uniform)(each.low, each.high)
    searcher = BasicVariantGenerator(random_state=seed)
    return _on_tune(problem, trials, folder, space, search_alg=searcher, reuse_actors=True)


def tune_optuna(data: ps.Data, seed: int, trials: int, folder: Path, reuse: bool) -> list[Ended]:
    from ray.tune.schedulers import ASHAScheduler
    from ray.tune.search.optuna import OptunaSearch

    problem = Problem(data, seed)
    options = {
        "search_alg": OptunaSearch(partial(_suggest, problem.ranges), metric="mcc", mode="max", seed=seed),
        "scheduler": ASHAScheduler(max_t=REPORTS, grace_period=GRACE_REPORTS, reduction_factor=REDUCTION_FACTOR),
        "max_concurrent_trials": os.cpu_count(),
    }
    return _on_tune(problem, trials, folder, {}, reuse_actors=reuse, **options)


def optuna_hyperband(data: ps.Data, seed: int, steps: int, folder: Path) -> list[Ended]:
    """Optuna alone, one trial at a time, until it has spent `steps`."""
    import optuna

    problem, ended = Problem(data, seed), []
    pruner = optuna.pruners.HyperbandPruner(GRACE_REPORTS, REPORTS, REDUCTION_FACTOR)
    sampler = optuna.samplers.TPESampler(seed=seed)
    study = optuna.create_study(study_name=str(seed), direction="maximize", sampler=sampler, pruner=pruner)

    def objective(trial: optuna.Trial) -> float:
        _suggest(problem.ranges, trial)
        for number, report in enumerate(problem.reports(trial.params), 1):
            trial.report(report["mcc"], number)
            if trial.should_prune():
                ended.append(_ended(report))
                raise optuna.TrialPruned
        ended.append(_ended(report))
        return float(report["mcc"])

    while sum(trial.steps for trial in ended) < steps:
        study.optimize(objective, n_trials=1)
    return ended


def pairsmith(data: ps.Data, seed: int, trials: int, folder: Path) -> list[Ended]:
    from pairsmith.search.state.record import Record

    ps.tune(
        data,
        "as-trained",
        out=folder / "search",
        trials=trials,
        steps=STEPS,
        seed=seed,
        confirm_seeds=0,
        progress=False,
    )
    trials = sorted(Record(folder / "search").history.trials, key=lambda run: run.updated)
    configs = [run.at_best.model_copy(update={"seed": 0}).model_dump_json() if run.usable else "" for run in trials]
    return [
        Ended(run.updated, run.step, run.score or 0.0, config, run.is_default)
        for run, config in zip(trials, configs, strict=True)
    ]


ARMS: dict[str, Callable[[ps.Data, int, int, Path], list[Ended]]] = {
    "pairsmith": pairsmith,
    "random-adamw": partial(tune_random, kind="adamw"),
    "random": tune_random,
    "optuna-reuse": partial(tune_optuna, reuse=True),
    "optuna": partial(tune_optuna, reuse=False),
    "hyperband": optuna_hyperband,
}

if __name__ == "__main__":
    arm, location, draw, seed, budget, folder = sys.argv[1:]
    found = ARMS[arm](data_of(location, int(draw)), int(seed), int(budget), Path(folder))
    (Path(folder) / "ended.json").write_text(json.dumps([asdict(trial) for trial in found]))
