"""Pictures that are read one at a time, from files, bytes or arrays."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.holders import as_array
from pairsmith.core.data.images import CHANNELS, is_latent

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".ppm", ".pgm")
#: Pillow knows more, but hands some to other programs, and cannot tell the size of others before it decodes them.
FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF", "PPM")


@dataclass(frozen=True)
class Picture:
    #: A hash of the stored content, which is known without decoding it.
    digest: bytes
    #: Returns the values as they are stored, in any type and with any channels.
    values: Callable[[], np.ndarray]
    #: What messages call it.
    where: str
    is_array: bool = False

    def pixels(self) -> np.ndarray:
        """Return `[height, width, 3]`: uint8, or float32 from 0 to 1."""
        return rgb(self.values(), self.where)


#: Gives the pictures with the given numbers, which ascend.
Pictures = Callable[[np.ndarray], Iterator[Picture]]


@dataclass(frozen=True)
class ImageSet:
    """Pictures, and the number of the one in each slot of each sample, `[samples]` or `[samples, slots]`."""

    pictures: Pictures
    numbers: np.ndarray


def array_digest(array: np.ndarray) -> bytes:
    return hashlib.sha256(f"{array.dtype.str}{array.shape}".encode() + array.tobytes()).digest()


def white_of(dtype: np.dtype) -> int:
    return 65535 if dtype.kind == "u" and dtype.itemsize == 2 else 1 if dtype.kind in "bf" else 255


def own_white(array: np.ndarray) -> int | None:
    """Return the value that means white, if `array` itself tells: by a type that files have, or as floats up to 1."""
    if array.dtype.kind == "f":
        return 1 if array.min() >= 0 and array.max() <= 1 else None
    return white_of(array.dtype) if array.dtype.kind in "bu" and array.dtype.itemsize <= 2 else None


def rgb(array: np.ndarray, where: str) -> np.ndarray:
    """Return any one picture as `[height, width, 3]`. What is transparent shows white."""
    if array.ndim == 3 and array.shape[-1] not in CHANNELS and array.shape[0] in CHANNELS:
        array = array.transpose(1, 2, 0)
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim != 3 or array.shape[-1] not in CHANNELS or not array.size or array.dtype.kind not in "buif":
        raise InputError(
            f"{where} is not a grey, RGB or RGBA picture: it holds {array.dtype} of shape {array.shape}. "
            "For other channels, train on the pixels with --backbone none."
        )
    limits.require_few_pixels(array[..., 0].size, where)
    white = white_of(array.dtype)
    if array.dtype != np.uint8 and not (array.min() >= 0 and array.max() <= white):
        raise InputError(
            f"{where} has {array.dtype} pixels from {array.min():g} to {array.max():g}. "
            "Give uint8, uint16, or floats from 0 to 1."
        )
    if array.shape[-1] == 4 and array[..., 3].min() < white:
        shares = (array / white).astype(np.float32)
        return 1 - shares[..., 3:] * (1 - shares[..., :3])
    colours = array[..., :3].astype(np.uint8) if white == 255 else (array[..., :3] / white).astype(np.float32)
    return colours if colours.shape[-1] == 3 else colours.repeat(3, axis=-1)


def _values_of(image: Image.Image, where: str) -> np.ndarray:
    limits.require_few_pixels(image.width * image.height, where)
    # A camera's JPEG may hold a preview as a second frame.
    if getattr(image, "is_animated", False) and image.format != "MPO":
        raise InputError(f"{where} holds several frames. Save each as a file, or all as one array.")
    image = ImageOps.exif_transpose(image)
    if image.mode == "F" or image.mode.startswith("I;16"):
        return np.asarray(image)
    if image.mode == "I":
        values = np.asarray(image)
        return values.astype(np.uint16) if values.min() >= 0 and values.max() < 2**16 else values
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def from_bytes(content: bytes, where: str) -> Picture:
    def values() -> np.ndarray:
        try:
            return _values_of(Image.open(io.BytesIO(content), formats=FORMATS), where)
        except InputError:
            raise
        except Image.DecompressionBombError:
            raise InputError(f"{where} is too large: the limit is {limits.PIXELS:,} pixels. Scale it down.") from None
        except (OSError, ValueError, SyntaxError, EOFError):
            raise InputError(f"{where} is truncated, damaged or not an image. Replace it, or leave it out.") from None

    return Picture(hashlib.sha256(content).digest(), values, where)


def content_of(path: Path, where: str) -> bytes:
    """Return the bytes of an image or video file."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot read {where}: it is not a plain file.")
        limits.require_within(path.stat().st_size, limits.IMAGE_BYTES, "bytes", where, "Scale it down.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {where}: {error.strerror}.") from None


