"""New images as the rows that a trained model takes."""

import math
import os
from collections.abc import Callable
from typing import Any

from PIL.Image import Image

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.holders import as_array, as_frame
from pairsmith.core.data.images import CHANNELS
from pairsmith.core.parts.shape import Shape
from pairsmith.core.vision.backbone import Backbone
from pairsmith.core.vision.extraction import extract
from pairsmith.core.vision.pictures import image_set_of, in_range, own_white
from pairsmith.core.vision.pixels import as_pixel_rows
from pairsmith.spaces.stored import DataCard


def refuse_ambiguous(data: DataCard | None, as_grey: tuple[int, ...]) -> None:
    """`as_grey` is the `[samples, slots]` that colour images would have, were their channels grey slots."""
    if data and data.slots > 1 and as_grey[1:] == (data.slots,):
        raise InputError(
            f"An array [samples, {as_grey[1]}, height, width] could hold colour images, or {as_grey[1]} grey ones "
            "for each sample. Put a channel axis last."
        )


def _holds_pixels(x: Any) -> bool:
    """Return whether `x` has a type or range of pixels, so that rows of the wrong width are not taken for an image."""
    return as_frame(x) is None and own_white(as_array("x", x)) is not None


def image_rows(x: Any, data: DataCard | None, shape: Shape, backbone: Callable[[], Backbone | None]) -> Any:
    """Return the pixels or backbone features of `x`, or `x` itself if it holds no images for this model."""
    card = data.backbone if data else None
    sizes, frame = tuple(getattr(x, "shape", ())), tuple(shape.frame)
    if card and shape.pixels:
        return as_pixel_rows(x, card)
    if card is None or (frame and sizes[-3:] == frame):
        return x
    alone = isinstance(x, str | os.PathLike | Image) or (len(sizes) == 3 and sizes[-1] in CHANNELS)
    if not alone and len(sizes) in (2, 3) and sizes[-1] != math.prod(card.output) and _holds_pixels(x):
        # These are no features, so they are one or several grey images without a channel axis.
        alone = len(sizes) == 2
        if not alone and sizes[0] in (3, 4):
            raise InputError(
                f"An array {list(sizes)} could be one colour image or {sizes[0]} grey ones. Put a channel axis last."
            )
        x = x[..., None]
    image_set = image_set_of([x] if alone else x, slotted=False, latents=bool(frame))
    if image_set is None or (network := backbone()) is None:
        return x
    if image_set.numbers.ndim == 1 and len(sizes) == 4 and sizes[-1] not in CHANNELS:
        refuse_ambiguous(data, sizes[:2])
    features = extract(in_range(image_set, card.white) if card.white else image_set, network)[0][0]
    return features[0] if alone else features
