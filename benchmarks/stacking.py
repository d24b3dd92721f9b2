"""Would confirmation be faster with its five seeds stacked by `vmap`?

    python benchmarks/stacking.py

The stacked step is a bound on the gain: its seeds share one batch, one random stream and one gradient clip.
"""

import argparse
from unittest.mock import patch

import torch
from bank import feed_of
from threadpoolctl import threadpool_limits
from timing import heading, in_turn, row, spread
from torch import Tensor, nn

import pairsmith as ps
from pairsmith.core.model.objective import Objective
from pairsmith.trials.optimizers import Optimizer
from pairsmith.trials.trainer import Trainer

SEEDS = 5
CASES = [
    ("sim:multiview", "contrastive", "kl"),
    ("sim:multiview", "multi-view", "kl"),
    ("sim:domains", "reconstruction", "conditional-prior"),
    ("sim:temporal", "reconstruction", "tdrl"),
]


class Loss(nn.Module):
    def __init__(self, objective: Objective) -> None:
        super().__init__()
        self.objective = objective

    def forward(self, batch: ps.Batch) -> Tensor:
        return self.objective.loss(self.objective.run(batch))


class Stacked:
    def __init__(self, trainers: list[Trainer]) -> None:
        self.first, self.loss = trainers[0], Loss(trainers[0].objective)
        stacked = torch.func.stack_module_state([Loss(trainer.objective) for trainer in trainers])[0]
        self.shapes = {name: each.shape for name, each in stacked.items()}
        # The optimiser takes three axes for a stack of matrices, and one for no matrix.
        self.weights = {
            name: nn.Parameter(each.flatten(0, -3) if each.dim() > 2 else each.flatten())
            for name, each in stacked.items()
        }
        self.optimizer = Optimizer("soap", list(self.weights.values()))

    def step(self) -> None:
        batch = self.first.feed.draw(self.first.pair.optimizer.batch_size)
        each = torch.vmap(lambda own: torch.func.functional_call(self.loss, own, (batch,)), randomness="different")
        self.optimizer.zero_grad()
        each({name: weight.view(self.shapes[name]) for name, weight in self.weights.items()}).sum().backward()
        self.optimizer.step(1e-3)


def gain(location: str, task: str, constraint: str) -> str:
    configs = [ps.Config(task=task, constraints=(constraint,), seed=seed, steps=10_000) for seed in range(SEEDS)]
    trainers = [Trainer(config, feed_of(location)) for config in configs]
    stacked = Stacked(trainers)
    # SOAP refreshes its bases every 20 steps. The first round finds them, and is left out.
    ways = [
        lambda: [trainer.advance(trainer.step + 20) for trainer in trainers],
        lambda: [stacked.step() for _ in range(20)],
    ]
    apart, together = in_turn(ways, 6, (1, 1))[:, 1:]
    return spread(apart / together)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    torch.set_num_threads(1)
    threadpool_limits(1)
    heading("Data", "Pair", "Times faster when stacked")
    # Under `functional_call` a weight is a plain tensor, which `get_parameter` refuses.
    with patch.object(nn.Module, "get_parameter", lambda module, name: getattr(module, name)):
        for location, task, constraint in CASES:
            row(location, f"{task} × {constraint}", gain(location, task, constraint))


if __name__ == "__main__":
    main()
