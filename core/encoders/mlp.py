"""The encoder of tables."""

from torch import Tensor

from pairsmith.core.model.networks import MLP
from pairsmith.core.parts.base import Encoder
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import choice
from pairsmith.core.parts.shape import Shape

__all__ = ["MLPEncoder"]


class MLPEncoder(Encoder):
    """`model.depth` linear layers of `model.width` units; or a linear map, for data on which nothing more helps."""

    name = "mlp"
    linear = Param(False, choice(False, True), "make the whole encoder linear")

    def build(self, shape: Shape) -> None:
        self.network = MLP(shape.features, *[shape.width] * (1 if self.linear else shape.depth))

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x.flatten(1) if x.dim() == 4 else x)

    def activated(self, features: Tensor) -> Tensor:
        return features if self.linear else super().activated(features)
