"""Running a scheduler's jobs as Ray Tune trials, on reused actors."""

import re
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.schedulers import FIFOScheduler

from pairsmith.search.execution.environment import silenced, variables
from pairsmith.search.execution.placement import Placement
from pairsmith.search.execution.ray.head_start import HeadStart
from pairsmith.search.execution.ray.janitor import swept_folder
from pairsmith.search.execution.ray.watch import Watch
from pairsmith.search.execution.ray.worker import Shipment, Worker
from pairsmith.search.scheduling.scheduler import Scheduler

TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    # The record is the state, so Tune need not save its own.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_RESULT_BUFFER_LENGTH": "1",
    "RAY_AIR_NEW_OUTPUT": "0",
}
SECONDS_FOR_A_WORKER = 120.0


class _Link:
    """Lets Tune pickle its searcher, scheduler and stopper without the scheduler behind them."""

    def __init__(self, scheduler: Scheduler, watch: Watch, head_start: HeadStart, stop: Callable[[], bool]) -> None:
        self.scheduler, self.watch, self.head_start, self.stop = scheduler, watch, head_start, stop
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
        """Tune ends an actor that has nothing to do, and a new one takes seconds to import torch."""
        return self.scheduler.between_phases and not any(trial.config["job"] for trial in self.waiting())

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Tune would blame a trial and carry on, though a fault here, such as a full disk, ends the search."""
        try:
            with self.head_start.turn:
                yield
        except Exception as error:
            self.failure = self.failure or error

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Searcher(tune.search.Searcher):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self._link = link

    def suggest(self, trial_id: str) -> Any:
        scheduler = self._link.scheduler
        if self._link.failure:
            return self.FINISHED
        with self._link.guarded():
            if job := scheduler.next_job():
                return {"job": job}
            if self._link.holds_workers:
                return {"job": None}
            return self.FINISHED if scheduler.exhausted else None
        return self.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The scheduler has already passed everything on."""

    def get_state(self) -> dict[str, Any]:
        return {}


def _reason(trial: Any) -> str:
    """Tune pickles only some errors, but writes all as text."""
    text = Path(trial.error_file).read_text(errors="replace") if trial.error_file else ""
    return re.sub(r"\x1b\[\d+m", "", text).strip()[-4000:] or "no reason was given"


class _Scheduler(FIFOScheduler):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self._link = link

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        self._link.add(trial)

    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        """The trial that gets the next free worker: the newest, unless one has waited too long.

        Tune would take the oldest, and end the worker that is starting for it. With short trials, a node
        that is a little slower to start would then never get to work.
        """
        waiting = self._link.waiting()
        real = [trial for trial in waiting if trial.config["job"]] or list(waiting)
        if not real:
            return None
        return real[0] if time.monotonic() - waiting[real[0]] > SECONDS_FOR_A_WORKER else real[-1]

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        link, job = self._link, trial.config["job"]
        goes_on, link.head_start.relieved = False, True
        with link.guarded():
            if job and not link.failure:
                report = result["parcel"].open()
                link.watch.heard(report)
                goes_on = link.scheduler.take(job.name, report)
            elif not link.failure:
                goes_on = link.holds_workers
        return self.CONTINUE if goes_on else self.STOP

    def on_trial_error(self, tune_controller: Any, trial: Any) -> None:
        link, job = self._link, trial.config["job"]
        if job and not link.failure and not link.scheduler.history.ended(job.name):
            with link.guarded():
                link.scheduler.lose(job.name, _reason(trial))


class _Stopper(tune.Stopper):
    def __init__(self, link: _Link) -> None:
        self._link = link

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        with self._link.guarded():
            self._link.watch.check()
        return self._link.stop() or self._link.failure is not None


def run_jobs(
    scheduler: Scheduler,
    shipment: Shipment,
    placement: Placement,
    watch: Watch,
    head_start: HeadStart,
    stop: Callable[[], bool],
) -> None:
    """Return when the scheduler has no more jobs, or soon after `stop()` turns true."""
    link = _Link(scheduler, watch, head_start, stop)
    # A custom searcher gets one pending trial by default, which starves all slots but one.
    settings = TUNE_SETTINGS | {"TUNE_MAX_PENDING_TRIALS_PG": str(placement.slots)}
    with variables(settings), silenced("ray", "ray.tune"), warnings.catch_warnings(), swept_folder() as scratch:
        # The libraries' warnings, some of which name this module. The search's own must get through.
        warnings.filterwarnings("ignore", module=rf"(?!pairsmith\.)|{__name__}")
        trainable = tune.with_resources(
            tune.with_parameters(Worker, shipment=shipment, placement=placement), placement.resources
        )
        tune.Tuner(
            trainable,
            tune_config=tune.TuneConfig(
                search_alg=_Searcher(link),
                scheduler=_Scheduler(link),
                num_samples=-1,
                max_concurrent_trials=placement.slots,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="search",
                storage_path=scratch,
                verbose=0,
                stop=_Stopper(link),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if link.failure:
        raise link.failure
