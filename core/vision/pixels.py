"""Pictures as the rows of their own pixels, where there is no backbone."""

import math
import os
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
from pairsmith.core.vision.pictures import ImageSet, Picture, image_set_of, own_white, rgb, white_of

#: That of the field's benchmarks.
USUAL_SIZE = 64
SIZES = range(8, 513)
#: Whole numbers that stay below this are counts, and not levels of brightness.
DARKEST_WHITE = 32


def _bands(picture: Picture) -> np.ndarray:
    """Return the stored values as `[channels, height, width]`."""
    array = picture.values()
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim != 3 or not array.size or array.dtype.kind not in "buif":
        raise InputError(f"{picture.where} is no picture: it holds {array.dtype} of shape {array.shape}.")
    if array.dtype.kind == "f" and not (np.abs(array) <= np.finfo(np.float32).max).all():
        raise InputError(f"{picture.where} has NaN or infinite pixels. Fill them in, or leave it out.")
    first, middle, last = array.shape
    # Two equal sides are the height and the width, however many the channels.
    channels_last = last in CHANNELS or (first not in CHANNELS and (first == middle or middle != last < first))
    array = array.transpose(2, 0, 1) if channels_last else array
    limits.require_few_pixels(array[0].size, picture.where)
    return array * np.uint8(255) if array.dtype.kind == "b" else array


def _fitted(picture: Picture, card: BackboneCard) -> np.ndarray:
    """Return `picture` with the card's range, channels and size, whichever type and file it came in."""
    image, (channels, size, _), white = _bands(picture), card.output, card.white or 1
    if len(image) == 4 and channels in (1, 3):
        image = rgb(image.transpose(1, 2, 0), picture.where).transpose(2, 0, 1)
    if (own := own_white(image) or white) != white:
        image = image * np.float32(white / own)
    if len(image) != channels:
        if {len(image), channels} != {1, 3} or (image != image[0]).any():
            raise InputError(f"{picture.where} has {len(image)} channels where {channels} are expected.")
        image = image[:1].repeat(channels, axis=0)
    # A model that was trained on bytes has only ever seen whole numbers.
    if white == 255 and image.dtype.kind == "f":
        image = image.round()
    if image.shape[1:] == (size, size):
        return image
    whole = torch.from_numpy(image.astype(np.float32))[None]
    return F.interpolate(whole, (size, size), mode="bilinear", antialias=True)[0].numpy()


def _card(channels: int, size: int, white: int) -> BackboneCard:
    mean, sd = (0.0,) * channels, (1 / white,) * channels
    return BackboneCard(NO_BACKBONE, size, mean, sd, (channels, size, size), NO_BACKBONE, white=white)


def _pixel_rows(image_set: ImageSet, card: BackboneCard, dtype: type) -> np.ndarray:
    """Return `[*numbers' shape, features]`."""
    numbers, width = image_set.numbers.ravel(), math.prod(card.output)
    advice = "Use --subset, or a smaller --image-size."
    limits.require_within(len(numbers) * width, limits.VALUES, "values", "The set of images", advice)
    order = np.argsort(numbers, kind="stable")
    rows: np.ndarray = np.empty((len(numbers), width), dtype)
    for row, picture in zip(order, image_set.pictures(numbers[order]), strict=True):
        image = _fitted(picture, card).ravel()
        if card.white == 255 and image.dtype.kind == "f":
            image = image.round()
        if dtype == np.uint8 != image.dtype and not 0 <= image.min() <= image.max() <= 255:
            raise InputError(f"{picture.where} has pixels beyond the 0 to 255 of the first. Give all one type.")
        rows[row] = image
    return rows.reshape(*image_set.numbers.shape, width)


def training_pixels(image_set: ImageSet, size: int | None) -> tuple[np.ndarray, BackboneCard]:
    """Return the pixels as rows, and how they were made. The first picture settles the channels and the type."""
    if size is not None and size not in SIZES:
        raise InputError(f"--image-size must be a whole number from {SIZES[0]} to {SIZES[-1]}, not {size!r}.")
    picture = next(image_set.pictures(image_set.numbers.ravel()[:1]))
    first = _bands(picture) if picture.is_array else picture.pixels().transpose(2, 0, 1)
    size = int(size or max(SIZES[0], min(USUAL_SIZE, max(first.shape[1:]))))
    card = _card(len(first), size, white_of(first.dtype))
    if first.dtype.kind == "f" and first.min() >= 0 and first.max() > DARKEST_WHITE and not (first % 1).any():
        # Bytes, or 16-bit values, that were cast to floats.
        card = _card(len(first), size, 255 if first.max() <= 255 else 65535)
    return _pixel_rows(image_set, card, np.uint8 if first.dtype == np.uint8 else np.float32), card


def as_pixel_rows(x: Any, card: BackboneCard) -> Any:
    """Return new images as the rows that training would make of them. Rows that are flat already stay as they are."""
    if isinstance(x, str | os.PathLike | Image):
        return as_pixel_rows([x], card)[0]
    x = as_array("x", x) if hasattr(x, "shape") else x
    shape: tuple[int, ...] = x.shape if isinstance(x, np.ndarray) and x.dtype.kind not in "OU" else ()
    if len(shape) < 2 or shape[-1] == math.prod(card.output):
        image_set = None if shape else image_set_of(x, slotted=False, latents=False, banded=True)
        return x if image_set is None else _pixel_rows(image_set, card, np.float32)
    # A model of grey images takes them without a channel axis too.
    bare = card.output[0] == 1 and shape[-1] not in CHANNELS and shape[1:][-3:-2] != (1,)
    axes = 2 if bare or len(shape) == 2 else 3
    image_set = image_set_of([*x.reshape(-1, *shape[-axes:])], slotted=False, latents=False, banded=True)
    return x if image_set is None else _pixel_rows(image_set, card, np.float32).reshape(*shape[:-axes], -1)
