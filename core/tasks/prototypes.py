"""Tasks that classify codes by clusters found in the codes themselves."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pairsmith.core.data.dataset import Data
from pairsmith.core.parts.base import Task
from pairsmith.core.parts.formulas import one_hot
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import Value, loguniform
from pairsmith.core.parts.shape import Shape
from pairsmith.core.tasks.views import EMBEDDING, ProjectingTask

__all__ = ["Cluster", "Prototype"]

SINKHORN_ROUNDS = 3
KMEANS_ROUNDS = 3


def sinkhorn(logits: Tensor) -> Tensor:
    """Soft assignments `[samples, ..., prototypes]` that use every prototype about equally."""
    for _ in range(SINKHORN_ROUNDS):
        logits = logits.log_softmax(0).log_softmax(-1)
    return logits.exp()


class Prototype(ProjectingTask):
    """Predict the other view's Sinkhorn-balanced prototype assignment (eq. 115)."""

    count = Param(32, loguniform(8, 128), "number of prototypes", at_least=2)
    temperature = Param(0.1, loguniform(0.05, 0.5), "τ", above=0)
    epsilon = Param(0.05, about="softness of the Sinkhorn assignment", above=0)

    def build(self, shape: Shape) -> None:
        super().build(shape)
        self.prototypes = nn.Parameter(F.normalize(torch.randn(self.count, EMBEDDING), dim=-1))

    def loss(self, out: Forward) -> Tensor:
        similarity = self.embed(out) @ F.normalize(self.prototypes, dim=-1).T
        assignments = sinkhorn(similarity.detach() / self.epsilon)
        return -(assignments.flip(1) * (similarity / self.temperature).log_softmax(-1)).sum(-1).mean()


class Cluster(Task):
    """Classify each code as its nearest prototype, found by k-means in the batch (eqs. 92, 93)."""

    count = Param(16, loguniform(4, 64), "number of prototypes", at_least=2)
    temperature = Param(0.2, loguniform(0.05, 1.0), "τ", above=0)
    level = Param("frame", about="cluster each frame's code, or each sequence's mean", options=("frame", "sequence"))

    def defaults_for(self, data: Data) -> Mapping[str, Value | None]:
        return {} if data.layout == "time" else {"level": None}

    @torch.no_grad()
    def prototypes(self, codes: Tensor) -> Tensor:
        # Batches are drawn at random, so evenly spaced rows are a random start.
        centres = codes[torch.arange(self.count, device=codes.device) * len(codes) // self.count]
        for _ in range(KMEANS_ROUNDS):
            members = one_hot(torch.cdist(codes, centres).argmin(1), self.count).to(codes.dtype)
            sizes = members.sum(0)[:, None]
            centres = torch.where(sizes > 0, members.T @ codes / sizes.clamp(min=1), centres)
        return centres

    def loss(self, out: Forward) -> Tensor:
        codes = out.content.mean(1) if self.level == "sequence" else out.content.flatten(0, 1)
        centres = self.prototypes(codes)
        logits = F.normalize(codes, dim=-1) @ F.normalize(centres, dim=-1).T / self.temperature
        return F.cross_entropy(logits, torch.cdist(codes.detach(), centres).argmin(1))
