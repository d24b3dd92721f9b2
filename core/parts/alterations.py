"""The altered images that a task can ask for."""

from collections.abc import Sequence

from torch import Tensor

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.images import CLEAN, Alteration
from pairsmith.core.parts.params import Setting
from pairsmith.core.parts.ranges import Choice, Interval

# Cached features and stored configs rely on these.
LEVELS = {"mask": (0.0, 0.25, 0.5, 0.75, 1.0), "noise": (0.0, 0.1, 0.3, 1.0, 3.0)}
AUGMENTATIONS = 4
PATCHES = 8
JIGSAWS = ((4, 6, 3, 8, 0, 7, 1, 2, 5), (7, 5, 8, 2, 6, 1, 4, 0, 3), (2, 8, 6, 7, 3, 0, 5, 4, 1))


def at_level(kind: str, level: float) -> Alteration:
    return Alteration(kind, float(level)) if level else CLEAN


def neighbours(kind: str, level: float) -> tuple[float, float]:
    """Return the stored levels just below and above `level`."""
    levels = LEVELS[kind]
    if level > levels[-1]:
        raise InputError(f"On images, {kind} goes up to {levels[-1]:g}, not {level:g}. Lower it.")
    return max(each for each in levels if each <= level), min(each for each in levels if each >= level)


def covering(kind: str, setting: Setting) -> list[Alteration]:
    """Return the alterations that every value of `setting` can be mixed from."""
    if isinstance(setting, Interval):
        values: Sequence[object] = [setting.low, setting.high, *(each for each in LEVELS[kind] if each in setting)]
    else:
        values = setting.options if isinstance(setting, Choice) else [setting]
    levels = {level for value in values for level in neighbours(kind, float(value))}  # type: ignore[arg-type]
    return [at_level(kind, level) for level in sorted(levels)]


def jigsaw(images: Tensor, member: float) -> Tensor:
    """Square images, with their 3 × 3 tiles in the order of jigsaw 1, 2 or 3."""
    side, shuffled = images.shape[-1] // 3, images.clone()
    tiles = [
        (..., slice(y * side, (y + 1) * side), slice(x * side, (x + 1) * side)) for y in range(3) for x in range(3)
    ]
    for tile, origin in zip(tiles, JIGSAWS[int(member) - 1], strict=True):
        shuffled[tile] = images[tiles[origin]]
    return shuffled


def family(kind: str) -> list[Alteration]:
    """The picture itself, and its three rotations or jigsaws."""
    return [at_level(kind, member) for member in range(4)]
