"""What the codes of a model of images mean, in pictures."""

import io
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image
from pydantic import BaseModel

from pairsmith.core.data.dataset import Data
from pairsmith.core.data.statistics import standardise

if TYPE_CHECKING:
    from pairsmith.trials.export.representation import Representation

#: The pictures in a row, and the side of each in pixels.
STOPS, SIDE = 7, 64
FRAMES_WITH_KEYPOINTS = 4


class Strip(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    """Pictures side by side."""

    png: bytes
    #: Places on it, `[picture][keypoint][row, column]`, in its pixels.
    keypoints: list[list[list[float]]] = []

    @classmethod
    def of(cls, pictures: list[np.ndarray]) -> "Strip":
        squares = [np.asarray(Image.fromarray(each).resize((SIDE, SIDE), Image.Resampling.BOX)) for each in pictures]
        Image.fromarray(np.hstack(squares)).save(file := io.BytesIO(), "PNG")
        return cls(png=file.getvalue())

    def pixels(self) -> np.ndarray:
        return np.asarray(Image.open(io.BytesIO(self.png), formats=["PNG"]))


def as_pictures(rows: np.ndarray, data: Data) -> np.ndarray:
    """Return rows of frames as bytes `[rows, height, width, RGB]`: their first three channels, or one in grey."""
    low, high = np.quantile(data.x[data.splits.validation[:20], 0], [0.001, 0.999])
    channels = np.minimum(range(3), data.frame[0] - 1)
    pixels = rows.reshape(-1, *data.frame)[:, channels].transpose(0, 2, 3, 1)
    return np.interp(pixels, [low, high], [0, 255]).astype(np.uint8)


def _observed(data: Data, sample: int, slot: int) -> np.ndarray:
    """Return one observation as a picture. Behind a backbone's features, that is the image that they came from."""
    from pairsmith.core.vision.extraction import Extractor  # brings in torch, which a later report does without

    extractor = data.images and data.images.extractor
    if not isinstance(extractor, Extractor):
        return as_pictures(data.x[sample, slot], data)[0]
    number = extractor.image_set.numbers.reshape(data.samples, -1)[sample, slot]
    pixels = next(extractor.image_set.pictures(np.array([number]))).pixels()
    return pixels if pixels.dtype == np.uint8 else (255 * pixels).astype(np.uint8)


def along(codes: np.ndarray, code: int) -> list[int]:
    """Return rows whose `code` rises from the lowest seventh to the highest, and whose other codes are typical."""
    unusual = np.square(standardise(np.delete(codes, code, axis=1))).sum(1)
    stretches = np.array_split(np.argsort(codes[:, code]), min(STOPS, len(codes)))
    return [int(rows[unusual[rows].argmin()]) for rows in stretches]


def ordered_images(data: Data, samples: np.ndarray, slots: np.ndarray, codes: np.ndarray, code: int) -> Strip:
    return Strip.of([_observed(data, samples[row], slots[row]) for row in along(codes, code)])


def keypoints_on_frames(model: "Representation", data: Data, rows: np.ndarray) -> Strip | None:
    """Return a few frames with the places that the encoder reads in them, if it reads any."""
    import torch

    from pairsmith.core.encoders.pixels import PixelEncoder

    encoder, rows = model.module.encoder, rows[:FRAMES_WITH_KEYPOINTS]
    if not isinstance(encoder, PixelEncoder):
        return None
    with torch.no_grad():
        found = encoder.keypoints(model.module.scaler(torch.tensor(rows)).unflatten(1, data.frame))
    if found is None:
        return None
    places = (found.numpy() + 1) / 2 * SIDE - 0.5
    places[..., 1] += SIDE * np.arange(len(rows))[:, None]
    return Strip(png=Strip.of(list(as_pictures(rows, data))).png, keypoints=places.tolist())
