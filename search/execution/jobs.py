"""What a worker is asked to do, and how it does it."""

import math
import os
import time
import traceback
from bdb import BdbQuit
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import torch

from pairsmith.core.data.dataset import Data
from pairsmith.core.metrics.measure import Measure
from pairsmith.search.scheduling.messages import Job, Report
from pairsmith.search.state.history import Point
from pairsmith.spaces.pair import Pair
from pairsmith.trials.scoring import references
from pairsmith.trials.scoring.evaluation import sample_of_codes, scores_on_test, trainer_for, validate
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.codes import Diverged
from pairsmith.trials.training.trainer import Trainer

SECONDS_PER_REPORT = 2.0
#: Training pauses this often to see whether a report is due.
STEPS_PER_PAUSE = 25
# Less work than this is cheaper to repeat after a crash than to save.
SECONDS_PER_CHECKPOINT = 10.0
SECONDS_PER_CHECKPOINT_AT_A_DECISION = 1.0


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


def is_out_of_memory(error: BaseException) -> bool:
    """CUDA and its libraries say so in words of their own, when they fail to allocate outside torch's pool."""
    words = ("CUDA error: out of memory", "_STATUS_ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(each in str(error) for each in words)


class Workspace:
    """A workload on one device, which jobs use one after another."""

    def __init__(self, workload: Workload, device: str) -> None:
        self.data, self.pairs, self.device = workload.data, workload.pairs, device
        self.evaluator = Evaluator(workload.data, workload.metric)

    @cached_property
    def training(self) -> TrainingData:
        """Made within the first job, which can report that the device has no room for the data."""
        return TrainingData(self.data, self.device)


class RunningJob:
    """One job in progress."""

    def __init__(self, job: Job, workspace: Workspace) -> None:
        self._job, self._workspace = job, workspace
        self._pair = workspace.pairs[job.config.label]
        self._best = job.best
        self._saved_at = time.monotonic()
        #: Each loss term, summed over the steps since the last evaluation.
        self._term_sums: defaultdict[str, float] = defaultdict(float)
        self._steps_summed = 0

    def advance(self) -> Report:
        """Work until the scheduler has something to decide, or for a few seconds, and return a report of it."""
        workspace, began = self._workspace, time.monotonic()
        report = Report(worker={"pid": os.getpid(), "device": workspace.device})
        try:
            if self._job.kind == "baselines":
                pairs = list(workspace.pairs.values())
                report.test, report.baselines = references.measure(
                    pairs, self._job.config.steps, workspace.training, workspace.evaluator
                )
                report.state = "complete"
            else:
                self._train(report, until=began + SECONDS_PER_REPORT)
            if not _finite(report.test):
                raise Diverged("A test score or the learned graph was not finite.")
        except Diverged as error:
            report.state, report.error, report.test = "diverged", str(error), None
        except BdbQuit:
            raise
        except (Exception, SystemExit) as error:
            report.state, report.error = "failed", traceback.format_exc()
            report.out_of_memory = is_out_of_memory(error)
        report.seconds = time.monotonic() - began
        return report

    @cached_property
    def _trainer(self) -> Trainer:
        trainer = trainer_for(self._job.config, self._workspace.training, self._workspace.evaluator, self._pair)
        if self._job.checkpoint:
            trainer.restore(self._job.checkpoint)
        return trainer

    def _train(self, report: Report, until: float) -> None:
        job, trainer = self._job, self._trainer
        while report.state == "running":
            next_evaluation = next(step for step in job.evaluations if step > trainer.step)
            self._take_steps(report, min(next_evaluation, trainer.step + STEPS_PER_PAUSE))
            if trainer.step == next_evaluation:
                self._evaluate(report)
            if report.checkpoint or trainer.step in job.decisions or time.monotonic() > until:
                return

    def _take_steps(self, report: Report, last_step: int) -> None:
        trainer, began = self._trainer, time.monotonic()
        steps = last_step - trainer.step
        for name, mean in trainer.advance(last_step).items():
            self._term_sums[name] += mean * steps
        self._steps_summed += steps
        report.training += time.monotonic() - began
        report.steps_done, report.why_eager = trainer.step, trainer.why_eager

    def _evaluate(self, report: Report) -> None:
        job, trainer, evaluator = self._job, self._trainer, self._workspace.evaluator
        terms = {name: total / self._steps_summed for name, total in self._term_sums.items() if math.isfinite(total)}
        self._term_sums, self._steps_summed = defaultdict(float), 0
        kinds = self._pair.readout_kinds(self._workspace.data) if job.kind == "trial" else []
        reading = validate(trainer, evaluator, kinds)
        report.points.append(Point(trainer.step, reading.score, terms, reading.rivals if len(kinds) > 1 else {}))
        if job.kind == "trial" and reading.score > self._best:
            self._best, report.weights = reading.score, trainer.weights()

        pause = SECONDS_PER_CHECKPOINT_AT_A_DECISION if trainer.step in job.decisions else SECONDS_PER_CHECKPOINT
        if trainer.step == job.config.last_step:
            if job.kind == "confirmation":
                report.test, report.weights = scores_on_test(trainer, evaluator, reading), trainer.weights()
                report.codes = sample_of_codes(reading, self._workspace.data)
            report.state = "complete"
        elif time.monotonic() - self._saved_at > min(pause, SECONDS_PER_CHECKPOINT):
            report.checkpoint, self._saved_at = trainer.save(), time.monotonic()
