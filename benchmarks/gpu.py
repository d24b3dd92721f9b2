"""Does a GPU agree with the CPU, and which way of taking steps finishes most trials on it?

    CUDA_VISIBLE_DEVICES=0 python benchmarks/gpu.py [--shares 1 4 8]

It takes at most 8 minutes, and needs no Ray, MLflow, Optuna or data. Each trial takes a CPU too.
`--device cpu` rehearses all but CUDA graphs.
"""

import argparse
import time
from multiprocessing import get_context
from threading import Barrier
from typing import Any

import torch
from timing import heading, row
from torch import Tensor
from torch.overrides import TorchFunctionMode

import pairsmith as ps
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.trainer import Trainer

CASES = [
    ("sim:multiview", "contrastive", ("kl",)),
    ("sim:domains", "reconstruction", ("conditional-prior", "jacobian-sparsity")),
    ("sim:temporal", "reconstruction", ("tdrl",)),
]
TOLERANCE = 1e-3
TRIAL_STEPS = 1000
SECONDS_TIMED = 5
SECONDS_IN_ALL = 450


class DrawnOnTheCpu(TorchFunctionMode):
    """Gives every device the same batches and noise."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func in (torch.randn_like, torch.rand_like):
            return func(args[0].cpu(), **kwargs).to(args[0].device)
        if func in (torch.rand, torch.randn, torch.randint, torch.randperm):
            device = kwargs.pop("device", "cpu")
            return func(*args, **kwargs).to(device)
        return func(*args, **kwargs)


def first_steps(config: ps.Config, training: TrainingData) -> tuple[Tensor, float]:
    """The first step's gradients, and the mean loss of the next 20."""
    trainer = Trainer(config, training)
    with DrawnOnTheCpu():
        trainer.advance(1)
        gradients = [p.grad.flatten().cpu() for p in trainer.objective.parameters() if p.grad is not None]
        return torch.cat(gradients), trainer.advance(21)["loss"]


def agreement(device: str) -> None:
    heading("Data", "Pair", "Relative difference of gradients", "Of the loss over 20 steps")
    for location, task, constraints in CASES:
        config, on_cpu = (
            ps.Config(task=task, constraints=constraints, steps=1000, compiled=False),
            TrainingData(ps.read_data(location)),
        )
        (gradients, loss), (others, other) = (
            first_steps(config, training) for training in (on_cpu, TrainingData(on_cpu.data, device))
        )
        difference = float((others - gradients).norm() / gradients.norm())
        row(location, config.label, f"{difference:.1e}", f"{abs(other / loss - 1):.1e}")
        assert difference < TOLERANCE, "The gradients differ."


def steps_a_second(way: str, device: str, ready: Barrier) -> tuple[float, float]:
    """Return the rate of steps, and the loss of the first ones, which should be the same either way."""
    location, task, constraints = CASES[0]
    config = ps.Config(task=task, constraints=constraints, steps=10**6, compiled=way != "eager")
    trainer = Trainer(config, TrainingData(ps.read_data(location), device))
    loss = trainer.advance(50)["loss"]
    if trainer.why_eager:
        raise RuntimeError(trainer.why_eager)
    ready.wait()
    began = time.monotonic()
    while time.monotonic() - began < SECONDS_TIMED:
        trainer.advance(trainer.step + 50)
    return (trainer.step - 50) / (time.monotonic() - began), loss


def trials_an_hour(way: str, device: str, share: int, deadline: float) -> tuple[float, float]:
    context = get_context("spawn")
    with context.Manager() as manager, context.Pool(share) as pool:
        jobs = [(way, device, manager.Barrier(share))] * share
        found = pool.starmap_async(steps_a_second, jobs, 1).get(max(deadline - time.monotonic(), 0))
    return 3600 * sum(rate for rate, _ in found) / TRIAL_STEPS, found[0][1]


def main() -> None:
    deadline = time.monotonic() + SECONDS_IN_ALL
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shares", type=int, nargs="*", default=[1, 4, 8])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    options = parser.parse_args()
    if options.device == "cuda" and torch.cuda.device_count() != 1:
        parser.error(f"this needs one GPU, and torch finds {torch.cuda.device_count()}. See CUDA_VISIBLE_DEVICES.")
    agreement(options.device)
    heading("Step", "Trials at once", "Trials an hour", "Against one eager trial", "Loss of the first steps")
    plain = None
    for way in ("eager", "CUDA graph") if options.device == "cuda" else ("eager",):
        for share in sorted({1, *options.shares}):
            try:
                rate, loss = trials_an_hour(way, options.device, share, deadline)
            except Exception as error:
                row(way, share, f"failed with {error!r:.200}", "", "")
                break
            plain = plain or rate
            row(way, share, f"{rate:,.0f}", f"{rate / plain:.2f}", f"{loss:.4f}")


if __name__ == "__main__":
    main()
