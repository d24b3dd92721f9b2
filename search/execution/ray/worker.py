"""The Tune trainable that jobs run in."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
import torch
from filelock import FileLock, Timeout
from ray import tune
from threadpoolctl import threadpool_limits

from pairsmith.search.execution.environment import keep_freed_memory
from pairsmith.search.execution.jobs import RunningJob, Workspace
from pairsmith.search.execution.placement import Placement
from pairsmith.search.execution.ray.pickling import PickledWorkload
from pairsmith.search.scheduling.messages import Report

IDLE_SECONDS = 0.1


class ReportOnce:
    """Hands a report over once. Tune keeps every trial's last result, and would keep its weights with it."""

    def __init__(self, report: Report) -> None:
        self._reports = [report]

    def take(self) -> Report:
        return self._reports.pop()


class Worker(tune.Trainable):
    """Holds the data on its device, and runs one job after another."""

    def setup(  # type: ignore[override]
        self, config: dict[str, Any], *, workload: PickledWorkload, placement: Placement
    ) -> None:
        keep_freed_memory()
        threadpool_limits(1)
        self._node = ray.get_runtime_context().get_node_id()[:8]
        # A worker that was given no GPU can still see them all.
        self._gpus = ray.get_gpu_ids() if self._trains_on_gpu(placement) else []
        device = "cuda" if self._gpus and torch.cuda.is_available() else "cpu"
        self._workspace = Workspace(workload.unpickled(), device)
        self.reset_config(config)

    def _trains_on_gpu(self, placement: Placement) -> bool:
        """Only `per_gpu` of the workers that share a GPU train on it. Each holds a lock, which its death frees."""
        if not placement.beside:
            return True
        for index in range(placement.per_gpu):
            self._lock = FileLock(Path(self.logdir).with_name(f"{self._node}-{ray.get_gpu_ids()[0]}-{index}.lock"))
            with suppress(Timeout):
                self._lock.acquire(blocking=False)
                return True
        return False

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        job = new_config["job"]
        self._running = RunningJob(job, self._workspace) if job else None
        return True

    def step(self) -> dict[str, Any]:
        if self._running is None:
            time.sleep(IDLE_SECONDS)
            return {"idle": True}
        if self._workspace.device == "cuda":
            # After one trial's CUDA fault every call fails. Raised here, it costs a new worker, not a trial.
            torch.cuda.synchronize()
        report = self._running.advance()
        report.worker |= {"node": self._node, "gpus": self._gpus}
        return {"report": ReportOnce(report)}
