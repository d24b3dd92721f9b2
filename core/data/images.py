"""What `Data` knows of the images behind its features."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from pairsmith.core.data.source import BackboneCard

CHANNELS = (1, 3, 4)


class Alteration(NamedTuple):
    """One kind of change at one level, after augmentation number `draw` unless that is 0."""

    kind: str = "clean"
    level: float = 0.0
    draw: int = 0


CLEAN = Alteration()


class Extractor(Protocol):
    """The images themselves, with the backbone that turns them into features."""

    def altered(
        self, samples: np.ndarray, alterations: Sequence[Alteration], progress: bool, between: Callable[[], None]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return features `[alterations, samples, slots, features]`, and a hash of each image's pixels."""

    @property
    def card(self) -> BackboneCard: ...

    def weights(self) -> bytes:
        """Return the backbone's weights, as a safetensors file."""


@dataclass(frozen=True, eq=False)
class Images:
    """What is known of the images behind the features."""

    card: BackboneCard
    #: A hash of each image's pixels, `[samples, slots]`. Empty where the data holds the pixels themselves.
    digests: np.ndarray
    #: It stays with the process that read the data.
    extractor: Extractor | None = None
    #: The features of the training images under each alteration, `[samples, slots, features]`.
    altered: Mapping[Alteration, np.ndarray] = field(default_factory=dict)

    @property
    def identity(self) -> str:
        """A hash of the pixels and the backbone, since the features' last bits differ between devices."""
        return hashlib.sha256(self.card.fingerprint.encode() + self.digests.tobytes()).hexdigest()


def is_latent(shape: tuple[int, ...], dtype: np.dtype) -> bool:
    """Return whether one frame of this form is an image VAE's output, such as `[4, 64, 64]`."""
    return dtype.kind == "f" and len(shape) == 3 and shape[0] == 4 and shape[-1] not in CHANNELS
