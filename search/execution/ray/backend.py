"""Bringing up Ray, and running a search's jobs on it."""

from contextlib import closing

from pairsmith.search.execution.context import Context
from pairsmith.search.execution.placement import place
from pairsmith.search.execution.ray import cluster
from pairsmith.search.execution.ray.head_start import HeadStart
from pairsmith.search.execution.ray.pickling import PickledWorkload
from pairsmith.search.execution.ray.start import connected


def run(context: Context) -> None:
    scheduler, hardware = context.scheduler, context.hardware
    is_private = hardware.is_private
    workload = PickledWorkload(context.workload, to_other_machines=not is_private)
    head_start, autoscaler = HeadStart(context), cluster.Autoscaler(enabled=not is_private)
    with head_start.running(), connected(hardware.address), closing(autoscaler):
        # Only now, since what Tune needs loads while Ray starts.
        from pairsmith.search.execution.ray.loop import run_jobs

        context.signals.check()
        if not is_private:
            cluster.wait_for_a_node(context, autoscaler)
        with context.signals.stopping_at_once():
            nodes, trials = cluster.live_nodes(), scheduler.budget.trials
            placement = place(nodes, hardware, trials, lambda: cluster.time_nodes(workload), context.warn)
        while True:
            context.on_placement(placement)
            monitor = cluster.ClusterMonitor(context, placement, autoscaler)
            try:
                return run_jobs(context, workload, monitor, head_start)
            except cluster.GpuCrowded:
                context.warn("A trial ran out of GPU memory. It is tried again, with fewer trials on each GPU.")
                scheduler.recall()
                placement = monitor.placement.roomier()
