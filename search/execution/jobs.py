"""What a worker is asked to do, and how it does it."""

import math
import os
import time
import traceback
from bdb import BdbQuit
from dataclasses import dataclass
from functools import cached_property

import torch

from pairsmith.core.data.dataset import Data
from pairsmith.core.metrics.measure import Measure
from pairsmith.search.scheduling.messages import Job, Report
from pairsmith.search.state.history import Point
from pairsmith.spaces.pair import Pair
from pairsmith.trials.scoring import references
from pairsmith.trials.scoring.evaluation import scores_on_test, trainer_for, validate
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.codes import Diverged
from pairsmith.trials.training.trainer import Trainer

SECONDS_PER_REPORT = 2.0
# Less work than this is cheaper to repeat after a crash than to save.
SECONDS_PER_CHECKPOINT = 10.0
SECONDS_PER_CHECKPOINT_AT_A_RUNG = 1.0


@dataclass(frozen=True)
class Workload:
    """What all jobs share."""

    data: Data
    #: As objects, since a worker has no registry of a user's classes.
    pairs: dict[str, Pair]
    metric: Measure

    @property
    def code(self) -> list[object]:
        """The objects whose classes or functions may be a user's."""
        return [self.metric.own, *(part for pair in self.pairs.values() for part in pair.parts())]


def _finite(value: object) -> bool:
    if isinstance(value, dict | list):
        return all(map(_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)


def _out_of_memory(error: BaseException) -> bool:
    """CUDA and its libraries say so in words of their own, when they fail to allocate outside torch's pool."""
    words = ("CUDA error: out of memory", "_STATUS_ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(each in str(error) for each in words)


class Work:
    """One job in progress. `advance` returns at every rung, and every few seconds between them."""

    def __init__(self, job: Job, bench: "Bench") -> None:
        self._job, self._bench, self._evaluator, self._pairs = job, bench, bench.evaluator, bench.pairs
        self._trainer: Trainer | None = None
        self._best = job.best
        self._saved = time.monotonic()

    def advance(self) -> Report:
        report, began = Report(worker={"pid": os.getpid(), "device": self._bench.device}), time.monotonic()
        try:
            if self._job.kind == "baselines":
                pairs = list(self._pairs.values())
                report.test, report.baselines = references.measure(
                    pairs, self._job.config.steps, self._bench.training, self._evaluator
                )
                report.state = "complete"
            else:
                self._train(report, began)
            if not _finite(report.test):
                raise Diverged("A test score or the learned graph was not finite.")
        except Diverged as error:
            report.state, report.error, report.test = "diverged", str(error), None
        except BdbQuit:
            raise
        except (Exception, SystemExit) as error:
            report.state, report.error = "failed", traceback.format_exc()
            report.out_of_memory = _out_of_memory(error)
        report.seconds = time.monotonic() - began
        return report

    def _train(self, report: Report, began: float) -> None:
        job, pair = self._job, self._pairs[self._job.config.label]
        if self._trainer is None:
            self._trainer = trainer_for(job.config, self._bench.training, self._evaluator, pair)
            if job.checkpoint:
                self._trainer.restore(job.checkpoint)
        trainer, kinds = self._trainer, pair.readout_kinds(self._bench.training.data) if job.kind == "trial" else []
        for step in [look for look in job.looks if look > trainer.step]:
            resumed = time.monotonic()
            terms = {name: value for name, value in trainer.advance(step).items() if math.isfinite(value)}
            report.training += time.monotonic() - resumed
            report.why_eager = trainer.why_eager
            reading = validate(trainer, self._evaluator, kinds)
            report.points.append(Point(step, reading.score, terms, reading.rivals if kinds[1:] else {}))
            if job.kind == "trial" and reading.score > self._best:
                self._best, report.weights = reading.score, trainer.weights()
            if step in job.rungs or time.monotonic() - began > SECONDS_PER_REPORT:
                break
        if trainer.step >= job.config.last_step:
            if job.kind == "confirmation":
                report.test, report.weights = scores_on_test(trainer, self._evaluator, reading), trainer.weights()
            report.state = "complete"
            return
        pause = SECONDS_PER_CHECKPOINT_AT_A_RUNG if trainer.step in job.rungs else SECONDS_PER_CHECKPOINT
        if time.monotonic() - self._saved > min(pause, SECONDS_PER_CHECKPOINT):
            report.checkpoint, self._saved = trainer.save(), time.monotonic()


class Bench:
    """A workload on one device, which jobs use one after another."""

    def __init__(self, workload: Workload, device: str) -> None:
        self._data, self.pairs, self.device = workload.data, workload.pairs, device
        self.evaluator = Evaluator(workload.data, workload.metric)

    @cached_property
    def training(self) -> TrainingData:
        """Made within the first job, which can report that the device has no room for the data."""
        return TrainingData(self._data, self.device)

    def begin(self, job: Job) -> Work:
        return Work(job, self)
