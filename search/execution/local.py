"""Running jobs one after another in this process."""

from threadpoolctl import threadpool_limits

from pairsmith.core._utils.devices import gpu_memories
from pairsmith.search.execution.context import Context
from pairsmith.search.execution.environment import freed_memory_kept
from pairsmith.search.execution.jobs import RunningJob, Workspace
from pairsmith.search.execution.placement import place
from pairsmith.search.execution.timing import time_devices


def run(context: Context) -> None:
    scheduler, workload = context.scheduler, context.workload
    this_machine = {"CPU": 1, "GPU": min(len(gpu_memories()), 1)}
    # One thread, as in a Ray worker, since sums depend on the number of threads in their last bits.
    with threadpool_limits(1), freed_memory_kept():
        placement = place(
            [this_machine], context.hardware, scheduler.budget.trials, lambda: [time_devices(workload)], context.warn
        )
        context.on_placement(placement)
        workspace = Workspace(workload, "cuda" if placement.gpus else "cpu")
        while job := scheduler.next_job():
            running, goes_on = RunningJob(job, workspace), True
            while goes_on:
                with context.signals.stopping_at_once():
                    report = running.advance()
                goes_on = scheduler.take(job.name, report)