def from_file(path: Path, where: str) -> Picture:
    return from_bytes(content_of(path, where), where)


def from_array(array: np.ndarray, where: str) -> Picture:
    return Picture(array_digest(array), lambda: array, where, is_array=True)


def _in_range(picture: Picture, white: int) -> Picture:
    if not picture.is_array:
        return picture
    array = picture.values()
    if array.dtype.kind not in "uif" or not array.size or own_white(array) or white == 1:
        return picture
    if not 0 <= array.min() <= array.max() <= white:
        return picture
    return from_array(array / white if (array % 1).any() else array.astype(np.min_scalar_type(white)), picture.where)


def in_range(image_set: ImageSet, white: int) -> ImageSet:
    """Return `image_set`, with the arrays that do not tell their range read as pixels from 0 to `white`."""
    return replace(image_set, pictures=lambda wanted: (_in_range(each, white) for each in image_set.pictures(wanted)))


def leading_axes(shape: tuple[int, ...], slotted: bool, banded: bool = False) -> int:
    """Return how many axes of an array of pictures count them: 1, or 2 with slots. `banded` ones have any channels."""
    if not 3 <= len(shape) <= 5 or 0 in shape:
        raise InputError(
            f"Images must be [samples, height, width, channels], or [samples, slots, ...] with a layout, not {shape}."
        )
    grey_slots = len(shape) == 4 and shape[-1] not in CHANNELS and (slotted or not (banded or shape[1] in CHANNELS))
    return 2 if len(shape) == 5 or grey_slots else 1


def _one(entry: Any, number: int) -> Picture:
    if isinstance(entry, str | os.PathLike):
        return from_file(Path(entry).expanduser(), f"'{entry}'")
    where = f"Image {number}"
    if isinstance(entry, Image.Image):
        return replace(from_array(_values_of(entry, where), where), is_array=False)
    return from_array(as_array(where, entry), where)


def _is_listed_picture(entry: Any, latents: bool, banded: bool) -> bool:
    if isinstance(entry, str | os.PathLike):
        return os.fspath(entry).lower().endswith(SUFFIXES)
    if getattr(entry, "ndim", 0) == 3:
        return not (latents and is_latent(tuple(entry.shape), as_array("x", entry).dtype))
    return isinstance(entry, Image.Image) or (banded and getattr(entry, "ndim", 0) == 2)


def image_set_of(x: Any, slotted: bool, latents: bool = True, banded: bool = False) -> ImageSet | None:
    """Return `x` as pictures, if it is an array of them, or a list of paths, PIL images or arrays, or of such lists.

    With `latents`, an array that has the form of latent frames is no picture. `banded` pictures have any channels,
    or no axis for them.
    """
    if isinstance(x, ImageSet):
        return x
    entries: Sequence[Any]
    if len(getattr(x, "shape", ())) > (2 if banded else 3):
        array = as_array("x", x)
        grid = array.shape[: leading_axes(array.shape, slotted, banded)]
        if latents and is_latent(array.shape[len(grid) :], array.dtype):
            return None
        entries = array.reshape(-1, *array.shape[len(grid) :])  # type: ignore[assignment]
    else:
        listed = x.tolist() if hasattr(x, "tolist") and getattr(x.dtype, "kind", "") in ("O", "U") else x
        if not isinstance(listed, list | tuple) or not listed:
            return None
        nested = isinstance(listed[0], list | tuple) and len(listed[0]) > 0
        # A grey array could be a table, but not among files or colour images.
        candidates = listed[0] if nested else listed if getattr(listed[0], "ndim", 0) == 2 else listed[:1]
        if not any(_is_listed_picture(each, latents, banded) for each in candidates):
            return None
        if nested and len({len(sample) for sample in listed}) > 1:
            raise InputError("Samples differ in their number of images. Give each the same number.")
        entries = [entry for sample in listed for entry in sample] if nested else list(listed)
        grid = (len(listed), len(listed[0])) if nested else (len(listed),)
    return ImageSet(lambda wanted: (_one(entries[n], n) for n in wanted), np.arange(len(entries)).reshape(grid))
