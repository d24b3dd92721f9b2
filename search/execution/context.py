"""What a backend is given. A backend is a module whose `run(context)` returns when no job is left."""

from collections.abc import Callable
from dataclasses import dataclass

from pairsmith.search.execution.environment import Signals
from pairsmith.search.execution.jobs import Workload
from pairsmith.search.execution.placement import Hardware, Placement
from pairsmith.search.scheduling.scheduler import Scheduler
from pairsmith.search.scheduling.sweep_queue import SweepQueue


@dataclass(frozen=True)
class Context:
    scheduler: Scheduler | SweepQueue
    workload: Workload
    hardware: Hardware
    signals: Signals
    #: To be called whenever it is decided where trials run.
    on_placement: Callable[[Placement], None]
    warn: Callable[[str], None]
