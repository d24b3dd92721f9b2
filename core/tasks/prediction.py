"""Tasks that predict a label: a given one, or one made by transforming the input."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pairsmith.core.data.dataset import Data
from pairsmith.core.data.images import Alteration
from pairsmith.core.parts import alterations
from pairsmith.core.parts.base import Task
from pairsmith.core.parts.forward import Batch, Forward
from pairsmith.core.parts.params import Param, Setting
from pairsmith.core.parts.ranges import Choice, Value, choice, uniform
from pairsmith.core.parts.shape import Shape

__all__ = ["Target", "Transformation"]


class Target(Task):
    """Predict the label from the content: cross-entropy for classes, squared error for values (eq. 14).

    Rows without a label are left out.
    """

    needs = ("labels",)

    def build(self, shape: Shape) -> None:
        self.head = nn.Linear(shape.content, shape.classes or shape.label_values)

    def loss(self, out: Forward) -> Tensor:
        predicted, labels = self.head(out.content), out.batch.labels
        assert labels is not None
        if out.shape.classes:
            known = labels >= 0
            total = F.cross_entropy(predicted.flatten(0, 1), labels.flatten(), ignore_index=-1, reduction="sum")
        else:
            known = ~labels[..., 0].isnan()
            total = ((predicted - labels.nan_to_num()).square().sum(-1) * known).sum()
        return total / known.sum().clamp(min=1)


class Transformation(Task):
    """Tell which of a few fixed transformations was applied (eq. 26).

    Images are rotated or shuffled as a jigsaw; vectors get signed permutations. The first is the identity.
    """

    family: Tensor
    count = Param(4, uniform(2, 8), "size of the family", at_least=2, at_most=8)
    kind = Param(
        "rotation", choice("rotation", "jigsaw"), "the family of four, on images", options=("rotation", "jigsaw")
    )

    def defaults_for(self, data: Data) -> Mapping[str, Value | None]:
        return {"count" if "images" in data.traits else "kind": None}

    def alterations(self, settings: Mapping[str, Setting]) -> list[Alteration]:
        kinds = settings["kind"].options if isinstance(settings["kind"], Choice) else [settings["kind"]]
        return [member for kind in kinds for member in alterations.family(str(kind))]

    def misfit(self, shape: Shape) -> str | None:
        # Two features have eight signed permutations.
        return "transformation needs at least 2 features" if shape.features < 2 else None

    def build(self, shape: Shape) -> None:
        count = len(alterations.family(self.kind)) if shape.images else self.count
        # Entry ±(j + 1) stands for feature j with that sign.
        family = [torch.arange(1, shape.features + 1)]
        # Each feature stays within its view.
        blocks = family[0].split([*shape.views, len(shape.views)] if shape.views else shape.features)
        while len(family) < count:
            member = torch.cat([block[torch.randperm(len(block))] for block in blocks])
            member = member * (2 * torch.randint(2, (shape.features,)) - 1)
            if not any(member.equal(other) for other in family):
                family.append(member)
        self.register_buffer("family", torch.stack(family))
        self.head = nn.Linear(shape.content, count)

    def view(self, batch: Batch) -> Batch:
        # One for all slots of a sample, which keeps its views and steps comparable.
        applied = torch.randint(len(self.family), (len(batch.x), 1), device=batch.x.device).expand(batch.x.shape[:2])
        if batch.originals:
            return batch.showing(batch.originals.under(alterations.family(self.kind), applied), secret=applied)
        members = self.family[applied]
        return batch.showing(batch.x.gather(-1, members.abs() - 1) * members.sign(), secret=applied)

    def loss(self, out: Forward) -> Tensor:
        assert out.batch.secret is not None
        return F.cross_entropy(self.head(out.content).flatten(0, 1), out.batch.secret.flatten())
