"""Noticing that a search waits for a worker which will not come."""

import time
from collections.abc import Callable, Mapping, Sequence

from pairsmith.core._utils.errors import SearchError
from pairsmith.search.execution.placement import Placement

SECONDS_BETWEEN_LOOKS = 5.0
#: Time for a pre-empted node to come back.
SECONDS_WITHOUT_A_NODE = 120.0
SECONDS_BEFORE_A_WARNING = 120.0


class Watch:
    """Ray leaves a request pending for ever, so this looks at the nodes while no report comes."""

    def __init__(
        self, placement: Placement, nodes: Callable[[], Sequence[Mapping[str, float]]], warn: Callable[[str], None]
    ) -> None:
        self._placement, self._nodes, self._warn = placement, nodes, warn
        self._looked = self._last_fit = self._began = time.monotonic()
        self._heard = self._warned_of_cpu = False

    def heard(self, worker: Mapping[str, object] | None) -> None:
        self._heard, self._last_fit = True, time.monotonic()
        if self._placement.gpu_share and worker and worker["device"] == "cpu" and not self._warned_of_cpu:
            self._warned_of_cpu = True
            self._warn("Ray gave trials a GPU that torch cannot use, so they run on the CPU. Install torch for CUDA.")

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
            self._warn("No trial has reported yet. If other work holds the cluster, they wait; see `ray status`.")
