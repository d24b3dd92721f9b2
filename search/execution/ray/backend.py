"""Bringing up Ray, and running a search's jobs on it."""

from dataclasses import replace

from pairsmith.core._utils.release import VERSION
from pairsmith.search.execution.assignment import Assignment
from pairsmith.search.execution.placement import place
from pairsmith.search.execution.ray.shipping import packed
from pairsmith.search.execution.ray.start import connected, live_nodes
from pairsmith.search.execution.ray.watch import Watch


def run(assignment: Assignment) -> None:
    conductor, workload, hardware = assignment.conductor, assignment.workload, assignment.hardware
    code = packed(replace(workload, data=None), carrying_code_of=() if hardware.is_private else workload.code)  # type: ignore[arg-type]
    with connected(hardware.address):
        # Only now, since what Tune needs loads while Ray starts.
        from pairsmith.search.execution.ray.loop import run_jobs
        from pairsmith.search.execution.ray.worker import Shipment

        assignment.signals.check()
        trials = conductor.budget.trials
        placement = place(live_nodes(), hardware.device, hardware.workers, hardware.trials_per_gpu, trials)
        assignment.started(placement)
        watch = Watch(placement, live_nodes, assignment.warn)
        shipment = Shipment(workload.data, code, VERSION)
        run_jobs(conductor, shipment, placement, watch, stop=lambda: assignment.signals.received is not None)
