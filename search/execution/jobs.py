"""What a worker is asked to do, and how it does it."""

import math
import time
import traceback
from bdb import BdbQuit
from dataclasses import dataclass

from pairsmith.core.data.dataset import Data
from pairsmith.core.metrics.agreement import Agreement, PlainAgreement
from pairsmith.core.metrics.selection import Metric
from pairsmith.core.parts.base import Part
from pairsmith.search.scheduling.messages import Job, Report
from pairsmith.search.state.history import Point
from pairsmith.search.state.plan import Rules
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
    rules: Rules

    @property
    def code(self) -> list[object]:
        """The objects whose classes or functions may be a user's."""
        return [self.metric, *(part for each in self.parts.values() for part in each)]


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
        except BdbQuit:
            raise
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
            report.points.append(Point(step, score, terms))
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


class Bench:
    """A workload on one device, which jobs use one after another."""

    def __init__(self, workload: Workload, device: str) -> None:
        self._workload, self.device = workload, device
        self._feed = Feed(workload.data, device, Agreement if workload.rules.scoring > 1 else PlainAgreement)

    def begin(self, job: Job) -> Work:
        return Work(job, self._workload, self._feed)
