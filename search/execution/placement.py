"""How many trials run at once, and on what."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from pairsmith.core._utils.devices import gpu_memories, known_device
from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.trials.checks.rehearsal import Footprint

# These are reasoned, and have not been measured on a GPU.
MOST_TRIALS_PER_GPU = 4
#: Up to this many operations, most of a step goes into calling them, which a GPU does no faster than a CPU.
SMALL_STEP = 1e9
#: From this many, a trial on a spare CPU would keep the whole search waiting.
LARGE_STEP = 1e10
#: What CUDA takes in each process, and a factor for its workspaces and fragments.
CONTEXT_BYTES, HEADROOM = 2**29, 1.5
UNUSABLE = "A node has a GPU that torch cannot use"
MEND_TORCH = "Install a build of torch for CUDA that fits its driver"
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
        known_device(self.device)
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

    @property
    def asks_for_gpu(self) -> bool:
        return self.device == "cuda" or bool(self.trials_per_gpu)

    def require_gpu_if_asked(self) -> None:
        if self.asks_for_gpu and self.is_private and not gpu_memories():
            raise InputError(
                "A GPU was asked for, but torch finds none here. Leave that option out, or join a cluster."
            )


@dataclass(frozen=True)
class Placement:
    """Each trial takes one CPU. The defaults use no GPU."""

    slots: int
    gpus: int = 0
    #: How many trials train on each GPU.
    per_gpu: int = 0
    #: How many more run beside each, on spare CPUs.
    beside: int = 0
    #: Why the GPUs stay idle, if the user might wonder.
    note: str = ""

    @property
    def resources(self) -> dict[str, float]:
        """The same for all workers, as Tune ends a free one whenever a trial that asks for other resources waits."""
        # Ray counts resources in ten-thousandths, and a share that is rounded up would not fit.
        return {"CPU": 1.0} | ({"GPU": 10_000 // (self.per_gpu + self.beside) / 10_000} if self.gpus else {})

    def roomier(self) -> "Placement":
        """With half as many trials on each GPU. Where spare CPUs are in use, those that are freed join them."""
        kept = self.per_gpu // 2
        beside = self.beside and self.beside + self.per_gpu - kept
        return replace(self, slots=min(self.slots, self.gpus * (kept + beside)), per_gpu=kept, beside=beside)

    def __str__(self) -> str:
        if not self.gpus:
            return f"{self.slots} at a time on the CPU"
        return f"{self.slots} at a time, {self.per_gpu} per GPU{' and the rest on CPUs' * bool(self.beside)}"


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"


def place(
    nodes: Sequence[Mapping[str, float]],
    hardware: Hardware,
    trials: int,
    footprint: Callable[[], Footprint],
    memories: Callable[[], Sequence[int]],
    warn: Callable[[str], None],
) -> Placement:
    """Small models train on CPUs, large ones on GPUs, and those in between on both.

    Args:
        footprint: Of the largest trial. Like `memories`, it takes seconds, so it is asked for only if it matters.
        memories: The bytes of the nodes' GPUs, with 0 for one that torch cannot use.
    """
    sizes = [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in nodes]
    with_gpus = [(cpus, gpus) for cpus, gpus in sizes if cpus and gpus and hardware.device != "cpu"]
    if hardware.asks_for_gpu and not with_gpus:
        raise InputError("A GPU was asked for, but no Ray node has one to use. Leave that option out.")
    if not (every_cpu := sum(cpus for cpus, _ in sizes)):
        raise InputError("No node of this Ray cluster has a CPU for trials. Add one that does.")
    on_cpus = Placement(min(every_cpu, hardware.workers or every_cpu))
    if not with_gpus:
        return on_cpus
    size = footprint()
    if size.operations < SMALL_STEP and not hardware.asks_for_gpu:
        return replace(on_cpus, note="The models are small, so no GPU is used without --device cuda.")

    found, needed = memories(), CONTEXT_BYTES + HEADROOM * size.memory
    if 0 in found and hardware.device == "cuda":
        raise InputError(f"{UNUSABLE}. {MEND_TORCH}, or leave out --device cuda.")
    if found and not any(found) and not hardware.trials_per_gpu:
        warn(f"{UNUSABLE}, so trials run on CPUs. {MEND_TORCH}.")
        return on_cpus
    least = min(filter(None, found), default=MOST_TRIALS_PER_GPU * needed)
    if least < needed:
        warn(
            f"The largest trial may need {_gigabytes(needed)} of a GPU that has {_gigabytes(least)}. "
            "If trials fail, lower optimizer.batch_size or use --device cpu."
        )
    return _on_gpus(with_gpus, hardware, trials, int(least // needed), size.operations < LARGE_STEP)


def _on_gpus(sizes: list[tuple[int, int]], hardware: Hardware, trials: int, fitting: int, mixed: bool) -> Placement:
    """Ray fills one GPU before it touches the next, so each gets as few workers as the number of slots allows."""
    total = sum(gpus for _, gpus in sizes)
    # Rounded down, since 5 trials at 2 to a GPU would leave the fourth idle.
    limits = [cpus // gpus for cpus, gpus in sizes] + [each // total for each in (hardware.workers, trials) if each]
    room = max(1, min(limits))
    per_gpu = hardware.trials_per_gpu or max(1, min(MOST_TRIALS_PER_GPU, fitting, room))
    beside = room - per_gpu if mixed and not hardware.asks_for_gpu else 0
    slots = sum(min(cpus, gpus * (per_gpu + beside)) for cpus, gpus in sizes)
    return Placement(min(slots, hardware.workers or slots), total, per_gpu, beside)
