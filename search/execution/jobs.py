"""What a worker is asked to do, and how it does it."""

import math
import time
import traceback
from dataclasses import dataclass, field
from typing import Any

from pairsmith.core.data.dataset import Data
from pairsmith.core.metrics.selection import Metric
from pairsmith.core.parts.base import Part
from pairsmith.search.state.history import State
from pairsmith.spaces.config import Config
from pairsmith.trials import baselines
from pairsmith.trials.ensemble import Ensemble
from pairsmith.trials.evaluation import scores_on_test
from pairsmith.trials.feed import Feed
from pairsmith.trials.trainer import Diverged, Trainer

SECONDS_PER_REPORT = 2.0
# Less work than this is cheaper to repeat after a crash than to save.
SECONDS_PER_CHECKPOINT = 10.0
SECONDS_PER_CHECKPOINT_AT_A_RUNG = 1.0


@dataclass(frozen=True)
class Workload:
    """What all jobs share."""

    data: Data
    #: Each pair's parts as objects, since a worker has no registry of a user's classes.
    parts: dict[str, list[Part]]
    #: None selects by stability.
    metric: Metric | None


@dataclass(frozen=True, repr=False)
class Job:
    name: str
    kind: str
    config: Config
    looks: list[int]
    rungs: list[int]
    #: The score to beat before weights are worth sending; a resumed trial has one.
    best: float = -math.inf
    checkpoint: bytes | None = None

    def __repr__(self) -> str:
        return self.name


@dataclass(repr=False)
class Report:
    state: State = "running"
    points: list[dict[str, Any]] = field(default_factory=list)
    seconds: float = 0.0
    #: The part of `seconds` that went into training steps.
    training: float = 0.0
    error: str | None = None
    test: dict[str, Any] | None = None
    weights: bytes | None = None
    checkpoint: bytes | None = None
    worker: dict[str, Any] | None = None


def _finite(value: object) -> bool:
    if isinstance(value, dict | list):
        return all(map(_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)


class Work:
    """One job in progress. `advance` returns at every rung, and every few seconds between them."""

    def __init__(self, job: Job, workload: Workload, feed: Feed) -> None:
        self._job, self._feed, self._metric = job, feed, workload.metric
        self._parts = workload.parts[job.config.label]
        self._trainer: Trainer | None = None
        self._best = job.best
        self._saved = time.monotonic()

    def advance(self) -> Report:
        report, began = Report(), time.monotonic()
        try:
            if self._job.kind == "baselines":
                arguments = self._job.config, self._feed, self._parts
                report.test = {
                    "floors": baselines.floors(*arguments),
                    "ceiling": baselines.ceiling(*arguments) if self._feed.data.labelled.any() else None,
                }
                report.state = "complete"
            else:
                self._train(report, began)
            if not _finite(report.test):
                raise Diverged("A test score or the learned graph was not finite.")
        except Diverged as error:
            report.state, report.error, report.test = "diverged", str(error), None
        except (Exception, SystemExit):
            report.state, report.error = "failed", traceback.format_exc()
        report.seconds = time.monotonic() - began
        return report

    def _train(self, report: Report, began: float) -> None:
        job = self._job
        if self._trainer is None:
            self._trainer = (Ensemble if self._metric is None else Trainer)(job.config, self._feed, self._parts)
            if job.checkpoint:
                self._trainer.restore(job.checkpoint)
        trainer = self._trainer
        for step in [look for look in job.looks if look > trainer.step]:
            resumed = time.monotonic()
            terms = {name: value for name, value in trainer.advance(step).items() if math.isfinite(value)}
            report.training += time.monotonic() - resumed
            score = trainer.validate(self._metric)
            report.points.append({"step": step, "score": score, "terms": terms})
            if job.kind == "trial" and score > self._best:
                self._best, report.weights = score, trainer.weights()
            if step in job.rungs or time.monotonic() - began > SECONDS_PER_REPORT:
                break
        if trainer.step >= job.config.last_step:
            if job.kind == "confirmation":
                report.test, report.weights = scores_on_test(trainer), trainer.weights()
            report.state = "complete"
            return
        pause = SECONDS_PER_CHECKPOINT_AT_A_RUNG if trainer.step in job.rungs else SECONDS_PER_CHECKPOINT
        if time.monotonic() - self._saved > min(pause, SECONDS_PER_CHECKPOINT):
            report.checkpoint, self._saved = trainer.save(), time.monotonic()
