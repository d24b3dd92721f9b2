"""The frame encoder and decoder for image-shaped observations, such as a video's `[4, 64, 64]` latents."""

import math
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from pairsmith.core.model.networks import MLP, activate
from pairsmith.core.parts.base import SLOPE, Encoder
from pairsmith.core.parts.decoder import Decoder
from pairsmith.core.parts.shape import Shape

# Two halvings of 64 × 64 then leave 2,048 values, as in CausalVerse's model.
CHANNELS = (16, 8)
# The most that are held at once.
JACOBIAN_ENTRIES = 2**23


def _coarse(shape: Shape) -> tuple[int, ...]:
    return (CHANNELS[1], *(math.ceil(side / 4) for side in shape.frame[1:]))


class ConvEncoder(Encoder):
    """Two convolutions of stride 2, then a linear layer to `model.width` units."""

    name = "conv"

    def misfit(self, shape: Shape) -> str | None:
        return None if shape.frame else "conv needs latent frames, such as [4, 64, 64]"

    def build(self, shape: Shape) -> None:
        self.network = nn.Sequential(
            nn.Unflatten(1, tuple(shape.frame)),
            nn.Conv2d(shape.frame[0], CHANNELS[0], 3, stride=2, padding=1),
            nn.LeakyReLU(SLOPE),
            nn.Conv2d(*CHANNELS, 3, stride=2, padding=1),
            nn.LeakyReLU(SLOPE),
            nn.Flatten(),
            nn.Linear(math.prod(_coarse(shape)), shape.width),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x.flatten(1))


class ConvDecoder(Decoder):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self._height, self._width = shape.frame[1:]
        self._values = shape.features
        self.head = MLP(shape.window, *[shape.width] * max(shape.depth - 1, 1))
        self.output = self._upsampling(shape)

    def _upsampling(self, shape: Shape) -> nn.Module:
        return nn.Sequential(
            nn.Linear(shape.width, math.prod(_coarse(shape))),
            nn.LeakyReLU(SLOPE),
            nn.Unflatten(1, _coarse(shape)),
            nn.ConvTranspose2d(CHANNELS[1], CHANNELS[0], 4, stride=2, padding=1),
            nn.LeakyReLU(SLOPE),
            nn.ConvTranspose2d(CHANNELS[0], shape.frame[0], 4, stride=2, padding=1),
        )

    def features(self, window: Tensor) -> Tensor:
        return self.head(window)

    def frame(self, features: Tensor) -> Tensor:
        return self.output(activate(features))[..., : self._height, : self._width].flatten(1)

    def jacobian_norm(self, window: Tensor) -> Tensor:
        """A few rows at a time, each piece computed again for the gradient: all at once can take over 10 GB."""
        pieces = window.split(max(1, JACOBIAN_ENTRIES // (window.shape[1] * self._values)))
        if len(pieces) == 1:
            return super().jacobian_norm(window)
        of_piece = partial(checkpoint, super().jacobian_norm, use_reentrant=False, preserve_rng_state=False)
        return torch.stack([of_piece(piece) * len(piece) for piece in pieces]).sum() / len(window)
