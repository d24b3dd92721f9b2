"""The encoder and decoder that disentanglement benchmarks train on pixels (Locatello et al. 2019)."""

import math
from itertools import pairwise

from torch import Tensor, nn

from pairsmith.core.data.dataset import Data
from pairsmith.core.model.convolution import ConvDecoder, ConvEncoder
from pairsmith.core.model.shared import MLPEncoder
from pairsmith.core.parts.base import SLOPE, Encoder
from pairsmith.core.parts.shape import Shape

CHANNELS = (32, 32, 64, 64)
SHRINKING = 2 ** len(CHANNELS)


def _coarse(shape: Shape) -> tuple[int, ...]:
    return (CHANNELS[-1], *(math.ceil(side / SHRINKING) for side in shape.frame[1:]))


def _convolutions(kind: type[nn.Conv2d | nn.ConvTranspose2d], *channels: int) -> list[nn.Module]:
    layers = (kind(inputs, outputs, 4, stride=2, padding=1) for inputs, outputs in pairwise(channels))
    return [each for layer in layers for each in (layer, nn.LeakyReLU(SLOPE))]


class PixelEncoder(Encoder):
    """Four 4 × 4 convolutions of stride 2, then a linear layer to `model.width` units."""

    name = "pixels"

    def misfit(self, shape: Shape) -> str | None:
        return None if shape.pixels else "pixels needs images that are read with --backbone none"

    def build(self, shape: Shape) -> None:
        below, right = (-side % SHRINKING for side in shape.frame[1:])
        self.network = nn.Sequential(
            nn.ZeroPad2d((0, right, 0, below)),
            *_convolutions(nn.Conv2d, shape.frame[0], *CHANNELS),
            nn.Flatten(),
            nn.Linear(math.prod(_coarse(shape)), shape.width),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x)


class PixelDecoder(ConvDecoder):
    def _upsampling(self, shape: Shape) -> nn.Module:
        return nn.Sequential(
            nn.Linear(shape.width, math.prod(_coarse(shape))),
            nn.LeakyReLU(SLOPE),
            nn.Unflatten(1, _coarse(shape)),
            *_convolutions(nn.ConvTranspose2d, *CHANNELS[::-1], shape.frame[0])[:-1],
        )


def usual_encoder(data: Data) -> Encoder:
    return PixelEncoder() if data.pixels else ConvEncoder() if data.frame else MLPEncoder()
