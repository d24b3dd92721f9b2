"""Which rows a model was trained, chosen and tested on, so that it is never tested on the first two kinds."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import safetensors.numpy

from pairsmith.core.data.dataset import Data
from pairsmith.core.data.splits import Splits

#: A row that occurs more often than this, such as one of zeros, says nothing of which sample it belongs to.
MOST_REPEATS = 20
UNKNOWN = len(Splits._fields)


def _hashes(data: Data) -> np.ndarray:
    """Return a number for each row, `[samples, slots]`. A backbone's features vary, so its images' hashes count."""
    values = data.images.digests if data.images and data.images.digests.size else data.x
    rows = np.ascontiguousarray(values).reshape(data.samples * data.slots, -1)
    if rows.dtype == np.float64:
        rows = rows.astype(np.float32)
    digests = b"".join(hashlib.blake2b(row, digest_size=8).digest() for row in rows)
    return np.frombuffer(digests, np.int64).reshape(data.samples, data.slots)


@dataclass(frozen=True)
class KnownRows:
    """Hashes of the rows of each split."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    @classmethod
    def of(cls, data: Data) -> "KnownRows":
        hashes, splits = _hashes(data), []
        for samples in data.splits:
            distinct, counts = np.unique(hashes[samples][data.present[samples]], return_counts=True)
            splits.append(distinct[counts <= MOST_REPEATS])
        return cls(*splits)

    @classmethod
    def from_bytes(cls, content: bytes) -> "KnownRows":
        return cls(**safetensors.numpy.load(content))

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save(vars(self))

    def also_trained_on(self, other: "KnownRows") -> "KnownRows":
        return replace(self, train=np.union1d(self.train, other.train))

    def joined(self, other: "KnownRows") -> "KnownRows":
        return KnownRows(*map(np.union1d, vars(self).values(), vars(other).values()))

    def resplit(self, data: Data) -> Data:
        """Return `data` with each known sample, and the rest of its group, in the split where the model met it."""
        hashes, own, known = _hashes(data), np.zeros(data.samples, np.int64), np.full(data.samples, UNKNOWN)
        for number, rows in reversed(list(enumerate(vars(self).values()))):
            own[data.splits[number]] = number
            known[np.isin(hashes, rows).mean(1, where=data.present) >= 0.5] = number
        by_group = np.full(data.owners.max() + 1, UNKNOWN)
        np.minimum.at(by_group, data.owners, known)
        split = np.where(by_group[data.owners] == UNKNOWN, own, by_group[data.owners])
        return data if np.array_equal(split, own) else replace(data, split=split)
