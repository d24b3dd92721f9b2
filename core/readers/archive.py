"""A file that holds arrays by key."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError, listing, unknown
from pairsmith.core.data.holders import as_array
from pairsmith.core.data.images import CHANNELS, is_latent
from pairsmith.core.vision import pictures


def _has_samples_last(shape: tuple[int, ...]) -> bool:
    """Return whether images are `[height, width, channels, samples]` or `[side, side, samples]`, as in MATLAB."""
    if len(shape) not in (3, 4) or min(shape[0], shape[1], shape[-1]) <= max(CHANNELS):
        return False
    return shape[2] in CHANNELS if len(shape) == 4 else shape[0] == shape[1] != shape[2]


class Archive:
    """A format of this kind gives `form` and `load`, and `entries` if it can read part of an array."""

    def __init__(self, path: Path, members: Mapping[str, str]) -> None:
        #: Each key, and where it is stored.
        self.path, self.members = path, members
        self.unread = set(members)
        #: Whether each column of a matrix is a sample.
        self.is_turned = False
        self._bytes: dict[str, int] = {}

    def form(self, key: str) -> tuple[tuple[int, ...], np.dtype]:
        """Return the shape and type of an array, without reading it."""
        raise NotImplementedError

    def load(self, key: str) -> Any:
        """Return an array, which may be sparse."""
        raise NotImplementedError

    def streams(self, key: str) -> bool:
        return False

    def entries(self, key: str, leading: int, wanted: np.ndarray) -> Iterator[np.ndarray]:
        """Where it `streams`, yield the entries of the first `leading` axes that have these ascending numbers."""
        raise NotImplementedError

    def member(self, key: str) -> str:
        if key not in self.members:
            raise unknown("key", key, self.members, f"for {self.path}")
        self.unread.discard(key)
        return self.members[key]

    def shape(self, key: str) -> tuple[int, ...]:
        shape = self.form(key)[0]
        if self.is_turned and len(shape) > 2 and key != "graph":
            raise InputError(f"--transpose turns matrices, but '{key}' of {self.path} has {len(shape)} axes.")
        return shape[::-1] if self.is_turned and key != "graph" else shape

    def array(self, key: str) -> np.ndarray:
        shape, dtype = self.shape(key), self.form(key)[1]
        what = f"'{key}' of {self.path}"
        limits.require_few_values(math.prod(shape), what)
        self._bytes[key] = math.prod(shape) * dtype.itemsize
        if len(self._bytes) > 1:
            what += ", unpacked with the arrays before it,"
        limits.require_few_bytes(sum(self._bytes.values()), what)
        values = as_array(f"'{key}'", self.load(key))
        return values.T if self.is_turned and key != "graph" else values

    def images(self, key: str, slotted: bool, banded: bool) -> tuple[np.ndarray, pictures.Pictures | None]:
        """Return an array of pictures, or their numbers if they can stay on disk. `banded` ones have any channels."""
        shape, dtype = self.shape(key), self.form(key)[1]
        if _has_samples_last(shape) and not slotted:
            return np.moveaxis(self.array(key), -1, 0), None
        leading = pictures.leading_axes(shape, slotted, banded)
        grid, frame = shape[:leading], shape[leading:]
        if not self.streams(key) or dtype.kind not in "buif" or (is_latent(frame, dtype) and not banded):
            return self.array(key), None
        size = math.prod(shape[1:]) * dtype.itemsize
        limits.require_within(size, limits.IMAGE_BYTES, "bytes", f"A sample of {self.path}", "Scale it down.")
        limits.require_within(math.prod(grid), limits.IMAGES, "images", self.path, "Save fewer.")

        def streamed(wanted: np.ndarray) -> Iterator[pictures.Picture]:
            for number, pixels in zip(wanted, self.entries(key, leading, wanted), strict=True):
                yield pictures.from_array(pixels, f"Image {number} of '{key}'")

        return np.arange(math.prod(grid)).reshape(grid), streamed

    def joined(self, keys: tuple[str, ...]) -> tuple[np.ndarray, list[str]]:
        """Return several keys side by side, and a name for each column."""
        arrays = [np.atleast_1d(self.array(key)) for key in keys]
        arrays = [array[:, None] if array.ndim == 1 else array for array in arrays]
        if len({array.shape[:-1] for array in arrays}) > 1:
            shapes = listing(f"{key} {array.shape}" for key, array in zip(keys, arrays, strict=True))
            raise InputError(f"Keys of {self.path} that go together differ in length: {shapes}.")
        stems = [Path(key).stem if key.endswith(".npy") else key for key in keys]
        names = [
            stem if array.shape[-1] == 1 else f"{stem}{column}"
            for stem, array in zip(stems, arrays, strict=True)
            for column in range(array.shape[-1])
        ]
        return np.concatenate(arrays, axis=-1), names

    def together(self, keys: tuple[str, ...]) -> np.ndarray:
        """Return one key's array as it is, or several side by side."""
        return self.joined(keys)[0] if keys[1:] else self.array(*keys)
