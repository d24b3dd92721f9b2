"""MATLAB's files. A struct's field is the key `struct.field`, and a row vector counts as a column."""

import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.source import Source
from pairsmith.core.readers.archive import Archive
from pairsmith.core.readers.archive_roles import read_archive
from pairsmith.core.readers.formats.hdf5 import opened, values_of
from pairsmith.core.readers.registry import Format, Named
from pairsmith.core.readers.rows import Rows

#: The major version of files that are saved with -v7.3.
AS_HDF5 = 2
HEADER_BYTES, COMPRESSED, BLOCK_BYTES = 128, 15, 2**14


@contextmanager
def _reader(path: Path) -> Iterator[Any]:
    from scipy.io import matlab

    try:
        yield matlab
    except InputError:
        raise
    except (matlab.MatReadError, OSError, ValueError, TypeError, IndexError, zlib.error, struct.error):
        raise InputError(f"'{path}' is truncated, damaged or not a MATLAB file. Save it again.") from None


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (math.prod(shape),) if len(shape) == 2 and 1 in shape else tuple(shape)


def _unreadable(key: str, path: Path) -> InputError:
    return InputError(
        f"'{key}' of {path} is not an array of numbers or a cell array of text. "
        "Convert it in MATLAB, with table2array, cell2mat or cellstr, and save it again."
    )


def _unpacked_bytes(path: Path, place: int) -> int:
    """Return the real size of the file's variable number `place`. Counting stops at the limit."""
    with path.open("rb") as file:
        tag = {b"IM": "<II", b"MI": ">II"}.get(file.read(HEADER_BYTES)[-2:])
        kind, size = 0, 0
        for _ in range(place + 1 if tag else 0):
            file.seek(size, 1)
            kind, size = struct.unpack(str(tag), file.read(8))
        if kind != COMPRESSED:
            return size or path.stat().st_size
        inflater, total = zlib.decompressobj(), 0
        while not inflater.eof and total <= limits.MATLAB_VARIABLE_BYTES and (block := file.read(BLOCK_BYTES)):
            total += len(inflater.decompress(block))
        return total


class _Version7(Archive):
    """Every version before 7.3. A variable is read whole, with all its fields."""

    def __init__(self, path: Path) -> None:
        self.path, self._unpacked = path, 0
        self._fields: dict[str, Any] = {}
        with _reader(path) as matlab:
            self._variables = {name: (shape, kind) for name, shape, kind in matlab.whosmat(path)}
            if len(self._variables) != len(matlab.whosmat(path)):
                raise ValueError("A name is used twice.")
        self._shapes = {name: shape for name, (shape, _) in self._variables.items() if not name.startswith("__")}
        for name, about in self._variables.items():
            if about == ((1, 1), "struct"):
                del self._shapes[name]
                self._take(name, self._variable(name))
        super().__init__(path, {key: key for key in self._shapes})

    def _variable(self, name: str) -> Any:
        (shape, kind), what = self._variables[name], f"'{name}' of {self.path}"
        with _reader(self.path) as matlab:
            size = _unpacked_bytes(self.path, [*self._variables].index(name))
            limits.require_within(size, limits.MATLAB_VARIABLE_BYTES, "bytes", what, "Save it with -v7.3.")
            self._unpacked += size
            limits.require_few_bytes(self._unpacked, f"{what}, unpacked with the variables before it,")
            if kind in ("cell", "struct", "char") and math.prod(shape) > size:
                raise ValueError("The shape is too large for the content.")
            return matlab.loadmat(self.path, variable_names=[name])[name]

    def _take(self, key: str, value: Any) -> None:
        if value.dtype.names and value.size == 1:
            for name in value.dtype.names:
                self._take(f"{key}.{name}", value.flat[0][name])
        else:
            self._fields[key], self._shapes[key] = value, value.shape

    def form(self, key: str) -> tuple[tuple[int, ...], np.dtype]:
        return _squeezed(self._shapes[self.member(key)]), np.dtype(np.float32)

    def load(self, key: str) -> Any:
        value = self._fields[key] if key in self._fields else self._variable(key)
        if not isinstance(value, np.ndarray):
            with _reader(self.path):
                value.tocsc().check_format()
            return value
        if value.dtype.kind == "O" and all(cell.dtype.kind == "U" and cell.size < 2 for cell in value.flat):
            longest = max((len("".join(cell)) for cell in value.flat), default=0)
            limits.require_short_texts(value.size, longest, f"'{key}' of {self.path}")
            value = np.array(["".join(cell) for cell in value.flat]).reshape(value.shape)
        if value.dtype.kind in "OV":
            raise _unreadable(key, self.path)
        return (np.char.rstrip(value) if value.dtype.kind == "U" else value).reshape(_squeezed(value.shape))


def _text(codes: np.ndarray) -> str:
    return codes.astype("<u2").tobytes().decode("utf-16-le", "replace").rstrip("\0 ")


class _Version73(Archive):
    """HDF5, with the axes in reverse."""

    def __init__(self, path: Path) -> None:
        with opened(path) as file:
            names: list[str] = []
            file.visit(names.append)
            arrays = [name for name in names if file[name].attrs.get("MATLAB_class", b"struct") != b"struct"]
        super().__init__(path, {name.replace("/", "."): name for name in arrays if not name.startswith("#")})

    def form(self, key: str) -> tuple[tuple[int, ...], np.dtype]:
        with opened(self.path) as file:
            stored = file[self.member(key)]
            if "MATLAB_sparse" in stored.attrs:
                return (int(stored.attrs["MATLAB_sparse"]), len(stored["jc"]) - 1), np.dtype(np.float32)
            if "MATLAB_object_decode" in stored.attrs or "MATLAB_empty" in stored.attrs:
                raise _unreadable(key, self.path)
            return _squeezed(stored.shape[::-1]), stored.dtype

    def load(self, key: str) -> Any:
        from scipy.sparse import csc_array

        shape = self.form(key)[0]
        with opened(self.path) as file:
            stored = file[self.member(key)]
            if "MATLAB_sparse" in stored.attrs:
                matrix = csc_array(tuple(values_of(stored[part]) for part in ("data", "ir", "jc")), shape)
                matrix.check_format()
                return matrix
            value, kind = values_of(stored).T, stored.attrs["MATLAB_class"]
            if kind == b"char":
                return np.array([_text(row) for row in value])
            if kind != b"cell":
                return value.reshape(shape)
            cells = [file[reference] for reference in value.flat]
            if any(cell.attrs["MATLAB_class"] != b"char" for cell in cells):
                raise _unreadable(key, self.path)
            limits.require_short_texts(len(cells), max(cell.size for cell in cells), f"'{key}' of {self.path}")
            texts = ["" if "MATLAB_empty" in cell.attrs else _text(values_of(cell)) for cell in cells]
            return np.array(texts).reshape(shape)


class Matlab(Format):
    suffixes = (".mat",)
    flags_name: ClassVar[Named] = "keys"
    takes = ("transpose",)

    def read(self, path: Path, source: Source, notes: list[str]) -> Rows:
        with _reader(path) as matlab:
            version = matlab.matfile_version(path)[0]
        return read_archive((_Version73 if version == AS_HDF5 else _Version7)(path), source, notes)
