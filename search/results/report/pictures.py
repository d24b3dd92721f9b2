"""What the codes of a model of images mean, in pictures."""

import io

import numpy as np
import torch
from PIL import Image

from pairsmith.core.data.dataset import Data
from pairsmith.core.data.statistics import standardise
from pairsmith.core.encoders.pixels import PixelEncoder
from pairsmith.core.vision.extraction import Extractor
from pairsmith.search.results.description import Strip
from pairsmith.trials.export.representation import Representation

#: The pictures in a row, and the side of each in pixels.
STOPS, SIDE = 7, 64
FRAMES_WITH_KEYPOINTS = 4


def _side_by_side(pictures: list[np.ndarray]) -> bytes:
    squares = [np.asarray(Image.fromarray(each).resize((SIDE, SIDE), Image.Resampling.BOX)) for each in pictures]
    Image.fromarray(np.hstack(squares)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def as_pictures(rows: np.ndarray, data: Data) -> np.ndarray:
    """Return rows of frames as bytes `[rows, height, width, RGB]`: their first three channels, or one in grey."""
    low, high = np.nanquantile(data.x[data.splits.validation[:20], 0], [0.001, 0.999])
    channels = np.minimum(range(3), data.frame[0] - 1)
    pixels = rows.reshape(-1, *data.frame)[:, channels].transpose(0, 2, 3, 1)
    return np.interp(np.nan_to_num(pixels, nan=low), [low, high], [0, 255]).astype(np.uint8)


def _observed(data: Data, sample: int, slot: int) -> np.ndarray:
    """Return one observation as a picture. Behind a backbone's features, that is the image that they came from."""
    extractor = data.images and data.images.extractor
    if not isinstance(extractor, Extractor):
        return as_pictures(data.x[sample, slot], data)[0]
    number = extractor.image_set.numbers.reshape(data.samples, -1)[sample, slot]
    pixels = next(extractor.image_set.pictures(np.array([number]))).pixels()
    return pixels if pixels.dtype == np.uint8 else (255 * pixels).astype(np.uint8)


def _along(codes: np.ndarray, code: int) -> list[int]:
    """Return rows whose `code` rises from the lowest seventh to the highest, and whose other codes are typical."""
    unusual = np.square(standardise(np.delete(codes, code, axis=1))).sum(1)
    stretches = np.array_split(np.argsort(codes[:, code]), min(STOPS, len(codes)))
    return [int(rows[unusual[rows].argmin()]) for rows in stretches]


def ordered_images(data: Data, samples: np.ndarray, slots: np.ndarray, codes: np.ndarray, code: int) -> Strip:
    return Strip(png=_side_by_side([_observed(data, samples[row], slots[row]) for row in _along(codes, code)]))


def keypoints_on_frames(model: Representation, data: Data, rows: np.ndarray) -> Strip | None:
    """Return a few frames with the places that the encoder reads in them, if it reads any."""
    encoder, rows = model.module.encoder, rows[:FRAMES_WITH_KEYPOINTS]
    if not isinstance(encoder, PixelEncoder):
        return None
    with torch.no_grad():
        found = encoder.keypoints(model.module.scaler(torch.tensor(rows)).unflatten(1, data.frame))
    if found is None:
        return None
    places = (found.numpy() + 1) / 2 * SIDE - 0.5
    places[..., 1] += SIDE * np.arange(len(rows))[:, None]
    return Strip(png=_side_by_side(list(as_pictures(rows, data))), keypoints=places.tolist())
