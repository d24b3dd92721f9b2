"""How many trials run at once, and on what."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from pairsmith.core._utils.devices import gpu_memories, known_device
from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core._utils.options import optional_count

# These are reasoned, and have not been measured on a GPU.
MOST_TRIALS_PER_GPU = 4
#: A spare CPU that is more times slower than this would keep the whole search waiting for its trial.
MOST_SLOWDOWN = 4.0
#: What CUDA takes in each process, and a factor for its workspaces and fragments.
CONTEXT_BYTES, HEADROOM = 2**29, 1.5
UNUSABLE = "A node has a GPU that torch cannot use"
MEND_TORCH = "Install a build of torch for CUDA that fits its driver"
NO_ANSWER = "No GPU was free to be timed, so trials run on CPUs. To wait for one, give --device cuda."
BACKENDS = ("ray", "local")

#: The resources of each of Ray's nodes, such as {"CPU": 16, "GPU": 1}.
Nodes = Sequence[Mapping[str, float]]


@dataclass(frozen=True)
class Hardware:
    """What the user asked to run on."""

    backend: str = "ray"
    device: str = "auto"
    workers: int | None = None
    trials_per_gpu: int | None = None
    address: str | None = None

    @classmethod
    def of(cls, backend: str, device: str, workers: object, trials_per_gpu: object, address: str | None) -> "Hardware":
        """Return what a call's arguments ask for. Without an address, RAY_ADDRESS counts."""
        if not address and backend == "ray":
            address = os.environ.get("RAY_ADDRESS")
        counts = optional_count("workers", workers), optional_count("trials_per_gpu", trials_per_gpu, 1000)
        return cls(backend, device, *counts, None if address == "local" else address)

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


@dataclass
class Timing:
    """A step of each of the search's parts, on one node's CPU and on its GPU."""

    cpu_seconds: float
    gpu_seconds: float
    #: The most GPU memory that the largest model held, with the data.
    bytes_needed: int
    gpu_bytes: int

    @property
    def speedup(self) -> float:
        return self.cpu_seconds / self.gpu_seconds if self.gpu_seconds else 1.0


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
        resources = {"CPU": 1.0}
        if self.gpus:
            # Ray counts resources in ten-thousandths, and a share that is rounded up would not fit.
            resources["GPU"] = 10_000 // (self.per_gpu + self.beside) / 10_000
        return resources

    def on(self, nodes: Nodes, most_workers: int | None) -> "Placement":
        """Return this placement with as many slots as `nodes` have room for."""
        slots = 0
        for node in nodes:
            room = node.get("CPU", 0)
            if self.gpus:
                room = min(room, node.get("GPU", 0) * (self.per_gpu + self.beside))
            slots += int(room)
        return replace(self, slots=min(slots, most_workers or slots))

    def roomier(self) -> "Placement":
        """Return it with half as many trials on each GPU. Where spare CPUs are in use, those now freed join them."""
        kept = self.per_gpu // 2
        beside = self.beside + self.per_gpu - kept if self.beside else 0
        return replace(self, slots=min(self.slots, self.gpus * (kept + beside)), per_gpu=kept, beside=beside)

    def __str__(self) -> str:
        if not self.gpus:
            return f"{self.slots} at a time on the CPU"
        rest = " and the rest on CPUs" if self.beside else ""
        return f"{self.slots} at a time, {self.per_gpu} per GPU{rest}"


def place(
    nodes: Nodes,
    hardware: Hardware,
    trials: int,
    time_devices: Callable[[], Sequence[Timing | None]],
    warn: Callable[[str], None],
) -> Placement:
    """Return the placement that trains the most steps a second: on CPUs, on GPUs, or on both.

    `time_devices` takes seconds, so it is called only where there is a GPU. It gives None for a node whose GPU torch
    cannot use, and leaves out one that does not answer.
    """
    with_gpus = [node for node in nodes if node.get("CPU") and node.get("GPU") and hardware.device != "cpu"]
    if hardware.asks_for_gpu and not with_gpus:
        raise InputError("A GPU was asked for, but no Ray node has one to use. Leave that option out.")
    on_cpus = Placement(0).on(nodes, hardware.workers)
    if not on_cpus.slots:
        raise InputError("No node of this Ray cluster has a CPU for trials. Add one that does.")
    if not with_gpus:
        return on_cpus

    answers = time_devices()
    timings = [each for each in answers if each]
    if None in answers and hardware.device == "cuda":
        raise InputError(f"{UNUSABLE}. {MEND_TORCH}, or leave out --device cuda.")
    if not timings and not hardware.asks_for_gpu:
        warn(f"{UNUSABLE}, so trials run on CPUs. {MEND_TORCH}." if answers else NO_ANSWER)
        return on_cpus

    speedup = min((each.speedup for each in timings), default=1.0)
    fitting = min((_trials_that_fit(each, warn) for each in timings), default=MOST_TRIALS_PER_GPU)
    mixed = speedup <= MOST_SLOWDOWN and not hardware.asks_for_gpu
    on_gpus = _on_gpus(with_gpus, hardware, trials, fitting, mixed)
    training_on_gpus = min(on_gpus.slots, on_gpus.gpus * on_gpus.per_gpu)
    worth_in_cpus = training_on_gpus * speedup + on_gpus.slots - training_on_gpus
    if hardware.asks_for_gpu or worth_in_cpus > min(on_cpus.slots, trials):
        return on_gpus
    return replace(on_cpus, note=f"A GPU is {speedup:.1f} times as fast as one CPU here, so none is used.")


def _trials_that_fit(timing: Timing, warn: Callable[[str], None]) -> int:
    needed = CONTEXT_BYTES + HEADROOM * timing.bytes_needed
    if needed > timing.gpu_bytes:
        warn(
            f"The largest trial may need {needed / 1e9:,.1f} GB of a GPU that has {timing.gpu_bytes / 1e9:,.1f} GB. "
            "If trials fail, lower optimizer.batch_size or use --device cpu."
        )
    return int(timing.gpu_bytes // needed)


def _on_gpus(nodes: Nodes, hardware: Hardware, trials: int, fitting: int, mixed: bool) -> Placement:
    """Ray fills one GPU before it touches the next, so each gets as few workers as the number of slots allows."""
    gpus = sum(int(node["GPU"]) for node in nodes)
    cpus_per_gpu = min(int(node["CPU"] // node["GPU"]) for node in nodes)
    # Rounded down, since 5 trials at 2 to a GPU would leave the fourth idle.
    trials_per_gpu = min(trials, hardware.workers or trials) // gpus
    room = max(1, min(cpus_per_gpu, trials_per_gpu))
    per_gpu = hardware.trials_per_gpu or max(1, min(MOST_TRIALS_PER_GPU, fitting, room))
    beside = room - per_gpu if mixed else 0
    return Placement(0, gpus, per_gpu, beside).on(nodes, hardware.workers)
