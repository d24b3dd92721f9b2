"""NumPy's files: an npz, an npy, or a folder of npy files."""

import io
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

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core.data.source import Source
from pairsmith.core.readers.archive import Archive
from pairsmith.core.readers.archive_roles import read_archive
from pairsmith.core.readers.registry import Format, Named
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.table_files import table_files

DAMAGED = (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error, TokenError, RuntimeError)
LONGEST_HEADER = 2**14
#: No data shrinks by more than this factor when it is deflated.
BEST_COMPRESSION = 1032


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Return the shape, whether the values go column by column, and their type. `file` is left at the values."""
    # NumPy would read as long a header as the file claims, and only then refuse it.
    start = io.BytesIO(file.read(LONGEST_HEADER))
    read = npy.read_array_header_1_0 if npy.read_magic(start) == (1, 0) else npy.read_array_header_2_0
    header = read(start)
    file.seek(start.tell())
    return header


class NumpyArchive(Archive):
    """A lone npy file is `x`, and there any other key names a file. Nothing is unpickled."""

    def __init__(self, path: Path) -> None:
        self._zipped = path.suffix.lower() == ".npz" and not path.is_dir()
        if self._zipped:
            try:
                with zipfile.ZipFile(path) as archive:
                    members = {name.removesuffix(".npy"): name for name in archive.namelist()}
            except DAMAGED:
                raise InputError(f"{path} is damaged or is not an npz file. Write it with numpy.savez.") from None
        elif path.is_dir():
            members = {file.stem: str(file) for file in sorted(path.glob("[!.]*.npy"))}
        else:
            members = {"x": str(path)}
        super().__init__(path, members)

    def member(self, key: str) -> str:
        name = key if key in self.members else key.removesuffix(".npy")
        if name in self.members or self._zipped:
            return super().member(name)
        for file in (self.path.parent / f"{name}.npy", Path(f"{name}.npy").expanduser()):
            if file.is_file() and not file.samefile(self.path):
                return str(file)
        raise unknown("npy file", key, self.members, f"for {self.path}")

    @contextmanager
    def _opened(self, key: str) -> Iterator[IO[bytes]]:
        member = self.member(key)
        try:
            if self._zipped:
                with zipfile.ZipFile(self.path) as archive, archive.open(member) as file:
                    # Python unpacks the other methods without a bound.
                    if archive.getinfo(member).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                        raise ValueError("it is compressed in a way that NumPy does not use")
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

    def form(self, key: str) -> tuple[tuple[int, ...], np.dtype]:
        with self._opened(key) as file:
            shape, _, dtype = _header(file)
            room = (self.path if self._zipped else Path(self.member(key))).stat().st_size
            if self._zipped:
                room *= BEST_COMPRESSION
            if not dtype.hasobject and not 0 <= math.prod(shape) * dtype.itemsize <= room:
                raise ValueError(f"it is truncated, as its shape {shape} is too large for its file")
        return shape, dtype

    def load(self, key: str) -> np.ndarray:
        with self._opened(key) as file:
            return npy.read_array(file, allow_pickle=False)

    def streams(self, key: str) -> bool:
        with self._opened(key) as file:
            by_column = _header(file)[1]
        return not by_column

    def entries(self, key: str, leading: int, wanted: np.ndarray) -> Iterator[np.ndarray]:
        with self._opened(key) as file:
            shape, _, dtype = _header(file)
            start, size = file.tell(), math.prod(shape[leading:]) * dtype.itemsize
            for number in wanted.tolist():
                file.seek(start + number * size)
                yield np.frombuffer(file.read(size), dtype).reshape(shape[leading:])


class Npz(Format):
    suffixes: ClassVar[tuple[str, ...]] = (".npz",)
    flags_name: ClassVar[Named] = "keys"
    takes = ("transpose",)

    def read(self, path: Path, source: Source, notes: list[str]) -> Rows:
        return read_archive(NumpyArchive(path), source, notes)


class Npy(Npz):
    suffixes = (".npy",)
    flags_name = "files"


class NpyFolder(Npz):
    suffixes = ()

    def recognises(self, path: Path) -> bool:
        return path.is_dir() and any(path.glob("*.npy")) and not table_files(path)
