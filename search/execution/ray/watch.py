"""Noticing that a search waits for a worker which will not come, or gets one that it should not use."""

import time
from collections.abc import Callable, Mapping, Sequence

from pairsmith.core._utils.errors import SearchError
from pairsmith.search.execution.placement import MEND_TORCH, UNUSABLE, Placement
from pairsmith.search.scheduling.messages import Report

SECONDS_BETWEEN_LOOKS = 5.0
#: Time for a pre-empted node to come back.
SECONDS_WITHOUT_A_NODE = 120.0
SECONDS_BEFORE_A_WARNING = 120.0


class Crowded(Exception):
    """A trial ran out of memory on a GPU that it shares."""


class Watch:
    """Ray leaves a request pending for ever, so this looks at the nodes while no report comes."""

    def __init__(
        self,
        placement: Placement,
        nodes: Callable[[], Sequence[Mapping[str, float]]],
        warn: Callable[[str], None],
        device: str = "auto",
    ) -> None:
        self._device = device
        self._placement, self._nodes, self._warn = placement, nodes, warn
        self._looked = self._last_fit = self._began = time.monotonic()
        self._heard = self._warned_of_cpu = False

    def heard(self, report: Report) -> None:
        """Raises if `report` must stay out of the record."""
        self._heard, self._last_fit = True, time.monotonic()
        if report.out_of_memory and self._placement.per_gpu > 1:
            raise Crowded
        if report.worker["gpus"] and report.worker["device"] == "cpu":
            if self._device == "cuda":
                raise SearchError(f"{UNUSABLE}. {MEND_TORCH}, or leave out --device cuda, and run this again.")
            if not self._warned_of_cpu:
                self._warned_of_cpu = True
                self._warn(f"{UNUSABLE}, so its trials run on the CPU. {MEND_TORCH}.")

    def check(self) -> None:
        now = time.monotonic()
        if now - max(self._looked, self._last_fit) < SECONDS_BETWEEN_LOOKS:
            return
        self._looked, wanted = now, self._placement.resources
        if any(all(node.get(name, 0) >= share for name, share in wanted.items()) for node in self._nodes()):
            self._last_fit = now
        elif now - self._last_fit > SECONDS_WITHOUT_A_NODE:
            raise SearchError(
                f"No node is left that has {' and a '.join(['a CPU', *['GPU'] * ('GPU' in wanted)])} for trials. "
                "Nothing is lost: add one, or change --device, and run this again."
            )
        if not self._heard and now - self._began > SECONDS_BEFORE_A_WARNING:
            self._heard = True
            self._warn("No worker has reported yet. If other work holds the CPUs, trials wait; see `ray status`.")
