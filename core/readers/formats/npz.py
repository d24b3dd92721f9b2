"""NumPy's files as the arrays that `Data` is built from: an npz, an npy, or a folder of npy files."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError, listing, unknown
from pairsmith.core.data.source import Source
from pairsmith.core.vision import pictures

PLAIN_KEYS = ("x", "factors", "domains", "labels", "intervened", "graph", "blocks", "nuisance")
TDRL_KEYS = {"x": "xt", "factors": "yt", "domains": "ct"}
DAMAGED = (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error, TokenError)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    return (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)


class _Archive:
    """Arrays by key. A lone npy file is `x`, and there any other key names a file. Nothing is unpickled."""

    def __init__(self, path: Path) -> None:
        self.path, self._zipped = path, path.suffix.lower() == ".npz" and not path.is_dir()
        if self._zipped:
            try:
                with zipfile.ZipFile(path) as archive:
                    self.members = {name.removesuffix(".npy"): name for name in archive.namelist()}
            except DAMAGED:
                raise InputError(f"{path} is damaged or is not an npz file. Write it with numpy.savez.") from None
        elif path.is_dir():
            self.members = {file.stem: str(file) for file in sorted(path.glob("[!.]*.npy"))}
        else:
            self.members = {"x": str(path)}
        self.unread = set(self.members)

    def _member(self, key: str) -> str:
        name = key if key in self.members else key.removesuffix(".npy")
        self.unread.discard(name)
        if name in self.members:
            return self.members[name]
        for file in () if self._zipped else (self.path.parent / f"{name}.npy", Path(f"{name}.npy").expanduser()):
            if file.is_file() and not file.samefile(self.path):
                return str(file)
        raise unknown("key" if self._zipped else "npy file", key, self.members, f"for {self.path}")

    @contextmanager
    def _opened(self, key: str) -> Iterator[IO[bytes]]:
        member = self._member(key)
        try:
            if self._zipped:
                with zipfile.ZipFile(self.path) as archive, archive.open(member) as file:
                    yield file
            else:
                with Path(member).open("rb") as file:
                    yield file
        except InputError:
            raise
        except DAMAGED as error:
            raise InputError(
                f"Cannot read '{key}' from {self.path}: {error}. Save it again as a plain numeric or text array."
            ) from None

    def header(self, key: str) -> tuple[tuple[int, ...], bool, np.dtype]:
        with self._opened(key) as file:
            return _header(file)

    def array(self, key: str) -> np.ndarray:
        limits.require_few_values(math.prod(self.header(key)[0]), f"'{key}' of {self.path}")
        with self._opened(key) as file:
            return npy.read_array(file, allow_pickle=False)

    def joined(self, keys: tuple[str, ...]) -> tuple[np.ndarray, list[str]]:
        """Several keys side by side, and a name for each column."""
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

    def images(self, key: str, slotted: bool) -> dict[str, Any]:
        """An array of pictures, which stays on disk."""
        shape, by_column, dtype = self.header(key)
        leading = pictures.leading_axes(shape, slotted)
        grid, frame = shape[:leading], shape[leading:]
        if by_column or dtype.hasobject or pictures.is_latent(frame, dtype):
            return {"x": self.array(key)}
        limits.require_within(math.prod(frame), 4 * limits.PIXELS, "values", f"An image of {self.path}", "Scale down.")
        size = math.prod(frame) * dtype.itemsize

        def streamed(wanted: np.ndarray) -> Iterator[pictures.Picture]:
            with self._opened(key) as file:
                _header(file)
                start = file.tell()
                for number in wanted.tolist():
                    file.seek(start + number * size)
                    pixels = np.frombuffer(file.read(size), dtype).reshape(frame)
                    yield pictures.from_array(pixels, f"Image {number} of '{key}'")

        return {"x": np.arange(math.prod(grid)).reshape(grid), "pictures": streamed}


def read_npz(path: Path, source: Source, notes: list[str]) -> dict[str, Any]:
    """Arguments of `Data.from_arrays`, with `id` and `slot` for long arrays."""
    archive = _Archive(path)
    fields = _fields(archive, source)
    if archive.unread:
        notes.append(f"Keys of {path.name} that were not used: {listing(sorted(archive.unread))}.")
    return fields


def _observed(archive: _Archive, source: Source, usual: str) -> dict[str, Any]:
    named = source.images or (source.observations[0] if len(source.observations) == 1 else None)
    key = named or next((key for key in (usual, "images") if key in archive.members), None)
    if key is None and not source.observations:
        raise InputError(
            f"{archive.path} has no key 'x', 'xt' or 'images'. Name the observations with --observations; "
            f"its keys are: {listing(archive.members, 30)}."
        )
    if key and not source.observations[1:]:
        if source.images or (key == "images" and not named) or len(archive.header(key)[0]) > 3:
            return archive.images(key, slotted=bool(source.layout or "layout" in archive.members))
        if not named:
            return {"x": archive.array(key)}
    return dict(zip(("x", "feature_names"), archive.joined(source.observations), strict=True))


def _fields(archive: _Archive, source: Source) -> dict[str, Any]:
    present = archive.members
    sequences = "xt" in present and "x" not in present
    usual = {key: key for key in PLAIN_KEYS} | (TDRL_KEYS if sequences else {})
    if usual["factors"] in source.observations and not source.factors:
        raise InputError(f"'{usual['factors']}' holds the true factors, so it cannot be an observation too.")
    fields = _observed(archive, source, usual["x"])
    if source.factors:
        fields["factors"], fields["factor_names"] = archive.joined(source.factors)
    if source.label:
        fields["labels"] = archive.joined(source.label)[0] if source.label[1:] else archive.array(source.label[0])
    for field, key in (("domains", source.domain), ("id", source.id), ("slot", source.view or source.time)):
        if key:
            fields[field] = archive.array(key)
    fields |= {field: archive.array(key) for field, key in usual.items() if key in present and field not in fields}
    if "layout" in present:
        fields["layout"] = "".join(archive.array("layout").astype(str).ravel())
    elif sequences and fields["x"].ndim >= (2 if "pictures" in fields else 3):
        fields["layout"] = "time"
    return fields
