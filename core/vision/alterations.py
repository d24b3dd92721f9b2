"""What can be done to a picture before the backbone sees it."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pairsmith.core.data.images import CLEAN, Alteration
from pairsmith.core.parts.alterations import AUGMENTATIONS, PATCHES, jigsaw

# Cached features and stored configs rely on these recipes. A changed recipe needs a new kind.


def _augmented(image: Tensor, random: torch.Generator) -> Tensor:
    size = image.shape[-1]
    share, top, left, contrast, brightness = torch.rand(5, generator=random).tolist()
    side = round(size * (0.8 + 0.2 * share))
    y, x = (int(at * (size - side + 1)) for at in (top, left))
    crop = F.interpolate(image[None, :, y : y + side, x : x + side], size, mode="bilinear")[0]
    return crop * (0.8 + 0.4 * contrast) + 0.8 * (brightness - 0.5) + 0.1 * torch.randn(crop.shape, generator=random)


def _masked(image: Tensor, ratio: float, random: torch.Generator) -> Tensor:
    shown = (torch.randperm(PATCHES**2, generator=random) >= round(ratio * PATCHES**2)).view(PATCHES, PATCHES)
    patch = torch.arange(image.shape[-1]) * PATCHES // image.shape[-1]
    return image * shown[patch][:, patch]


def alter(image: Tensor, alteration: Alteration, digest: bytes) -> Tensor:
    """Change a normalised `[3, size, size]` picture. Its `digest` seeds the change, so a cache can hold it."""
    if alteration == CLEAN:
        return image
    kind, level, draw = alteration
    seed = int.from_bytes(digest[:4])
    if draw:
        image = _augmented(image, torch.Generator().manual_seed(seed + draw))
    random = torch.Generator().manual_seed(seed + 10 * round(1000 * level) + draw + AUGMENTATIONS + 1)
    if kind == "mask":
        return _masked(image, level, random)
    if kind == "noise":
        return image + level * torch.randn(image.shape, generator=random)
    if kind == "rotation":
        return image.rot90(int(level), (1, 2))
    return jigsaw(image, level) if kind == "jigsaw" else image
