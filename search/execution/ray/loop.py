"""Running a scheduler's jobs as Ray Tune trials, on reused actors."""

import re
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.schedulers import FIFOScheduler

from pairsmith.search.execution.context import Context
from pairsmith.search.execution.environment import silenced, variables
from pairsmith.search.execution.ray.cleanup import temporary_folder
from pairsmith.search.execution.ray.cluster import ClusterMonitor
from pairsmith.search.execution.ray.head_start import HeadStart
from pairsmith.search.execution.ray.pickling import PickledWorkload
from pairsmith.search.execution.ray.worker import Worker

TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    # The record is the state, so Tune need not save its own.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_RESULT_BUFFER_LENGTH": "1",
    # A custom searcher gets one pending trial by default. This one keeps to the number of slots by itself.
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",
    "RAY_AIR_NEW_OUTPUT": "0",
}
SECONDS_FOR_A_WORKER = 120.0


class _Shared:
    """What Tune's searcher, scheduler and stopper share. Tune pickles those three, and gets none of this."""

    def __init__(self, context: Context, monitor: ClusterMonitor, head_start: HeadStart) -> None:
        self.scheduler, self.signals = context.scheduler, context.signals
        self.monitor, self.head_start = monitor, head_start
        self.failure: Exception | None = None
        #: Tune's trials that have no worker yet, oldest first, each with the time since which it waits.
        self._waiting: dict[Any, float] = {}

    def add(self, trial: Any) -> None:
        self._waiting[trial] = time.monotonic()

    def waiting(self) -> dict[Any, float]:
        self._waiting = {trial: since for trial, since in self._waiting.items() if trial.status == trial.PENDING}
        return self._waiting

    @property
    def holds_workers(self) -> bool:
        """Whether free workers get an empty job. Tune would end them, and a new one takes seconds to import torch."""
        return self.scheduler.is_waiting() and not any(trial.config["job"] for trial in self.waiting())

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Tune would blame a trial and carry on, though a fault here, such as a full disk, ends the search."""
        try:
            with self.head_start.lock:
                yield
        except Exception as error:
            self.failure = self.failure or error

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Searcher(tune.search.Searcher):
    def __init__(self, shared: _Shared) -> None:
        super().__init__()
        self._shared = shared
        self._live: set[str] = set()

    def suggest(self, trial_id: str) -> Any:
        shared = self._shared
        if shared.failure:
            return self.FINISHED
        if len(self._live) >= max(shared.monitor.placement.slots, 1):
            return None
        with shared.guarded():
            job = shared.scheduler.next_job()
            if job or shared.holds_workers:
                self._live.add(trial_id)
                return {"job": job}
        return self.FINISHED if shared.failure or shared.scheduler.done else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        self._live.discard(trial_id)

    def get_state(self) -> dict[str, Any]:
        return {}


def _reason(trial: Any) -> str:
    """Tune pickles only some errors, but writes all as text."""
    text = Path(trial.error_file).read_text(errors="replace") if trial.error_file else ""
    return re.sub(r"\x1b\[\d+m", "", text).strip()[-4000:] or "no reason was given"


class _Scheduler(FIFOScheduler):
    def __init__(self, shared: _Shared) -> None:
        super().__init__()
        self._shared = shared

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        self._shared.add(trial)

    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        """The trial that gets the next free worker: the newest, unless one has waited too long.

        Tune would take the oldest, and end the worker that is starting for it. With short trials, a node
        that is a little slower to start would then never get to work.
        """
        waiting = self._shared.waiting()
        real = [trial for trial in waiting if trial.config["job"]] or list(waiting)
        if not real:
            return None
        return real[0] if time.monotonic() - waiting[real[0]] > SECONDS_FOR_A_WORKER else real[-1]

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        shared, job = self._shared, trial.config["job"]
        shared.head_start.workers_are_up = True
        goes_on = False
        with shared.guarded():
            if job and not shared.failure:
                report = result["report"].take()
                shared.monitor.check_report(report)
                goes_on = shared.scheduler.take(job.name, report)
            elif not shared.failure:
                goes_on = shared.holds_workers
        return self.CONTINUE if goes_on else self.STOP

    def on_trial_error(self, tune_controller: Any, trial: Any) -> None:
        shared, job = self._shared, trial.config["job"]
        if job and not shared.failure and not shared.scheduler.history.ended(job.name):
            with shared.guarded():
                shared.scheduler.lose(job.name, _reason(trial))


class _Stopper(tune.Stopper):
    def __init__(self, shared: _Shared) -> None:
        self._shared = shared

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        shared = self._shared
        with shared.guarded():
            shared.monitor.check_nodes()
        return bool(shared.scheduler.done or shared.signals.received or shared.head_start.failed or shared.failure)


def run_jobs(context: Context, workload: PickledWorkload, monitor: ClusterMonitor, head_start: HeadStart) -> None:
    """Return when the scheduler has no more jobs, or soon after a signal."""
    shared, placement = _Shared(context, monitor, head_start), monitor.placement
    quiet = silenced("ray", "ray.tune")
    with variables(TUNE_SETTINGS), quiet, warnings.catch_warnings(), temporary_folder() as scratch:
        # The libraries' warnings, some of which name this module. The search's own must get through.
        warnings.filterwarnings("ignore", module=rf"(?!pairsmith\.)|{__name__}")
        trainable = tune.with_resources(
            tune.with_parameters(Worker, workload=workload, placement=placement), placement.resources
        )
        tune.Tuner(
            trainable,
            tune_config=tune.TuneConfig(
                search_alg=_Searcher(shared),
                scheduler=_Scheduler(shared),
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="search",
                storage_path=scratch,
                verbose=0,
                stop=_Stopper(shared),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if shared.failure:
        raise shared.failure
