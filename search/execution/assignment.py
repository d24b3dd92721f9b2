"""What a backend is handed. A backend is a module whose `run(assignment)` returns when no job is left."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

from pairsmith.search.execution.environment import Signals
from pairsmith.search.execution.jobs import Workload
from pairsmith.search.execution.placement import BACKENDS, Hardware, Placement
from pairsmith.search.scheduling.conductor import Conductor


@dataclass(frozen=True)
class Assignment:
    conductor: Conductor
    workload: Workload
    hardware: Hardware
    signals: Signals
    #: To be called once it is known where trials run.
    started: Callable[[Placement], None]
    warn: Callable[[str], None]

    def run(self) -> None:
        import_module(f"pairsmith.search.execution.{BACKENDS[self.hardware.backend]}").run(self)
