"""Tasks that relate the views of one sample."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from pairsmith.core.model.networks import MLP
from pairsmith.core.parts.base import Task
from pairsmith.core.parts.formulas import own_columns, squared_error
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
        missing = out.batch.missing
        return out.error(out.x.flip(1), None if missing is None else missing.flip(1))


def _mean_view(batch: Batch, views: Sequence[int]) -> tuple[Tensor, Tensor | None]:
    """Return each feature's mean over the views that have it, `[samples, 1, features]`, and where none has."""
    if batch.missing is None:
        return batch.x.sum(1, keepdim=True) if views else batch.x.mean(1, keepdim=True), None
    known = ~batch.missing if batch.repeated is None else ~batch.missing & ~batch.repeated[..., None]
    if views:
        known = known & own_columns(batch.x, views).bool()
    counts = known.sum(1, keepdim=True)
    return (batch.x * known).sum(1, keepdim=True) / counts.clamp(min=1), counts == 0


class MultiView(Task):
    """Predict the mean of a sample's views from each of them (eq. 125).

    Views with different features have no mean, so each predicts them all.
    """

    needs = ("views",)
    gives = ("decoder",)

    def loss(self, out: Forward) -> Tensor:
        target, missing = _mean_view(out.batch, out.shape.views)
        if count := len(out.shape.views):
            missing = None if missing is None else missing[..., :-count]
            return squared_error(out.decoded_views[..., :-count], target[..., :-count], missing) / count
        return out.error(target.expand_as(out.x), missing)


class Contrastive(ProjectingTask):
    """Pick a sample's other view out of the batch: symmetric InfoNCE (eq. 114)."""

    temperature = Param(0.1, loguniform(0.03, 1.0), "τ", above=0)

    def loss(self, out: Forward) -> Tensor:
        first, second = self.embed(out).unbind(1)
        logits = first @ second.T / self.temperature
        same = torch.arange(len(logits), device=logits.device)
        return (F.cross_entropy(logits, same) + F.cross_entropy(logits.T, same)) / 2
