"""What a backend is handed. A backend is a module whose `run(assignment)` returns when no job is left."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module

from pairsmith.search.execution.environment import Signals
from pairsmith.search.execution.jobs import Workload
from pairsmith.search.execution.placement import BACKENDS, Hardware, Placement, place
from pairsmith.search.execution.sizing import largest
from pairsmith.search.scheduling.scheduler import Scheduler


@dataclass(frozen=True)
class Assignment:
    scheduler: Scheduler
    workload: Workload
    hardware: Hardware
    signals: Signals
    #: To be called whenever it is decided where trials run.
    started: Callable[[Placement], None]
    warn: Callable[[str], None]

    def place(self, nodes: Sequence[Mapping[str, float]], memories: Callable[[], Sequence[int]]) -> Placement:
        footprint = partial(largest, self.workload.pairs.values(), self.workload.data)
        return place(nodes, self.hardware, self.scheduler.budget.trials, footprint, memories, self.warn)

    def run(self) -> None:
        import_module(f"pairsmith.search.execution.{BACKENDS[self.hardware.backend]}").run(self)
