"""The encoder of pixels."""

import math

from torch import Tensor, nn

from pairsmith.core.model.convolutions import PIXEL_CHANNELS, coarse, halvings
from pairsmith.core.parts.base import Encoder
from pairsmith.core.parts.shape import Shape

__all__ = ["PixelEncoder"]


class PixelEncoder(Encoder):
    """Four 4 × 4 convolutions of stride 2, then a linear layer to `model.width` units."""

    name = "pixels"

    def misfit(self, shape: Shape) -> str | None:
        return None if shape.pixels else "pixels needs images that are read with --backbone none"

    def build(self, shape: Shape) -> None:
        below, right = (-side % 2 ** len(PIXEL_CHANNELS) for side in shape.frame[1:])
        self.network = nn.Sequential(
            nn.ZeroPad2d((0, right, 0, below)),
            *halvings(nn.Conv2d, shape.frame[0], *PIXEL_CHANNELS),
            nn.Flatten(),
            nn.Linear(math.prod(coarse(shape, PIXEL_CHANNELS)), shape.width),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x)
