"""Running a conductor's jobs as Ray Tune trials, on reused actors."""

import os
import tempfile
import time
import warnings
from collections.abc import Callable
from typing import Any

import ray
import torch
from ray import tune
from ray.tune.schedulers import FIFOScheduler
from threadpoolctl import threadpool_limits

from pairsmith.search.conductor import Conductor
from pairsmith.search.environment import silenced, variables
from pairsmith.search.jobs import Report, Work, Workload
from pairsmith.search.placement import Placement
from pairsmith.trials.feed import Feed

TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    # The record is the state, so Tune need not save its own.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_RESULT_BUFFER_LENGTH": "1",
    "RAY_AIR_NEW_OUTPUT": "0",
}
IDLE_SECONDS = 0.1


class Parcel:
    """Carries a report past Tune, which keeps every trial's last result. Once opened it is empty."""

    def __init__(self, report: Report) -> None:
        self._contents = [report]

    def open(self) -> Report:
        return self._contents.pop()


class Worker(tune.Trainable):
    """Holds the data on its device, and runs one job after another."""

    def setup(self, config: dict[str, Any], workload: Workload | None = None) -> None:
        assert workload is not None
        threadpool_limits(1)
        # A worker that was given no GPU can still see them all.
        gpu = ray.get_runtime_context().get_accelerator_ids().get("GPU") and torch.cuda.is_available()
        self._workload, self._feed = workload, Feed(workload.data, "cuda" if gpu else "cpu")
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._work = new_config["job"] and Work(new_config["job"], self._workload, self._feed)
        return True

    def step(self) -> dict[str, Any]:
        if self._work is None:
            time.sleep(IDLE_SECONDS)
            return {"idle": True}
        report = self._work.advance()
        context = ray.get_runtime_context()
        report.worker = {"node": context.get_node_id()[:8], "pid": os.getpid(), "gpus": ray.get_gpu_ids()}
        return {"parcel": Parcel(report)}


class _Link:
    """Lets Tune pickle its searcher and scheduler without the conductor behind them."""

    def __init__(self, conductor: Conductor) -> None:
        self.conductor = conductor

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Searcher(tune.search.Searcher):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self._link = link

    def suggest(self, trial_id: str) -> Any:
        if job := self._link.conductor.next_job():
            return {"job": job}
        if self._link.conductor.between_phases:
            # Tune ends an actor that has nothing to do, and a new one takes seconds to import torch.
            return {"job": None}
        return self.FINISHED if self._link.conductor.exhausted else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The scheduler has already passed everything on."""

    def get_state(self) -> dict[str, Any]:
        return {}


class _Scheduler(FIFOScheduler):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self._link = link
        self.failure: Exception | None = None

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        conductor, job = self._link.conductor, trial.config["job"]
        try:
            goes_on = not self.failure and (
                conductor.take(job.name, result["parcel"].open()) if job else conductor.between_phases
            )
        except Exception as error:
            # Tune would blame the trial and carry on, though the fault, such as a full disk, is ours.
            self.failure, goes_on = error, False
        return self.CONTINUE if goes_on else self.STOP

    def on_trial_error(self, tune_controller: Any, trial: Any) -> None:
        job = trial.config["job"]
        if job and not self._link.conductor.history.ended(job.name):
            self._link.conductor.lose(job.name, str(trial.get_pickled_error() or "no reason was given"))


class _Stopper(tune.Stopper):
    def __init__(self, wanted: Callable[[], bool]) -> None:
        self._wanted = wanted

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._wanted()

    def __getstate__(self) -> dict[str, Any]:
        return {}


def run_jobs(conductor: Conductor, workload: Workload, placement: Placement, stop: Callable[[], bool]) -> None:
    """Return when the conductor has no more jobs, or soon after `stop()` turns true."""
    link = _Link(conductor)
    scheduler = _Scheduler(link)
    # A custom searcher gets one pending trial by default, which starves all slots but one.
    settings = TUNE_SETTINGS | {"TUNE_MAX_PENDING_TRIALS_PG": str(placement.slots)}
    with (
        variables(settings),
        silenced("ray", "ray.tune"),
        warnings.catch_warnings(action="ignore"),
        tempfile.TemporaryDirectory(prefix="pairsmith-", ignore_cleanup_errors=True) as scratch,
    ):
        trainable = tune.with_resources(tune.with_parameters(Worker, workload=workload), placement.resources)
        tune.Tuner(
            trainable,
            tune_config=tune.TuneConfig(
                search_alg=_Searcher(link),
                scheduler=scheduler,
                num_samples=-1,
                max_concurrent_trials=placement.slots,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="search",
                storage_path=scratch,
                verbose=0,
                stop=_Stopper(lambda: stop() or scheduler.failure is not None),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if scheduler.failure:
        raise scheduler.failure
