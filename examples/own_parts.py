"""A task, a constraint, an encoder and a metric of your own, searched beside the built-in ones."""

import sys

import numpy as np
import torch
from torch import Tensor, nn

import pairsmith as ps


class Shuffled(ps.Task):
    """Rebuild the input after some features were swapped with another sample's."""

    gives = ("decoder",)
    share = ps.Param(0.2, ps.uniform(0.0, 0.5))

    def view(self, batch: ps.Batch) -> ps.Batch:
        swapped = torch.rand_like(batch.x) < self.share
        return batch.showing(torch.where(swapped, batch.x.roll(1, dims=0), batch.x))

    def loss(self, out: ps.Forward) -> Tensor:
        return (out.decoded - out.x).square().sum(-1).mean()


class Whitening(ps.Constraint):
    """Pull the codes' covariance to the identity. `weight` is inherited, and searched."""

    def penalty(self, out: ps.Forward) -> Tensor:
        covariance = out.z.flatten(0, 1).T.cov()
        return (covariance - torch.eye(len(covariance), device=covariance.device)).square().sum()


class Gated(ps.Encoder):
    def build(self, shape: ps.Shape) -> None:
        self.layers = nn.Sequential(nn.Linear(shape.features, 2 * shape.width), nn.GLU())

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x)


def worst_factor(codes: np.ndarray, truth: ps.Truth) -> float:
    return min(ps.score(codes, truth.factors).factor_mcc.values())


def main(out: str = "runs/own-parts", steps: int = 500) -> ps.Result:
    for part in (Shuffled, Whitening, Gated, worst_factor):
        ps.check(part)
    space = ps.Space([Shuffled(), "reconstruction"], [Whitening(), "conditional-prior"], encoder=Gated())
    return ps.tune("sim:domains", space, out=out, metric=worst_factor, trials=6, steps=steps, confirm_seeds=2)


if __name__ == "__main__":
    print(main(*sys.argv[1:2], *map(int, sys.argv[2:3])).table())
