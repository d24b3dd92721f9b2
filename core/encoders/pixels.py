"""The encoders of pixels. They are one part, so that a search can choose among them."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pairsmith.core.model.convolutions import PIXEL_CHANNELS, THUMBNAIL_SIDE, coarse, halvings, shrunk
from pairsmith.core.model.networks import MLP, activate
from pairsmith.core.parts.base import Encoder
from pairsmith.core.parts.formulas import pixel_places
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import choice
from pairsmith.core.parts.shape import Shape

__all__ = ["PixelEncoder"]

KINDS = ("keypoints", "thumbnail", "linear", "conv")
KEYPOINT_CHANNELS = 16
#: A keypoint's row and column, and its map's mean and maximum.
VALUES_PER_KEYPOINT = 4


class Keypoints(nn.Module):
    """Two convolutions make maps, and a spatial softmax reads where each is active (Finn et al. 2016).

    Position then needs no learning. Each map's mean and maximum carry size and colour.
    """

    places: Tensor

    def __init__(self, channels: int, side: int, width: int) -> None:
        super().__init__()
        self._width = width
        self.edges = nn.Conv2d(channels, KEYPOINT_CHANNELS, 4, stride=2, padding=1)
        self.maps = nn.Conv2d(KEYPOINT_CHANNELS, math.ceil(width / VALUES_PER_KEYPOINT), 1)
        self.register_buffer("places", pixel_places(side // 2))

    def activity(self, images: Tensor) -> Tensor:
        """Return the maps, `[rows, keypoints, places]`."""
        # Convolutions of few channels are quicker with the channels last.
        hidden = activate(self.edges(images.contiguous(memory_format=torch.channels_last)))
        return self.maps(hidden).flatten(2).contiguous()

    def forward(self, images: Tensor) -> Tensor:
        maps = self.activity(images)
        positions = (maps.softmax(-1) @ self.places).flatten(1)
        return torch.cat([positions, activate(maps).mean(-1), maps.max(-1).values], dim=1)[:, : self._width]


class PixelEncoder(Encoder):
    """Keypoints; a 16 × 16 thumbnail through an MLP, or a linear map; or four convolutions (Locatello et al. 2019)."""

    name = "pixels"
    kind = Param("keypoints", choice(*KINDS), "keypoints read position, and a thumbnail appearance", options=KINDS)
    resolution = Param(32, about="the side that larger images are averaged down to; 0 keeps their own")

    def misfit(self, shape: Shape) -> str | None:
        if not shape.pixels:
            return "pixels needs images that are read with --backbone none"
        return "pixels.resolution must be 0, or at least 2" if self.resolution == 1 else None

    def build(self, shape: Shape) -> None:
        channels, side, _ = shape.frame
        self._side = min(side, self.resolution or side)
        self.network: nn.Module
        if self.kind == "keypoints":
            self.network = Keypoints(channels, self._side, shape.width)
        elif self.kind == "conv":
            padding = -self._side % 2 ** len(PIXEL_CHANNELS)
            last = coarse(replace(shape, frame=(channels, self._side, self._side)), PIXEL_CHANNELS)
            self.network = nn.Sequential(
                nn.ZeroPad2d((0, padding, 0, padding)),
                *halvings(nn.Conv2d, channels, *PIXEL_CHANNELS),
                nn.Flatten(),
                nn.Linear(math.prod(last), shape.width),
            )
        else:
            self._side = min(self._side, THUMBNAIL_SIDE)
            layers = [shape.width] * (1 if self.kind == "linear" else shape.depth)
            self.network = nn.Sequential(nn.Flatten(), MLP(channels * self._side**2, *layers))

    def forward(self, x: Tensor) -> Tensor:
        return self.network(shrunk(x, self._side))

    def activated(self, features: Tensor) -> Tensor:
        return features if self.kind in ("keypoints", "linear") else super().activated(features)

    def keypoints(self, x: Tensor) -> Tensor | None:
        """Return each keypoint's row and column, from −1 to 1, as `[rows, keypoints, 2]`; or None if it has none."""
        if not isinstance(self.network, Keypoints):
            return None
        return F.softmax(self.network.activity(shrunk(x, self._side)), dim=-1) @ self.network.places
