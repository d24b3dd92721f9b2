"""How many trials run at once, and on what."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pairsmith.core._utils.errors import InputError, unknown

MOST_TRIALS_PER_GPU = 4
#: Each backend's module.
BACKENDS = {"ray": "ray.backend", "local": "local"}


@dataclass(frozen=True)
class Hardware:
    """What the user asked to run on."""

    backend: str = "ray"
    device: str = "auto"
    workers: int | None = None
    trials_per_gpu: int | None = None
    address: str | None = None

    def __post_init__(self) -> None:
        if self.backend not in BACKENDS:
            raise unknown("backend", self.backend, BACKENDS)
        if self.backend == "local" and (self.address or max(self.workers or 1, self.trials_per_gpu or 1) > 1):
            raise InputError(
                "The local backend runs one trial at a time, in this process. "
                "Leave out --workers, --trials-per-gpu and --address, or use --backend ray."
            )

    @property
    def is_private(self) -> bool:
        """Whether the search stays on this machine, with no Ray or one of its own."""
        if self.backend == "local":
            return True
        return not self.address and not (sys.modules.get("ray") and sys.modules["ray"].is_initialized())


@dataclass(frozen=True)
class Placement:
    slots: int
    gpu_share: float

    @property
    def resources(self) -> dict[str, float]:
        return {"CPU": 1.0} | ({"GPU": self.gpu_share} if self.gpu_share else {})

    def __str__(self) -> str:
        where = f", {round(1 / self.gpu_share)} per GPU" if self.gpu_share else " on the CPU"
        return f"{self.slots} at a time{where}"


def place(
    nodes: Sequence[Mapping[str, float]],
    device: str,
    workers: int | None,
    trials_per_gpu: int | None,
    trials: int | None = None,
) -> Placement:
    """Each trial takes one CPU, and a share of a GPU where the nodes have any.

    Ray fills one GPU before it touches the next, so the share is as large as the number of slots allows.
    """
    sizes = [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in nodes]
    with_gpus = [(cpus, gpus) for cpus, gpus in sizes if cpus and gpus and device != "cpu"]
    if not with_gpus:
        if device == "cuda" or trials_per_gpu:
            raise InputError("A GPU was asked for, but no Ray node has one to use. Leave that option out.")
        slots = sum(cpus for cpus, _ in sizes)
        if not slots:
            raise InputError("No node of this Ray cluster has a CPU for trials. Add one that does.")
        return Placement(min(slots, workers or slots), 0.0)
    room = [cpus // gpus for cpus, gpus in with_gpus]
    total = sum(gpus for _, gpus in with_gpus)
    # Rounded down, since 5 trials at 2 to a GPU would leave the fourth idle.
    room += [wanted // total for wanted in (workers, trials) if wanted]
    per_gpu = trials_per_gpu or max(1, min(MOST_TRIALS_PER_GPU, *room))
    slots = sum(min(cpus, gpus * per_gpu) for cpus, gpus in with_gpus)
    # Ray counts resources in ten-thousandths, and a share that is rounded up would not fit.
    return Placement(min(slots, workers or slots), (10_000 // per_gpu) / 10_000)
