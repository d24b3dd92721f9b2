"""The term of time-contrastive learning."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pairsmith.core.parts.base import Constraint
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import choice, loguniform
from pairsmith.core.parts.shape import Shape

__all__ = ["DomainClassifier"]

STATISTICS = ("linear", "absolute", "square")


class DomainClassifier(Constraint):
    """−log softmax(W·s(z) + b)_u: a linear head tells the domain u from the code (Hyvärinen and Morioka 2016).

    It keeps directions that change between domains, however weak. With s(z) = z it sees changes of mean.
    Sources whose spread changes need s(z) = (z, |z|), which suits Laplace ones, or (z, z²), for Gaussian ones.
    """

    needs = ("domains",)
    weight = Param(3.0, loguniform(0.3, 30.0), "λ")
    statistic = Param("linear", choice(*STATISTICS), "the head reads z alone, with |z|, or with z²", options=STATISTICS)

    def build(self, shape: Shape) -> None:
        self.head = nn.Linear(shape.code * (1 if self.statistic == "linear" else 2), shape.domains)

    def penalty(self, out: Forward) -> Tensor:
        assert out.batch.domains is not None
        z = out.z.flatten(0, 1)
        if self.statistic != "linear":
            z = torch.cat([z, z.abs() if self.statistic == "absolute" else z.square()], dim=-1)
        return F.cross_entropy(self.head(z), out.batch.domains.flatten())
