"""Training configs outside a search, with each outcome kept as a file, so that a stopped benchmark continues."""

import hashlib
import json
import math
import random
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean
from typing import Any

from suite_data import FOLDER, read
from threadpoolctl import threadpool_limits

import pairsmith as ps
from pairsmith.core._utils.files import write_whole
from pairsmith.core.parts.ranges import Choice, Interval, Value
from pairsmith.spaces.config import READOUT
from pairsmith.spaces.pair import Pair
from pairsmith.trials.scoring.evaluation import validate
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.trainer import Trainer

FRESH_SEEDS = (9001, 9002, 9003)


@cache
def training_of(name: str) -> TrainingData:
    return TrainingData(read(name, FOLDER))


def recording_path(out: Path, name: str, about: str, ending: str) -> Path:
    return out / name.replace(":", "-") / f"{hashlib.sha256(about.encode()).hexdigest()[:16]}.{ending}"


def recorded(out: Path, name: str, about: str, work: Callable[[], Any]) -> Any:
    """What `work` gave when it was first run on this data set with this description."""
    path = recording_path(out, name, about, "json")
    if not path.exists():
        write_whole(path, json.dumps(work()).encode())
    return json.loads(path.read_text())


def in_parallel(work: Callable[..., Any], jobs: Iterable[tuple[Any, ...]]) -> list[Any]:
    with ProcessPoolExecutor(mp_context=get_context("spawn"), initializer=threadpool_limits, initargs=(1,)) as pool:
        return [job.result() for job in [pool.submit(work, *arguments) for arguments in jobs]]


def drawn_values(pair: Pair, data: ps.Data, draw: random.Random) -> dict[str, Value]:
    """Drawn evenly from the pair's ranges."""
    params = {}
    for key, setting in pair.settings(data).items():
        if isinstance(setting, Interval):
            there, back = (math.log, math.exp) if setting.log else (float, float)
            number = back(draw.uniform(there(setting.low), there(setting.high)))
            params[key] = type(pair.declared()[key].default)(number)
        else:
            params[key] = draw.choice(setting.options) if isinstance(setting, Choice) else setting
    return params


def leaders(
    config: ps.Config, training: TrainingData, kinds: list[str], evaluations: int
) -> Iterator[tuple[int, float, ps.Config]]:
    """Yield, at each evaluation of a trial, its step, its best validation MCC so far, and that config."""
    trainer, evaluator, score, best = Trainer(config, training), Evaluator(training.data), 0.0, config
    try:
        for done in range(1, evaluations + 1):
            trainer.advance(math.ceil(config.steps * done / evaluations))
            if (readout := validate(trainer, evaluator, kinds)).score > score:
                stopped = {"stop_step": trainer.step, "params": config.params | {READOUT: readout.kind}}
                score, best = readout.score, config.model_copy(update=stopped)
            yield trainer.step, score, best
    except ps.SearchError:
        yield trainer.step, 0.0, config


def retrained(out: Path, name: str, config: ps.Config) -> float:
    """The config's mean test MCC on fresh seeds."""

    def test_mcc(seed: int) -> float:
        training = training_of(name)
        trainer, evaluator = Trainer(config.model_copy(update={"seed": seed}), training), Evaluator(training.data)
        try:
            trainer.advance(config.last_step)
            return evaluator.score(validate(trainer, evaluator).models, "test")
        except ps.SearchError:
            return 0.0

    about = "retrained " + config.model_copy(update={"seed": 0}).model_dump_json()
    return float(recorded(out, name, about, lambda: fmean(map(test_mcc, FRESH_SEEDS))))
