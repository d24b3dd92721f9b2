"""Following a cluster's nodes: timing their GPUs, asking for more of them, and noticing when they come or go."""

import time
from contextlib import suppress

import ray
from ray.autoscaler.sdk import request_resources
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
from threadpoolctl import threadpool_limits

from pairsmith.core._utils.errors import SearchError
from pairsmith.search.execution.context import Context
from pairsmith.search.execution.placement import MEND_TORCH, UNUSABLE, Nodes, Placement, Timing
from pairsmith.search.execution.ray.pickling import PickledWorkload
from pairsmith.search.execution.timing import time_devices
from pairsmith.search.scheduling.messages import Report

SECONDS_BETWEEN_CHECKS = 5.0
#: Time for an autoscaler to start a node, or for a pre-empted one to come back.
SECONDS_WITHOUT_A_NODE = 300.0
SECONDS_BEFORE_A_WARNING = 120.0
SECONDS_TO_TIME_A_NODE = 180.0
LEAST_SHARE = 0.0001


def live_nodes() -> Nodes:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _time_this_node(workload: PickledWorkload) -> Timing | None:
    with threadpool_limits(1):
        return time_devices(workload.unpickled())


def time_nodes(workload: PickledWorkload) -> list[Timing | None]:
    """Return a timing from each node that has a GPU. One that is busy or broken is left out."""
    task = ray.remote(num_cpus=0, num_gpus=LEAST_SHARE, max_calls=1, max_retries=0)(_time_this_node)
    stored = ray.put(workload)
    started = [
        task.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)).remote(stored)
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("GPU") and node["Resources"].get("CPU")
    ]
    ended, unended = ray.wait(started, num_returns=len(started), timeout=SECONDS_TO_TIME_A_NODE)
    for each in unended:
        ray.cancel(each, force=True)
    timings = []
    for each in ended:
        with suppress(ray.exceptions.RayError):
            timings.append(ray.get(each))
    return timings


class Autoscaler:
    """A cluster grows only for what is asked of it, and a search starts no more trials than there are slots."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._requested: list[dict[str, float]] = []

    def request(self, placement: Placement, workers: int) -> None:
        wanted = [placement.resources] * workers
        # A cluster holds one request, which may be someone else's, so a search that has room makes none.
        if self._enabled and wanted != self._requested and (self._requested or workers > placement.slots):
            request_resources(bundles=wanted)
            self._requested = wanted

    def close(self) -> None:
        self.request(Placement(0), 0)


def wait_for_a_node(context: Context, autoscaler: Autoscaler) -> None:
    """An autoscaling cluster may begin with a head that takes no work."""
    hardware = context.hardware
    wanted = Placement(0, gpus=1, per_gpu=1) if hardware.asks_for_gpu and hardware.address else Placement(0)
    if wanted.on(live_nodes(), None).slots:
        return
    context.warn(f"No node has {_needs(wanted)} for trials yet. Waiting up to 5 minutes for one to join.")
    autoscaler.request(wanted, 1)
    deadline = time.monotonic() + SECONDS_WITHOUT_A_NODE
    while not wanted.on(live_nodes(), None).slots and time.monotonic() < deadline:
        context.signals.check()
        time.sleep(0.5)


def _needs(placement: Placement) -> str:
    return "a CPU and a GPU" if placement.gpus else "a CPU"


class GpuCrowded(Exception):
    """A trial ran out of memory on a GPU that it shares."""


class ClusterMonitor:
    """Keeps `placement` in step with the nodes. Ray would leave a request that none can meet pending for ever."""

    def __init__(self, context: Context, placement: Placement, autoscaler: Autoscaler) -> None:
        self._context, self.placement, self._autoscaler = context, placement, autoscaler
        self._began = self._had_a_node_at = time.monotonic()
        self._checked_at = -SECONDS_BETWEEN_CHECKS
        self._awaits_first_report = True
        self._warned_of_cpu = False

    def check_report(self, report: Report) -> None:
        """Raise if `report` must stay out of the record."""
        self._awaits_first_report = False
        if report.out_of_memory and self.placement.per_gpu > 1:
            raise GpuCrowded
        if report.worker["gpus"] and report.worker["device"] == "cpu":
            if self._context.hardware.device == "cuda":
                raise SearchError(f"{UNUSABLE}. {MEND_TORCH}, or leave out --device cuda, and run this again.")
            if not self._warned_of_cpu:
                self._warned_of_cpu = True
                self._context.warn(f"{UNUSABLE}, so its trials run on the CPU. {MEND_TORCH}.")

    def check_nodes(self) -> None:
        context, now = self._context, time.monotonic()
        if now - self._checked_at < SECONDS_BETWEEN_CHECKS:
            return
        self._checked_at = now
        before, self.placement = self.placement, self.placement.on(live_nodes(), context.hardware.workers)
        if self.placement.slots:
            self._had_a_node_at = now
            if self.placement != before:
                context.on_placement(self.placement)
        elif now - self._had_a_node_at > SECONDS_WITHOUT_A_NODE:
            raise SearchError(
                f"No node is left that has {_needs(self.placement)} for trials. "
                "Nothing is lost: add one, or change --device, and run this again."
            )
        jobs = context.scheduler.jobs_due()
        self._autoscaler.request(self.placement, min(jobs, context.hardware.workers or jobs))
        if self._awaits_first_report and now - self._began > SECONDS_BEFORE_A_WARNING:
            self._awaits_first_report = False
            context.warn("No worker has reported yet. If other work holds the CPUs, trials wait; see `ray status`.")
