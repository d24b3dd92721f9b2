"""A pandas data frame or a parquet file, as named columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError
from pairsmith.core.readers.columns import Columns, plain

ROWS_PER_READ = 16


class Frame(Columns):
    """Rows count from 0. A named index is a column, and a column of equally long lists is several."""

    def __init__(self, frame: pd.DataFrame, origin: str = "the data frame") -> None:
        self.origin, self.notes = origin, []
        if not len(frame):
            raise InputError(f"There are no rows in {origin}.")
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
        self._length = len(frame)
        self._columns: list[pd.Series] = []
        self._bundles: dict[str, list[str]] = {}
        self.header = []
        for name, column in frame.items():
            self._add(str(name).strip(), column)

    def _add(self, name: str, column: pd.Series) -> None:
        first = column.iloc[0]
        if not isinstance(first, list | tuple | np.ndarray):
            self.header.append(name)
            self._columns.append(column)
            return
        for row, cell in enumerate(column):
            if not isinstance(cell, list | tuple | np.ndarray) or len(cell) != len(first):
                raise InputError(f"{self.at(row, name)}: not a list of {len(first)} values, as the first row's is.")
        self._bundles[plain(name)] = [f"{name}{entry}" for entry in range(len(first))]
        self.header += self._bundles[plain(name)]
        self._columns += [entries for _, entries in pd.DataFrame(column.tolist()).items()]

    def __len__(self) -> int:
        return self._length

    def expanded(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(each for name in names for each in self._bundles.get(plain(name), [name]))

    def at(self, row: int, name: str) -> str:
        return f"{self.origin}, row {row}, column '{name}'"

    def cells(self, name: str) -> list[str]:
        column = self._columns[self.index(name)]
        return ["" if gap else str(cell).strip() for cell, gap in zip(column, column.isna(), strict=True)]

    def first(self, name: str) -> str:
        return str(self._columns[self.index(name)].iloc[0]).strip()

    def unpack(self, name: str, records: list[dict[str, object]]) -> None:
        """Replace a column by one for each key of `records`, and so any that had a key's name."""
        unpacked = pd.DataFrame(records)
        for gone in filter(self.has, [name, *map(str, unpacked.columns)]):
            index = self.index(gone)
            del self.header[index], self._columns[index]
        for key, column in unpacked.items():
            self._add(str(key).strip(), column)

    def is_categorical(self, name: str) -> bool:
        return self._columns[self.index(name)].dtype.kind == "O" and super().is_categorical(name)

    def numbers(self, name: str, *, allow_missing: bool = False) -> np.ndarray:
        column = self._columns[self.index(name)]
        if column.dtype.kind not in "biuf":
            return super().numbers(name, allow_missing=allow_missing)
        values: np.ndarray = column.to_numpy(np.float64, na_value=np.nan)
        for row in np.flatnonzero(np.isinf(values)):
            raise self.not_a_number(int(row), name)
        for row in () if allow_missing else np.flatnonzero(np.isnan(values)):
            raise self.missing(int(row), name)
        return values


@contextmanager
def _parquet(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError):
        raise InputError(f"'{path}' is truncated, damaged or not a parquet file. Fetch or save it again.") from None


def _holds_bytes(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


class Parquet(Frame):
    """Columns of bytes, which hold images, stay on disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _parquet(path) as file:
            self.embedded = [field.name for field in file.schema_arrow if _holds_bytes(field.type)]
            groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
            count = sum(group.column(index).num_values for group in groups for index in range(group.num_columns))
            limits.require_few_values(count, f"'{path}'")
            frame = file.read([name for name in file.schema_arrow.names if name not in self.embedded]).to_pandas()
        super().__init__(frame, str(path))

    def contents(self, name: str, rows: np.ndarray) -> Iterator[bytes | None]:
        """The bytes in `rows`, which ascend, of an embedded column."""
        with _parquet(self.path) as file:
            start = 0
            for group in range(file.num_row_groups):
                end = start + file.metadata.row_group(group).num_rows
                if ((rows >= start) & (rows < end)).any():
                    for batch in file.iter_batches(ROWS_PER_READ, [group], [name], use_threads=False):
                        for row in rows[slice(*np.searchsorted(rows, [start, start + len(batch)]))]:
                            cell = batch[0][int(row - start)].as_py()
                            yield cell["bytes"] if isinstance(cell, dict) else cell
                        start += len(batch)
                start = end
