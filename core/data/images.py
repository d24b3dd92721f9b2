"""What `Data` knows of the images behind its features."""

from typing import NamedTuple


class Alteration(NamedTuple):
    """One kind of change at one level, after augmentation number `draw` unless that is 0."""

    kind: str = "clean"
    level: float = 0.0
    draw: int = 0


CLEAN = Alteration()
