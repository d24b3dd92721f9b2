"""NumPy's files: an npz, an npy, or a folder of npy files."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, ClassVar

import numpy as np
from numpy.lib import format as npy

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core.data.images import is_latent
from pairsmith.core.data.source import Source
from pairsmith.core.readers.archives import Archive, read_archive
from pairsmith.core.readers.registry import Format, Named
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.table_files import table_files
from pairsmith.core.vision import pictures

DAMAGED = (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error, TokenError)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    return (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)


class _NumpyArchive(Archive):
    """A lone npy file is `x`, and there any other key names a file. Nothing is unpickled."""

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
        self._bytes: dict[str, int] = {}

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

    def shape(self, key: str) -> tuple[int, ...]:
        return self.header(key)[0]

    def array(self, key: str) -> np.ndarray:
        shape, _, dtype = self.header(key)
        limits.require_few_values(math.prod(shape), f"'{key}' of {self.path}")
        self._bytes[key] = math.prod(shape) * dtype.itemsize
        what = (
            f"'{key}' of {self.path}, unpacked with the arrays before it,"
            if len(self._bytes) > 1
            else f"'{key}' of {self.path}"
        )
        limits.require_within(
            sum(self._bytes.values()), limits.ARRAY_BYTES, "bytes", what, "Save fewer or smaller values."
        )
        with self._opened(key) as file:
            return npy.read_array(file, allow_pickle=False)

    def images(self, key: str, slotted: bool) -> tuple[np.ndarray, pictures.Pictures | None]:
        shape, by_column, dtype = self.header(key)
        leading = pictures.leading_axes(shape, slotted)
        grid, frame = shape[:leading], shape[leading:]
        if by_column or dtype.kind not in "buif" or is_latent(frame, dtype):
            return self.array(key), None
        limits.require_within(math.prod(frame), 4 * limits.PIXELS, "values", f"An image of {self.path}", "Scale down.")
        limits.require_within(
            8 * math.prod(grid), limits.ARRAY_BYTES, "bytes", f"The index of {self.path}", "Save fewer."
        )
        size = math.prod(frame) * dtype.itemsize

        def streamed(wanted: np.ndarray) -> Iterator[pictures.Picture]:
            with self._opened(key) as file:
                _header(file)
                start = file.tell()
                for number in wanted.tolist():
                    file.seek(start + number * size)
                    pixels = np.frombuffer(file.read(size), dtype).reshape(frame)
                    yield pictures.from_array(pixels, f"Image {number} of '{key}'")

        return np.arange(math.prod(grid)).reshape(grid), streamed


class Npz(Format):
    suffixes: ClassVar[tuple[str, ...]] = (".npz",)
    flags_name: ClassVar[Named] = "keys"

    def read(self, path: Path, source: Source, notes: list[str]) -> Rows:
        return read_archive(_NumpyArchive(path), source, notes)


class Npy(Npz):
    suffixes = (".npy",)
    flags_name = "files"


class NpyFolder(Npz):
    suffixes = ()

    def recognises(self, path: Path) -> bool:
        return path.is_dir() and any(path.glob("*.npy")) and not table_files(path)
