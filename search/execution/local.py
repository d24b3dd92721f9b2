"""Running jobs one after another in this process."""

from threadpoolctl import threadpool_limits

from pairsmith.core._utils.devices import gpu_memories
from pairsmith.search.execution.assignment import Assignment
from pairsmith.search.execution.jobs import Bench


def run(assignment: Assignment) -> None:
    scheduler, first_gpu = assignment.scheduler, gpu_memories()[:1]
    placement = assignment.place([{"CPU": 1, "GPU": len(first_gpu)}], lambda: first_gpu)
    assignment.started(placement)
    # As in a Ray worker, since sums depend on the number of threads in their last bits.
    with threadpool_limits(1):
        bench = Bench(assignment.workload, "cuda" if placement.gpus else "cpu")
        while job := scheduler.next_job():
            work = bench.begin(job)
            while scheduler.take(job.name, work.advance()):
                assignment.signals.check()
            assignment.signals.check()
