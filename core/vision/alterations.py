"""What can be done to a picture before the backbone sees it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from pairsmith.core._utils.errors import InputError
from pairsmith.core.parts.params import Setting
from pairsmith.core.parts.ranges import Choice, Interval

# Cached features and stored configs rely on these recipes. A changed recipe needs a new kind.
LEVELS = {"mask": (0.0, 0.25, 0.5, 0.75, 1.0), "noise": (0.0, 0.1, 0.3, 1.0, 3.0)}
PATCHES = 8
JIGSAWS = ((4, 6, 3, 8, 0, 7, 1, 2, 5), (7, 5, 8, 2, 6, 1, 4, 0, 3), (2, 8, 6, 7, 3, 0, 5, 4, 1))
AUGMENTATIONS = 4


class Alteration(NamedTuple):
    """One kind of change at one level, after augmentation number `draw` unless that is 0."""

    kind: str = "clean"
    level: float = 0.0
    draw: int = 0


CLEAN = Alteration()


def at_level(kind: str, level: float) -> Alteration:
    return Alteration(kind, float(level)) if level else CLEAN


def neighbours(kind: str, level: float) -> tuple[float, float]:
    """The banked levels just below and above `level`."""
    levels = LEVELS[kind]
    if level > levels[-1]:
        raise InputError(f"On images, {kind} goes up to {levels[-1]:g}, not {level:g}. Lower it.")
    return max(each for each in levels if each <= level), min(each for each in levels if each >= level)


def covering(kind: str, setting: Setting) -> list[Alteration]:
    """The banks that every value of `setting` can be mixed from."""
    if isinstance(setting, Interval):
        values: Sequence[object] = [setting.low, setting.high, *(each for each in LEVELS[kind] if each in setting)]
    else:
        values = setting.options if isinstance(setting, Choice) else [setting]
    levels = {level for value in values for level in neighbours(kind, float(value))}  # type: ignore[arg-type]
    return [at_level(kind, level) for level in sorted(levels)]


def family(kind: str) -> list[Alteration]:
    """The picture itself, and its three rotations or jigsaws."""
    return [at_level(kind, member) for member in range(4)]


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


def _jigsaw(image: Tensor, order: Sequence[int]) -> Tensor:
    side, shuffled = image.shape[-1] // 3, image.clone()
    tiles = [
        (..., slice(y * side, (y + 1) * side), slice(x * side, (x + 1) * side)) for y in range(3) for x in range(3)
    ]
    for tile, origin in zip(tiles, order, strict=True):
        shuffled[tile] = image[tiles[origin]]
    return shuffled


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
    return _jigsaw(image, JIGSAWS[int(level) - 1]) if kind == "jigsaw" else image
