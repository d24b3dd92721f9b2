"""Timing a few training steps on a CPU and on a GPU, to decide where trials run."""

import statistics
import time
from collections.abc import Iterable, Iterator

import torch

from pairsmith.core._utils.devices import gpu_memories
from pairsmith.core.parts.ranges import ends
from pairsmith.search.execution.jobs import Workload, Workspace, is_out_of_memory
from pairsmith.search.execution.placement import Timing
from pairsmith.spaces.pair import Pair
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.trainer import Trainer

MOST_STEPS = 30
MOST_SECONDS = 1.0


def _with_every_part(pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Yield those pairs that hold a task or constraint which none before them has."""
    seen: set[str] = set()
    for pair in pairs:
        names = {part.name for part in (pair.task, *pair.constraints)}
        if not names <= seen:
            seen |= names
            yield pair


def seconds_per_step(pair: Pair, training: TrainingData) -> float:
    """Return the median time of a step of the pair's largest model: each count is at the top of its range."""
    params = pair.defaults(training.data)
    for key, setting in pair.settings(training.data).items():
        if type(pair.declared()[key].default) is int:
            params[key] = int(max(ends(setting)))
    config = pair.config(params, seed=0, steps=1000).model_copy(update={"compiled": True})
    trainer = Trainer(config, training, pair.parts())
    trainer.continue_to(2)  # The first steps load kernels, and capture the CUDA graph.
    seconds: list[float] = []
    while len(seconds) < MOST_STEPS and sum(seconds) < MOST_SECONDS:
        began = time.perf_counter()
        trainer.continue_to(trainer.step + 1)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


def time_devices(workload: Workload) -> Timing | None:
    """Return how this machine's CPU and first GPU compare, or None if torch can use no GPU."""
    if not gpu_memories():
        return None
    cpu, gpu = Workspace(workload, "cpu"), Workspace(workload, "cuda")
    timing = Timing(cpu_seconds=0.0, gpu_seconds=0.0, bytes_needed=0, gpu_bytes=gpu_memories()[0])
    torch.cuda.reset_peak_memory_stats()
    for pair in _with_every_part(workload.pairs.values()):
        try:
            on_gpu, on_cpu = seconds_per_step(pair, gpu.training), seconds_per_step(pair, cpu.training)
        except Exception as error:
            # Any other fault will show in the pair's own trials.
            if is_out_of_memory(error):
                timing.bytes_needed = timing.gpu_bytes
        else:
            timing.gpu_seconds += on_gpu
            timing.cpu_seconds += on_cpu
    timing.bytes_needed = max(timing.bytes_needed, torch.cuda.max_memory_allocated())
    return timing
