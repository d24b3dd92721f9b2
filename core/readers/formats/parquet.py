"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.source import Source
from pairsmith.core.readers.frames import Frame
from pairsmith.core.readers.table_files import TableFormat

ROWS_PER_READ = 16


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError):
        raise InputError(f"'{path}' is truncated, damaged or not a parquet file. Fetch or save it again.") from None


def cells(path: Path, name: str, rows: np.ndarray, rows_per_read: int = ROWS_PER_READ) -> Iterator[Any]:
    """Those in `rows`, which ascend, of a column that is too large to hold."""
    with opened(path) as file:
        start = 0
        for group in range(file.num_row_groups):
            end = start + file.metadata.row_group(group).num_rows
            if ((rows >= start) & (rows < end)).any():
                for batch in file.iter_batches(rows_per_read, [group], [name], use_threads=False):
                    for row in rows[slice(*np.searchsorted(rows, [start, start + len(batch)]))]:
                        yield batch[0][int(row - start)].as_py()
                    start += len(batch)
            start = end


def _holds_bytes(kind: Any) -> bool:
    import pyarrow as pa

    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


class ParquetTable(Frame):
    """Columns of bytes, which hold images, stay on disk."""

    def __init__(self, path: Path, row_names: bool) -> None:
        self.path = path
        with opened(path) as file:
            self.embedded = [field.name for field in file.schema_arrow if _holds_bytes(field.type)]
            groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
            count = sum(group.column(index).num_values for group in groups for index in range(group.num_columns))
            limits.require_few_values(count, f"'{path}'")
            frame = file.read([name for name in file.schema_arrow.names if name not in self.embedded]).to_pandas()
        super().__init__(frame, str(path), row_names)

    def contents(self, name: str, rows: np.ndarray) -> Iterator[bytes | None]:
        """The bytes in `rows`, which ascend, of an embedded column."""
        return (cell["bytes"] if isinstance(cell, dict) else cell for cell in cells(self.path, name, rows))


class Parquet(TableFormat):
    suffixes = (".parquet",)
    takes = ("transpose",)
    folder_rank = 2

    def open(self, path: Path, source: Source) -> Frame:
        return ParquetTable(path, row_names=bool(source.transpose))
