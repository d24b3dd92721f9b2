"""Altering the pixels of a batch, afresh at each step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from pairsmith.core.data.images import CLEAN, Alteration
from pairsmith.core.parts.alterations import PATCHES, jigsaw


@dataclass(frozen=True)
class Pixels:
    """Scaled images `[samples, slots, channels, size, size]`. It answers as `Originals` does, with flat rows."""

    images: Tensor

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
