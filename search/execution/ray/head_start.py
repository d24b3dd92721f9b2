"""Training the first trials in this process, while Ray and its workers start."""

import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from threadpoolctl import threadpool_limits

from pairsmith.core._utils.devices import gpu_memories
from pairsmith.search.execution.context import Context
from pairsmith.search.execution.jobs import RunningJob, Workspace
from pairsmith.search.scheduling.messages import Job
from pairsmith.search.state.record import RECORD


def _allowed(context: Context) -> bool:
    hardware = context.hardware
    belongs_elsewhere = not hardware.is_private or (hardware.device != "cpu" and gpu_memories())
    # A user's part may crash its process, or not expect a thread.
    own_code = context.scheduler.history.plan.code
    # Inside a search folder, Ray is started from another directory, which would mislead relative paths.
    return not (belongs_elsewhere or hardware.workers or own_code or Path(RECORD).exists())


class HeadStart:
    """One more worker, in a thread. It takes trials until one of Ray's has reported."""

    def __init__(self, context: Context) -> None:
        self._context, self._scheduler = context, context.scheduler
        self._ended = threading.Event()
        self._outcome: Future[None] | None = None
        #: Held by whoever uses the scheduler.
        self.lock = threading.RLock()
        self.workers_are_up = False

    @property
    def failed(self) -> bool:
        return bool(self._outcome and self._outcome.done() and self._outcome.exception())

    @contextmanager
    def running(self) -> Iterator[None]:
        if not _allowed(self._context):
            yield
            return
        # Two threads that each change these for a while could leave them changed.
        with warnings.catch_warnings(), threadpool_limits(1), ThreadPoolExecutor(1) as thread:
            self._outcome = thread.submit(self._work)
            try:
                yield
            finally:
                self._ended.set()
        self._outcome.result()

    def _work(self) -> None:
        workspace = Workspace(self._context.workload, "cpu")
        with threadpool_limits(1, "openmp"):
            while not self.workers_are_up:
                with self.lock:
                    job = self._scheduler.next_job()
                if job is None:
                    return
                if job.kind != "trial" or not self._finish(job, workspace):
                    with self.lock:
                        return self._scheduler.put_back(job.name)

    def _finish(self, job: Job, workspace: Workspace) -> bool:
        """A failure is left for a worker to repeat, as it may come of sharing a process."""
        running = RunningJob(job, workspace)
        while not self._ended.is_set() and (report := running.advance()).state != "failed":
            with self.lock:
                if not self._scheduler.take(job.name, report):
                    return True
        return False
