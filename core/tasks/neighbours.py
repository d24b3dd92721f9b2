"""Tasks that keep what is close together close in the code itself, with no head between.

A head may undo any warp of the code, and so leaves it free. Distances leave only a rotation, which a readout settles.
"""

import torch
from torch import Tensor

from pairsmith.core.parts.base import Task
from pairsmith.core.parts.formulas import squared_error
from pairsmith.core.parts.forward import Batch, Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import loguniform, uniform
from pairsmith.core.parts.shape import Shape

__all__ = ["Eigenmap", "Neighbours", "Proximity"]

# Finite, so that a softmax over it keeps a finite gradient.
FAR = 1e30


def squared_distances(first: Tensor, second: Tensor) -> Tensor:
    """Between all rows of `[..., n, d]` and `[..., m, d]`."""
    sizes = first.square().sum(-1)[..., None] + second.square().sum(-1)[..., None, :]
    return (sizes - 2 * first @ second.mT).clamp(min=0)


def _to_others(rows: Tensor) -> Tensor:
    itself = torch.eye(rows.shape[-2], dtype=torch.bool, device=rows.device)
    return squared_distances(rows, rows).masked_fill(itself, FAR)


def nearest(x: Tensor, count: int) -> Tensor:
    """For `[slots, samples, features]`, the `count` other samples that are nearest to each, slot by slot."""
    return _to_others(x - x.mean(1, keepdim=True)).topk(min(count, x.shape[1] - 1), largest=False).indices


class Proximity(Task):
    """Pick another view or time step of a sample out of the batch: InfoNCE on −‖z − z′‖² (Zimmermann et al. 2021)."""

    needs = ("slots",)
    noise = Param(0.1, uniform(0.0, 1.0), "sd of the noise on the input, in feature sds")

    def build(self, shape: Shape) -> None:
        self._in_time = shape.lag > 0

    def view(self, batch: Batch) -> Batch:
        # A constraint on transitions needs every step.
        batch = batch if self._in_time else batch.two_views()
        return batch.showing(batch.x + self.noise * torch.randn_like(batch.x))

    def loss(self, out: Forward) -> Tensor:
        order = torch.rand(out.z.shape[1], device=out.z.device).argsort()
        codes = out.content.transpose(0, 1)[order]
        half = len(codes) // 2
        logits = -squared_distances(codes[:half], codes[-half:])
        return ((logits.logsumexp(1) + logits.logsumexp(2)) / 2 - logits.diagonal(dim1=1, dim2=2)).mean()


class Neighbours(Task):
    """Pick a sample's nearest observations out of the batch, by 1 / (1 + ‖z − z′‖²): t-SNE (van der Maaten 2009)."""

    count = Param(8, loguniform(2, 16), "neighbours of each sample within its batch", at_least=1)

    def loss(self, out: Forward) -> Tensor:
        closeness = -_to_others(out.content.transpose(0, 1)).log1p()
        return -closeness.log_softmax(-1).gather(-1, nearest(out.x.transpose(0, 1), self.count)).mean()


class Eigenmap(Task):
    """pull · ‖z − z′‖² over nearest observations in the batch, plus ‖cov(z) − I‖² (Belkin and Niyogi 2003)."""

    count = Param(3, loguniform(1, 8), "neighbours of each sample within its batch", at_least=1)
    pull = Param(1.0, loguniform(0.1, 3.0), "weight of the distances beside the covariance")

    def loss(self, out: Forward) -> Tensor:
        codes = out.content.transpose(0, 1)
        slots = torch.arange(len(codes), device=codes.device)[:, None, None]
        theirs = codes[slots, nearest(out.x.transpose(0, 1), self.count)]
        centred = (codes - codes.mean(1, keepdim=True)).flatten(0, 1)
        excess = centred.T @ centred / len(centred) - torch.eye(codes.shape[-1], device=codes.device)
        return self.pull * squared_error(theirs, codes[:, :, None]) + excess.square().sum()
