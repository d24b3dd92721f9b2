"""Contrast by an Lᵖ distance. With p = 1, and changes that touch few factors at once, no rotation is left open."""

from dataclasses import replace
from typing import ClassVar

import torch
from torch import Tensor, nn

from pairsmith.core.parts.base import Task
from pairsmith.core.parts.forward import Batch, Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.pixels import Pixels
from pairsmith.core.parts.ranges import choice, uniform
from pairsmith.core.parts.shape import Shape

__all__ = ["LpAugmented", "LpContrastive"]


class LpContrastive(Task):
    """Pick the neighbouring step, or the other view, out of the batch: InfoNCE on −Σ|z − z′|ᵖ (Zimmermann et al. 2021).

    It encodes two slots of each sample. A bounded code is b · tanh(z), with a learned size b for each dimension.
    """

    needs: ClassVar[tuple[str, ...]] = ("slots",)
    encodes_two = True
    p = Param(1.0, choice(1.0, 2.0), "1 suits changes of few factors at once (Klindt et al. 2021)", at_least=1)
    bounded = Param(False, choice(False, True), "compare the codes within a box")

    def misfit(self, shape: Shape) -> str | None:
        return f"{self.name} encodes two steps, so model.lag must be 1" if shape.lag > 1 else None

    def build(self, shape: Shape) -> None:
        self._in_time = shape.lag > 0
        self.log_sizes = nn.Parameter(torch.zeros(shape.content)) if self.bounded else None

    def view(self, batch: Batch) -> Batch:
        return batch.two_steps() if self._in_time else batch.two_views()

    def loss(self, out: Forward) -> Tensor:
        codes = out.content if self.log_sizes is None else out.content.tanh() * self.log_sizes.exp()
        first, second = codes.unbind(1)
        logits = -(first[:, None] - second).abs().pow(self.p).sum(-1)
        return ((logits.logsumexp(0) + logits.logsumexp(1)) / 2 - logits.diagonal()).mean()


class LpAugmented(LpContrastive):
    """Like `lp-contrastive`, between an image and a copy with one change: of place, size, brightness or colour."""

    needs = ("images",)
    strength = Param(1.0, uniform(0.3, 1.0), "size of the changes; 1 moves by up to 15% of the side", above=0)

    def misfit(self, shape: Shape) -> str | None:
        return super().misfit(shape) if shape.pixels else f"{self.name} needs images read with --backbone none"

    def view(self, batch: Batch) -> Batch:
        slots = torch.randint(batch.x.shape[1], (len(batch.x), 1), device=batch.x.device)
        one, twice = batch.with_slots(slots), batch.with_slots(slots.expand(-1, 2))
        assert isinstance(one.originals, Pixels)
        return replace(twice, x=torch.cat([one.x, one.originals.with_one_change(self.strength)], dim=1))
