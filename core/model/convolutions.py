"""What the convolutional encoders and their decoders share."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pairsmith.core.parts.base import SLOPE
from pairsmith.core.parts.shape import Shape

#: For latent frames. Two halvings of 64 × 64 then leave 2,048 values, as in CausalVerse's model.
FRAME_CHANNELS = (16, 8)
#: For pixels, as in disentanglement benchmarks (Locatello et al. 2019).
PIXEL_CHANNELS = (32, 32, 64, 64)
THUMBNAIL_SIDE = 16


def shrunk(images: Tensor, side: int) -> Tensor:
    """Return square images averaged down to `side`."""
    if images.shape[-1] == side:
        return images
    if images.shape[-1] % side == 0:
        return F.avg_pool2d(images, images.shape[-1] // side)
    # Adaptive pooling, written as a product, which ONNX can hold.
    whole = images.shape[-1]
    cells, pixels = torch.arange(side, device=images.device)[:, None], torch.arange(whole, device=images.device)
    covers = (((pixels + 1) * side > cells * whole) & (pixels * side < (cells + 1) * whole)).to(images.dtype)
    weights = covers / covers.sum(1, keepdim=True)
    return weights @ images @ weights.T


def coarse(shape: Shape, channels: Sequence[int]) -> tuple[int, ...]:
    """Return the shape of a frame after one convolution of stride 2 for each of `channels`."""
    return (channels[-1], *(math.ceil(side / 2 ** len(channels)) for side in shape.frame[1:]))


def halvings(kind: type[nn.Conv2d | nn.ConvTranspose2d], *channels: int) -> list[nn.Module]:
    """Return 4 × 4 convolutions of stride 2 through `channels`, each followed by LeakyReLU."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(channels):
        layers += [kind(inputs, outputs, 4, stride=2, padding=1), nn.LeakyReLU(SLOPE)]
    return layers
