"""The Tune trainable that jobs run in."""

import pickle
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ray
import torch
from filelock import FileLock, Timeout
from ray import tune
from threadpoolctl import threadpool_limits

from pairsmith.core._utils.errors import SearchError
from pairsmith.core._utils.release import VERSION
from pairsmith.core.data.dataset import Data
from pairsmith.search.execution.jobs import Bench
from pairsmith.search.execution.placement import Placement
from pairsmith.search.scheduling.messages import Report

IDLE_SECONDS = 0.1


@dataclass(frozen=True)
class Shipment:
    """What crosses to each node, once, through Ray's object store."""

    data: Data
    #: The rest of a `Workload`, pickled.
    code: bytes
    version: str


class Parcel:
    """Carries a report past Tune, which keeps every trial's last result. Once opened it is empty."""

    def __init__(self, report: Report) -> None:
        self._contents = [report]

    def open(self) -> Report:
        return self._contents.pop()


class Worker(tune.Trainable):
    """Holds the data on its device, and runs one job after another."""

    def setup(
        self, config: dict[str, Any], shipment: Shipment | None = None, placement: Placement | None = None
    ) -> None:
        assert shipment is not None and placement is not None
        if shipment.version != VERSION:
            raise SearchError(f"This node has pairsmith {VERSION}, not {shipment.version}. Install the same on all.")
        threadpool_limits(1)
        self._node = ray.get_runtime_context().get_node_id()[:8]
        # A worker that was given no GPU can still see them all.
        self._gpus = ray.get_gpu_ids() if self._take_a_seat(placement) else []
        device = "cuda" if self._gpus and torch.cuda.is_available() else "cpu"
        self._bench = Bench(replace(pickle.loads(shipment.code), data=shipment.data), device)
        self.reset_config(config)

    def _take_a_seat(self, placement: Placement) -> bool:
        """Whether this is one of the workers that train on its GPU. A lock frees the seat if the worker dies."""
        if not placement.beside:
            return True
        for seat in range(placement.per_gpu):
            self._seat = FileLock(Path(self.logdir).with_name(f"{self._node}-{ray.get_gpu_ids()[0]}-{seat}.lock"))
            with suppress(Timeout):
                self._seat.acquire(blocking=False)
                return True
        return False

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._work = new_config["job"] and self._bench.begin(new_config["job"])
        return True

    def step(self) -> dict[str, Any]:
        if self._work is None:
            time.sleep(IDLE_SECONDS)
            return {"idle": True}
        if self._bench.device == "cuda":
            # After one trial's CUDA fault every call fails. Raised here, it costs a new worker, not a trial.
            torch.cuda.synchronize()
        report = self._work.advance()
        report.worker |= {"node": self._node, "gpus": self._gpus}
        return {"parcel": Parcel(report)}
