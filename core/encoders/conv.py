"""The encoder of latent frames, such as a video VAE's `[4, 64, 64]`."""

import math

from torch import Tensor, nn

from pairsmith.core.model.convolutions import FRAME_CHANNELS, coarse
from pairsmith.core.parts.base import SLOPE, Encoder
from pairsmith.core.parts.shape import Shape

__all__ = ["ConvEncoder"]


class ConvEncoder(Encoder):
    """Two convolutions of stride 2, then a linear layer to `model.width` units."""

    name = "conv"

    def misfit(self, shape: Shape) -> str | None:
        return None if shape.frame else "conv needs latent frames, such as [4, 64, 64]"

    def build(self, shape: Shape) -> None:
        self.network = nn.Sequential(
            nn.Unflatten(1, tuple(shape.frame)),
            nn.Conv2d(shape.frame[0], FRAME_CHANNELS[0], 3, stride=2, padding=1),
            nn.LeakyReLU(SLOPE),
            nn.Conv2d(*FRAME_CHANNELS, 3, stride=2, padding=1),
            nn.LeakyReLU(SLOPE),
            nn.Flatten(),
            nn.Linear(math.prod(coarse(shape, FRAME_CHANNELS)), shape.width),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x.flatten(1))
