"""Does a GPU agree with the CPU, and how many more trials does it finish when they share it?

    CUDA_VISIBLE_DEVICES=0 python benchmarks/gpu.py [--shares 1 2 4 8]

Each trial takes a CPU too. `--device cpu` only rehearses this script.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import torch
from bank import feed_of
from timing import events, heading, row
from torch import Tensor
from torch.overrides import TorchFunctionMode

import pairsmith as ps
from pairsmith.trials.feed import Feed
from pairsmith.trials.trainer import Trainer

CASES = [
    ("sim:multiview", "contrastive", ("kl",)),
    ("sim:domains", "reconstruction", ("conditional-prior", "jacobian-sparsity")),
    ("sim:temporal", "reconstruction", ("tdrl",)),
]
TOLERANCE = 1e-3
RUNS_PER_SLOT = 4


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


def first_steps(config: ps.Config, feed: Feed) -> tuple[Tensor, float]:
    """The first step's gradients, and the mean loss of the next 20."""
    trainer = Trainer(config, feed)
    with DrawnOnTheCpu():
        trainer.advance(1)
        gradients = [p.grad.flatten().cpu() for p in trainer.objective.parameters() if p.grad is not None]
        return torch.cat(gradients), trainer.advance(21)["loss"]


def agreement(device: str) -> None:
    heading("Data", "Pair", "Relative difference of gradients", "Of the loss over 20 steps")
    for location, task, constraints in CASES:
        config, on_cpu = ps.Config(task=task, constraints=constraints, steps=1000), feed_of(location)
        (gradients, loss), (others, other) = (first_steps(config, feed) for feed in (on_cpu, Feed(on_cpu.data, device)))
        difference = float((others - gradients).norm() / gradients.norm())
        row(location, config.label, f"{difference:.1e}", f"{abs(other / loss - 1):.1e}")
        assert difference < TOLERANCE, "The gradients differ."


def trials_per_hour(device: str, share: int) -> float:
    """Of confirmation runs, which are alike and never pruned, from when every slot is at work."""
    sharing = {"trials_per_gpu": share} if device == "cuda" else {}
    with tempfile.TemporaryDirectory() as folder:
        options = {"trials": 1, "confirm_seeds": RUNS_PER_SLOT * share, "device": device, "workers": share} | sharing
        ps.tune("sim:multiview", ps.Space("contrastive", "kl"), out=folder, progress=False, **options)
        ends = [e for e in events(Path(folder)) if e.get("state") == "complete" and e["run"].startswith("confirm")]
    assert {end["worker"]["device"] for end in ends} == {device}, "Some trials ran elsewhere."
    assert len({end["worker"]["pid"] for end in ends}) == share, f"{share} trials at once need as many CPUs."
    return 3600 * (len(ends) - share) / (ends[-1]["time"] - ends[share - 1]["time"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shares", type=int, nargs="*", default=[1, 2, 4, 8])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    options = parser.parse_args()
    if options.device == "cuda" and torch.cuda.device_count() != 1:
        parser.error(f"this needs one GPU, and torch finds {torch.cuda.device_count()}. See CUDA_VISIBLE_DEVICES.")
    agreement(options.device)
    heading("Trials at once", "Trials an hour", "Against one at a time")
    rates = {share: trials_per_hour(options.device, share) for share in sorted({1, *options.shares})}
    for share, rate in rates.items():
        row(share, f"{rate:,.0f}", f"{rate / rates[1]:.2f}")


if __name__ == "__main__":
    main()
