"""Tasks that relate the views of one sample."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pairsmith.core.model.networks import MLP
from pairsmith.core.parts.base import Task
from pairsmith.core.parts.formulas import squared_error
from pairsmith.core.parts.forward import Batch, Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import loguniform
from pairsmith.core.parts.shape import Shape

__all__ = ["Contrastive", "CrossView", "MultiView"]

EMBEDDING = 32


class TwoViewTask(Task):
    needs = ("views",)
    encodes_two = True

    def view(self, batch: Batch) -> Batch:
        return batch.two_views()


class ProjectingTask(TwoViewTask):
    def build(self, shape: Shape) -> None:
        self.projection = MLP(shape.content, shape.width, EMBEDDING)

    def embed(self, out: Forward) -> Tensor:
        """Unit-length embeddings of the content codes, `[samples, 2, EMBEDDING]`."""
        return F.normalize(self.projection(out.content), dim=-1)


class CrossView(TwoViewTask):
    """Predict each of two views from the other (eq. 112)."""

    gives = ("decoder",)

    def loss(self, out: Forward) -> Tensor:
        return out.error(out.x.flip(1))


class MultiView(Task):
    """Predict the mean of a sample's views from each of them (eq. 125).

    Views with different features have no mean, so each predicts them all.
    """

    needs = ("views",)
    gives = ("decoder",)

    def loss(self, out: Forward) -> Tensor:
        if count := len(out.shape.views):
            return squared_error(out.decoded_views[..., :-count], out.x.sum(1, keepdim=True)[..., :-count]) / count
        return out.error(out.x.mean(1, keepdim=True).expand_as(out.x))


class Contrastive(ProjectingTask):
    """Pick a sample's other view out of the batch: symmetric InfoNCE (eq. 114)."""

    temperature = Param(0.1, loguniform(0.03, 1.0), "τ", above=0)

    def loss(self, out: Forward) -> Tensor:
        first, second = self.embed(out).unbind(1)
        logits = first @ second.T / self.temperature
        same = torch.arange(len(logits), device=logits.device)
        return (F.cross_entropy(logits, same) + F.cross_entropy(logits.T, same)) / 2
