"""Bringing up Ray, and running a search's jobs on it."""

from dataclasses import replace

from pairsmith.core._utils.devices import gpu_memories
from pairsmith.core._utils.release import VERSION
from pairsmith.search.execution.assignment import Assignment
from pairsmith.search.execution.ray.gpus import node_memories
from pairsmith.search.execution.ray.head_start import HeadStart
from pairsmith.search.execution.ray.shipping import packed
from pairsmith.search.execution.ray.start import connected, live_nodes
from pairsmith.search.execution.ray.watch import Crowded, Watch


def run(assignment: Assignment) -> None:
    scheduler, workload, hardware = assignment.scheduler, assignment.workload, assignment.hardware
    code = packed(replace(workload, data=None), carrying_code_of=() if hardware.is_private else workload.code)  # type: ignore[arg-type]
    memories = (lambda: gpu_memories() or [0]) if hardware.is_private else node_memories
    head_start = HeadStart(assignment)

    def stop() -> bool:
        return assignment.signals.received is not None or head_start.failed

    with head_start.running(), connected(hardware.address):
        # Only now, since what Tune needs loads while Ray starts.
        from pairsmith.search.execution.ray.loop import run_jobs
        from pairsmith.search.execution.ray.worker import Shipment

        assignment.signals.check()
        placement, shipment = assignment.place(live_nodes(), memories), Shipment(workload.data, code, VERSION)
        while not stop():
            assignment.started(placement)
            watch = Watch(placement, live_nodes, assignment.warn, hardware.device)
            try:
                return run_jobs(scheduler, shipment, placement, watch, head_start, stop)
            except Crowded:
                assignment.warn("A trial ran out of GPU memory. It is tried again, with fewer trials on each GPU.")
                scheduler.recall()
                placement = placement.roomier()
