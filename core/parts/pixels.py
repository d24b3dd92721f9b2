"""Altering the pixels of a batch, afresh at each step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from pairsmith.core.data.images import CLEAN, Alteration
from pairsmith.core.parts.alterations import PATCHES, jigsaw
from pairsmith.core.parts.formulas import one_hot


def _recoloured(images: Tensor, angle: Tensor, gain: Tensor) -> Tensor:
    """Turn each image's colours about the grey axis by `angle`, and stretch them away from it by `gain`."""
    grey = images.new_full((3, 3), 1 / 3)
    identity = torch.eye(3, device=images.device, dtype=images.dtype)
    quarter_turn = (identity.roll(1, 0) - identity.roll(-1, 0)) / 3**0.5
    angle, gain = angle[:, None, None], gain[:, None, None]
    matrices = grey + gain * (angle.cos() * (identity - grey) + angle.sin() * quarter_turn)
    return (matrices @ images.flatten(2)).view_as(images)


@dataclass(frozen=True)
class Pixels:
    """Scaled images `[samples, slots, channels, size, size]`. It answers as `Originals` does, with flat rows."""

    images: Tensor
    #: The scaled values of black and of white in each channel, `[channels, 1, 1]`.
    black: Tensor
    white: Tensor

    def _uniform(self, *shape: int) -> Tensor:
        return torch.rand(*self.images.shape[:2], *shape, device=self.images.device, dtype=self.images.dtype)

    def with_slots(self, samples: Tensor, slots: Tensor) -> Self:
        return replace(self, images=self.images[samples, slots])

    def _moved(self, how: Alteration) -> Tensor:
        if how == CLEAN:
            return self.images
        return self.images.rot90(int(how.level), (3, 4)) if how.kind == "rotation" else jigsaw(self.images, how.level)

    def under(self, options: Sequence[Alteration], chosen: Tensor) -> Tensor:
        """Each image under the rotation or jigsaw that is `chosen` for it."""
        every = torch.stack([self._moved(how).flatten(2) for how in options], dim=2)
        return every.take_along_dim(chosen[..., None, None], dim=2)[:, :, 0]

    def at(self, kind: str, level: float) -> Tensor:
        """With noise of sd `level`, or with that share of a grid of patches set to the mean colour."""
        if kind == "noise":
            return (self.images + level * torch.randn_like(self.images)).flatten(2)
        size = self.images.shape[-1]
        patch = torch.arange(size, device=self.images.device) * PATCHES // size
        shown = self._uniform(1, PATCHES, PATCHES) >= level
        return (self.images * shown[..., patch, :][..., patch]).flatten(2)

    def with_one_change(self, strength: float) -> Tensor:
        """Return each image moved across or down, zoomed, brightened, or changed in hue or saturation: one of these."""
        span = (self.white - self.black).clamp(min=1e-6)
        images = (self.images.flatten(0, 1) - self.black) / span
        in_colour = images.shape[1] == 3
        kind = torch.randint(6 if in_colour else 4, (len(images),), device=images.device)
        amount = strength * (2 * self._uniform().flatten() - 1)
        across, down, zoom, light, hue, saturation = (one_hot(kind, 6) * amount[:, None]).T
        side, zero = (0.3 * zoom).exp(), torch.zeros_like(zoom)
        warp = torch.stack([side, zero, 0.3 * across, zero, side, 0.3 * down], dim=1).view(-1, 2, 3)
        grid = F.affine_grid(warp, list(images.shape), align_corners=False)
        images = F.grid_sample(images, grid, padding_mode="border", align_corners=False)
        images = images * (0.3 * light).exp().view(-1, 1, 1, 1)
        if in_colour:
            images = _recoloured(images, torch.pi * hue, (0.5 * saturation).exp())
        return (images * span + self.black).reshape(*self.images.shape[:2], -1)

    def augmented(self) -> tuple[Self, Tensor]:
        """A crop to 80–100%, contrast, brightness and slight noise, as before a backbone."""
        images = self.images.flatten(0, 1)
        share, left, top, contrast, brightness = self._uniform(5).flatten(0, 1).T
        side, zero = 0.8 + 0.2 * share, torch.zeros_like(share)
        crop = torch.stack([side, zero, (1 - side) * (2 * left - 1), zero, side, (1 - side) * (2 * top - 1)], dim=1)
        grid = F.affine_grid(crop.view(-1, 2, 3), list(images.shape), align_corners=False)
        rows = F.grid_sample(images, grid, padding_mode="border", align_corners=False).flatten(1)
        rows = rows * (0.8 + 0.4 * contrast[:, None]) + 0.8 * (brightness[:, None] - 0.5) + 0.1 * torch.randn_like(rows)
        return replace(self, images=rows.reshape(self.images.shape)), rows.unflatten(0, self.images.shape[:2])
