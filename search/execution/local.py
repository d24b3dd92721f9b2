"""Running jobs one after another in this process."""

from threadpoolctl import threadpool_limits

from pairsmith.search.execution.assignment import Assignment
from pairsmith.search.execution.jobs import Bench
from pairsmith.search.execution.placement import Placement
from pairsmith.trials.training import device_for


def run(assignment: Assignment) -> None:
    conductor, device = assignment.conductor, device_for(assignment.hardware.device)
    assignment.started(Placement(1, float(device == "cuda")))
    # As in a Ray worker, since sums depend on the number of threads in their last bits.
    with threadpool_limits(1):
        bench = Bench(assignment.workload, device)
        while job := conductor.next_job():
            work = bench.begin(job)
            while conductor.take(job.name, work.advance()):
                assignment.signals.check()
            assignment.signals.check()
