"""Pictures as the rows of their own pixels, where there is no backbone."""

import math
import os
from itertools import chain
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch.nn import functional as F

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.holders import as_array
from pairsmith.core.data.images import CHANNELS
from pairsmith.core.data.source import NO_BACKBONE, BackboneCard
from pairsmith.core.vision.pictures import Album, Picture, album_of, white_of

#: That of the field's benchmarks.
USUAL_SIZE = 64
SIZES = range(8, 513)


def _bands(picture: Picture, number: int) -> np.ndarray:
    """`[channels, height, width]`. An array keeps its channels and its values; a file is RGB."""
    array = picture.pixels() if picture.array is None else picture.array
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim != 3 or not array.size or array.dtype.kind not in "buif":
        raise InputError(f"Image {number} is no picture: it holds {array.dtype} of shape {array.shape}.")
    if array.dtype.kind == "f" and not (np.abs(array) <= np.finfo(np.float32).max).all():
        raise InputError(f"Image {number} has NaN or infinite pixels. Fill them in, or leave it out.")
    first, middle, last = array.shape
    # Two equal sides are the height and the width, however many the channels.
    channels_last = last in CHANNELS or (first not in CHANNELS and (first == middle or middle != last < first))
    array = array.transpose(2, 0, 1) if channels_last else array
    return array * np.uint8(255) if array.dtype.kind == "b" else array


def _fitted(image: np.ndarray, card: BackboneCard, number: int) -> np.ndarray:
    """With the card's range, channels and size."""
    (channels, size, _), white = card.output, card.white or 1
    # Bytes, and floats up to 1, say their own range.
    shares = image.dtype.kind == "f" and image.min() >= 0 and image.max() <= 1
    if (own := 255 if image.dtype == np.uint8 else 1 if shares else white) != white:
        image = image * np.float32(white / own)
    if len(image) != channels:
        if {len(image), channels} != {1, 3} or (image != image[0]).any():
            raise InputError(f"Image {number} has {len(image)} channels where {channels} are expected.")
        image = image[:1].repeat(channels, axis=0)
    if image.shape[1:] == (size, size):
        return image
    whole = torch.from_numpy(image.astype(np.float32))[None]
    return F.interpolate(whole, (size, size), mode="bilinear", antialias=True)[0].numpy()


def pixel_card(album: Album, size: int | None) -> BackboneCard:
    """The first picture settles the channels and the range."""
    number = album.numbers.ravel()[:1]
    first = _bands(next(album.pictures(number)), number[0])
    if size is not None and size not in SIZES:
        raise InputError(f"--image-size must be a whole number from {SIZES[0]} to {SIZES[-1]}, not {size!r}.")
    size, white = int(size or max(SIZES[0], min(USUAL_SIZE, max(first.shape[1:])))), white_of(first.dtype)
    mean, sd = (0.0,) * len(first), (1 / white,) * len(first)
    return BackboneCard(NO_BACKBONE, size, mean, sd, (len(first), size, size), NO_BACKBONE, white=white)


def pixel_rows(album: Album, card: BackboneCard) -> np.ndarray:
    """`[*album's shape, features]`: uint8 if the pictures are, and else float32."""
    numbers, width = album.numbers.ravel(), math.prod(card.output)
    advice = "Use --subset, or a smaller --image-size."
    limits.require_within(len(numbers) * width, limits.VALUES, "values", "The set of images", advice)
    order = np.argsort(numbers, kind="stable")
    images = map(_bands, album.pictures(numbers[order]), numbers[order])
    first = next(images)
    rows = np.empty((len(numbers), width), np.uint8 if first.dtype == np.uint8 and card.white == 255 else np.float32)
    for row, image in zip(order, chain([first], images), strict=True):
        image = _fitted(image, card, numbers[row]).ravel()
        if rows.dtype == np.uint8 != image.dtype and not 0 <= (image := image.round()).min() <= image.max() <= 255:
            raise InputError(f"Image {numbers[row]} has pixels beyond the 0 to 255 of the first. Give all one type.")
        rows[row] = image
    return rows.reshape(*album.numbers.shape, width)


def as_pixel_rows(x: Any, card: BackboneCard) -> Any:
    """New images as those of training. Rows that are flat already stay as they are."""
    if isinstance(x, str | os.PathLike | Image):
        return as_pixel_rows([x], card)[0]
    x = as_array("x", x) if hasattr(x, "shape") else x
    shape: tuple[int, ...] = x.shape if isinstance(x, np.ndarray) and x.dtype.kind not in "OU" else ()
    if len(shape) < 2 or shape[-1] == math.prod(card.output):
        album = None if shape else album_of(x, slotted=False, latents=False, banded=True)
        return x if album is None else pixel_rows(album, card)
    # A model of grey images takes them without a channel axis too.
    bare = card.output[0] == 1 and shape[-1] not in CHANNELS and shape[1:][-3:-2] != (1,)
    axes = 2 if bare or len(shape) == 2 else 3
    album = album_of([*x.reshape(-1, *shape[-axes:])], slotted=False, latents=False, banded=True)
    return x if album is None else pixel_rows(album, card).reshape(*shape[:-axes], -1)
