"""MATLAB's files. A struct's field is the key `struct.field`, and a row vector counts as a column."""

import math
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
from pairsmith.core.readers.formats.hdf5 import opened
from pairsmith.core.readers.registry import Format, Named
from pairsmith.core.readers.rows import Rows

#: The major version of files that are saved with -v7.3.
AS_HDF5 = 2


@contextmanager
def _reader(path: Path) -> Iterator[Any]:
    from scipy.io import matlab

    try:
        yield matlab
    except InputError:
        raise
    except (matlab.MatReadError, OSError, ValueError, TypeError, IndexError, zlib.error):
        raise InputError(f"'{path}' is truncated, damaged or not a MATLAB file. Save it again.") from None


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (math.prod(shape),) if len(shape) == 2 and 1 in shape else tuple(shape)


def _unreadable(key: str, path: Path) -> InputError:
    return InputError(
        f"'{key}' of {path} is not an array of numbers or a cell array of text. "
        "Convert it in MATLAB, with table2array, cell2mat or cellstr, and save it again."
    )


class _Version7(Archive):
    """Every version before 7.3. A variable is read whole, with all its fields."""

    def __init__(self, path: Path) -> None:
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._fields: dict[str, Any] = {}
        with _reader(path) as matlab:
            for name, shape, kind in matlab.whosmat(path):
                if kind == "struct" and shape == (1, 1):
                    self._take(name, matlab.loadmat(path, variable_names=[name])[name])
                elif not name.startswith("__"):
                    self._shapes[name] = shape
        super().__init__(path, {key: key for key in self._shapes})

    def _take(self, key: str, value: Any) -> None:
        if value.dtype.names and value.size == 1:
            for name in value.dtype.names:
                self._take(f"{key}.{name}", value.flat[0][name])
        else:
            self._fields[key], self._shapes[key] = value, value.shape

    def form(self, key: str) -> tuple[tuple[int, ...], np.dtype]:
        return _squeezed(self._shapes[self.member(key)]), np.dtype(np.float32)

    def load(self, key: str) -> Any:
        with _reader(self.path) as matlab:
            value = self._fields[key] if key in self._fields else matlab.loadmat(self.path, variable_names=[key])[key]
        if value.dtype.kind == "O" and all(cell.dtype.kind == "U" and cell.size < 2 for cell in value.flat):
            value = np.array(["".join(cell) for cell in value.flat]).reshape(value.shape)
        if value.dtype.kind in "OV":
            raise _unreadable(key, self.path)
        if not isinstance(value, np.ndarray):
            return value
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

        shape = self.shape(key)
        with opened(self.path) as file:
            stored = file[self.member(key)]
            if "MATLAB_sparse" in stored.attrs:
                limits.require_few_values(stored["data"].size, f"'{key}' of {self.path}")
                matrix = csc_array((stored["data"][()], stored["ir"][()], stored["jc"][()]), shape)
                matrix.check_format()
                return matrix
            value, kind = stored[()].T, stored.attrs["MATLAB_class"]
            if kind == b"char":
                return np.array([_text(row) for row in value])
            if kind != b"cell":
                return value.reshape(shape)
            cells = [file[reference] for reference in value.flat]
            if any(cell.attrs["MATLAB_class"] != b"char" for cell in cells):
                raise _unreadable(key, self.path)
            return np.array(["" if "MATLAB_empty" in cell.attrs else _text(cell[()]) for cell in cells]).reshape(shape)


class Matlab(Format):
    suffixes = (".mat",)
    flags_name: ClassVar[Named] = "keys"
    takes = ("transpose",)

    def read(self, path: Path, source: Source, notes: list[str]) -> Rows:
        with _reader(path) as matlab:
            version = matlab.matfile_version(path)[0]
        return read_archive((_Version73 if version == AS_HDF5 else _Version7)(path), source, notes)
