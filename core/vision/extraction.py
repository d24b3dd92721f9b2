"""Streaming pictures through a backbone. Only one batch of pixels is in memory at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from pairsmith.core._utils import limits
from pairsmith.core._utils.devices import device_for_features
from pairsmith.core._utils.errors import InputError
from pairsmith.core._utils.precision import in_float32
from pairsmith.core._utils.progress import tracked
from pairsmith.core.data.images import CLEAN, Alteration
from pairsmith.core.data.source import BackboneCard, Source
from pairsmith.core.vision import cache
from pairsmith.core.vision.alterations import alter
from pairsmith.core.vision.backbone import Backbone, pretrained
from pairsmith.core.vision.pictures import ImageSet, Picture, array_digest, white_of

PIXELS_PER_BATCH = 2**21
LARGEST_BATCH = 128
MOST_DECODERS = 8
GLANCED_AT = 4


@contextmanager
def _on_device(backbone: Backbone) -> Iterator[torch.device]:
    device = device_for_features()
    try:
        backbone.network.to(device)
        yield device
    finally:
        backbone.network.cpu()
        # Trials need the room.
        torch.cuda.empty_cache()


@dataclass(frozen=True)
class _BatchExtractor:
    backbone: Backbone
    device: torch.device
    store: cache.Cache
    decoders: Executor

    def _decoded(self, picture: Picture) -> tuple[bytes, Tensor]:
        pixels = picture.pixels()
        return array_digest(pixels), self.backbone.prepare(pixels)

    def entries(self, batch: list[Picture], alterations: Sequence[Alteration]) -> list[list[tuple[bytes, np.ndarray]]]:
        """Return the cache's entry for each alteration and picture, which is computed if it is not there."""
        keys = [[picture.digest + repr(tuple(each)).encode() for picture in batch] for each in alterations]
        found = [{n: entry for n, key in enumerate(row) if (entry := self.store.get(key))} for row in keys]
        needed = [n for n in range(len(batch)) if not all(n in row for row in found)]
        decoded = dict(zip(needed, self.decoders.map(self._decoded, [batch[n] for n in needed]), strict=True))
        for alteration, own_keys, row in zip(alterations, keys, found, strict=True):
            if missing := [n for n in needed if n not in row]:
                images = torch.stack([alter(decoded[n][1], alteration, decoded[n][0]) for n in missing])
                with torch.inference_mode():
                    features = self.backbone.features(images.to(self.device)).flatten(1).cpu().numpy()
                if not np.isfinite(features).all():
                    raise InputError(f"The backbone {self.backbone.card.name} gave NaN. Check its --weights.")
                row |= {n: (decoded[n][0], each) for n, each in zip(missing, features, strict=True)}
                self.store.put((own_keys[n], *row[n]) for n in missing)
        return [[row[n] for n in range(len(batch))] for row in found]


@in_float32()
def extract(
    image_set: ImageSet,
    backbone: Backbone,
    alterations: Sequence[Alteration] = (CLEAN,),
    *,
    progress: bool = True,
    between_batches: Callable[[], None] = lambda: None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return features `[alterations, *numbers' shape, features]`, and a hash of each picture's pixels."""
    card, numbers = backbone.card, image_set.numbers.ravel()
    width = math.prod(card.output)
    limits.require_within(
        len(alterations) * len(numbers) * width, limits.VALUES, "values", "The set of features", "Use --subset."
    )
    features = np.empty((len(alterations), len(numbers), width), np.float32)
    digests = np.empty(len(numbers), "V32")
    order = np.argsort(numbers, kind="stable")
    pictures = image_set.pictures(numbers[order])
    size = max(1, min(LARGEST_BATCH, PIXELS_PER_BATCH // card.size**2))
    title = card.name if list(alterations) == [CLEAN] else f"{card.name}, {len(alterations)} altered versions"
    with (
        cache.opened(card.fingerprint) as store,
        _on_device(backbone) as device,
        ThreadPoolExecutor(min(MOST_DECODERS, torch.get_num_threads())) as decoders,
        tracked(range(0, len(numbers), size), title, progress) as starts,
    ):
        work = _BatchExtractor(backbone, device, store, decoders)
        for start in starts:
            between_batches()
            rows, entries = order[start : start + size], work.entries(list(islice(pictures, size)), alterations)
            features[:, rows] = [[entry[1] for entry in row] for row in entries]
            digests[rows] = [entry[0] for entry in entries[0]]
    return features.reshape(len(alterations), *image_set.numbers.shape, width), digests.reshape(image_set.numbers.shape)


@dataclass(frozen=True)
class Extractor:
    """What `Images` asks for further features."""

    image_set: ImageSet
    backbone: Backbone

    def altered(
        self, samples: np.ndarray, alterations: Sequence[Alteration], progress: bool, between: Callable[[], None]
    ) -> tuple[np.ndarray, np.ndarray]:
        image_set = replace(self.image_set, numbers=self.image_set.numbers[samples])
        return extract(image_set, self.backbone, alterations, progress=progress, between_batches=between)

    @property
    def card(self) -> BackboneCard:
        return self.backbone.card

    def weights(self) -> bytes:
        return self.backbone.weights()


def backbone_for(image_set: ImageSet, source: Source) -> Backbone:
    glanced = [next(image_set.pictures(number[None])) for number in image_set.numbers.ravel()[:GLANCED_AT]]
    first, *others = (picture.pixels() for picture in glanced)
    if first.dtype == np.uint8 and max(each.max() for each in (first, *others)) == 1:
        raise InputError("The images hold only 0 and 1, which of 255 is black. Multiply by 255, or give booleans.")
    backbone = pretrained(source, max(first.shape[:2]))
    white = white_of(glanced[0].values().dtype)
    backbone.card = replace(backbone.card, white=white)
    return backbone
