"""HDF5 files, whose keys are the paths of their data sets."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError, optional
from pairsmith.core.data.source import Source
from pairsmith.core.readers.archive import Archive
from pairsmith.core.readers.archive_roles import read_archive
from pairsmith.core.readers.registry import Format, Named
from pairsmith.core.readers.rows import Rows

SLAB_BYTES = 2**28
TEXTS_PER_READ = 256


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    h5py = optional("h5py", "formats")
    # Importing it registers the filters Blosc, LZ4, Zstandard and others.
    optional("hdf5plugin", "formats")
    try:
        with h5py.File(path, "r") as file:
            yield file
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"'{path}' is damaged, open in another program, or not the HDF5 file that its name says ({error})."
        ) from None


def checked(dataset: Any) -> Any:
    """Return `dataset`, unless its values lie in other files or its chunks, which are unpacked whole, are too large."""
    what = f"'{dataset.name}' of {dataset.file.filename}"
    if dataset.external:
        raise InputError(f"{what} points to values in other files, which are not read. Save them in this one.")
    chunk = math.prod(dataset.chunks or ()) * dataset.dtype.itemsize
    limits.require_within(chunk, limits.IMAGE_BYTES, "bytes", f"A chunk of {what}", "Save it in smaller chunks.")
    return dataset


def values_of(dataset: Any) -> np.ndarray:
    """Return all of `dataset`, with text as text where HDF5 has bytes."""
    h5py, what = optional("h5py", "formats"), f"'{dataset.name}' of {dataset.file.filename}"
    limits.require_few_bytes(checked(dataset).size * dataset.dtype.itemsize, what)
    if not h5py.check_string_dtype(dataset.dtype):
        if dataset.dtype.hasobject and not h5py.check_ref_dtype(dataset.dtype):
            raise InputError(f"The entries of {what} differ in length. Save a rectangular array.")
        return np.asarray(dataset[()])
    texts = dataset.asstr("utf-8", "replace")
    if not dataset.shape or not dataset.size:
        return np.array(texts[()], str)
    # The header does not say how long the texts are.
    blocks, step = [], max(1, TEXTS_PER_READ * len(dataset) // dataset.size)
    for start in range(0, len(dataset), step):
        block = texts[start : start + step]
        limits.require_short_texts(dataset.size, max(1, *map(len, block.flat)), what)
        blocks.append(block.astype(str))
    return np.concatenate(blocks)


def _data_sets(file: Any) -> list[str]:
    """Return the path of every data set, also by way of a link. Links to other files are not followed."""
    h5py, links = optional("h5py", "formats"), dict[str, Any]()
    file.visititems_links(links.__setitem__)
    paths: list[str] = []
    for name, link in links.items():
        element = None if isinstance(link, h5py.ExternalLink) else file.get(name)
        if element is None or element.file != file:
            continue
        paths.append(name)
        if isinstance(link, h5py.SoftLink) and isinstance(element, h5py.Group):
            element.visit(lambda inner, name=name: paths.append(f"{name}/{inner}"))
    return [path for path in paths if getattr(file[path], "shape", None) is not None]


class _Hdf5Archive(Archive):
    def __init__(self, path: Path) -> None:
        with opened(path) as file:
            super().__init__(path, {name: name for name in _data_sets(file)})

    def member(self, key: str) -> str:
        return super().member(key.lstrip("/"))

    def form(self, key: str) -> tuple[tuple[int, ...], np.dtype]:
        with opened(self.path) as file:
            dataset = file[self.member(key)]
            return dataset.shape, dataset.dtype

    def load(self, key: str) -> np.ndarray:
        with opened(self.path) as file:
            return values_of(file[self.member(key)])

    def streams(self, key: str) -> bool:
        return True

    def entries(self, key: str, leading: int, wanted: np.ndarray) -> Iterator[np.ndarray]:
        with opened(self.path) as file:
            dataset = checked(file[self.member(key)])
            # A chunk is unpacked whole, and those of Shapes3D span thousands of images.
            most = SLAB_BYTES // (math.prod(dataset.shape[1:]) * dataset.dtype.itemsize) + 1
            samples = min(dataset.chunks[0] if dataset.chunks else 1, most)
            length = samples * math.prod(dataset.shape[1:leading])
            for slab, numbers in groupby(wanted.tolist(), lambda number: number // length):
                held = dataset[slab * samples : (slab + 1) * samples].reshape(-1, *dataset.shape[leading:])
                yield from (held[number % length].copy() for number in numbers)


class Hdf5(Format):
    suffixes = (".h5", ".hdf5")
    flags_name: ClassVar[Named] = "keys"
    takes = ("transpose",)

    def read(self, path: Path, source: Source, notes: list[str]) -> Rows:
        return read_archive(_Hdf5Archive(path), source, notes)
