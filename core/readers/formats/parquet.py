"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.source import Source
from pairsmith.core.readers.columns import Table
from pairsmith.core.readers.registry import Format
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.table_files import TableFormat, read_opened

ROWS_PER_READ = 16
#: What a partition is called whose rows have no value in its column.
NO_VALUE = ("__HIVE_DEFAULT_PARTITION__", "NULL")


@contextmanager
def opened(path: Path, **options: Any) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False, **options) as file:
            yield file
    except MemoryError:
        raise
    except (pa.ArrowException, OSError):
        raise InputError(f"'{path}' is truncated, damaged or not a parquet file. Fetch or save it again.") from None


def cells(path: Path, name: str, rows: np.ndarray, rows_per_read: int = ROWS_PER_READ) -> Iterator[Any]:
    """Yield the cells in `rows`, which ascend, of a column that is too large to hold."""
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


def _images(path: Path, name: str, rows: np.ndarray) -> Iterator[bytes | None]:
    return (cell["bytes"] if isinstance(cell, dict) else cell for cell in cells(path, name, rows))


class Parquet(TableFormat):
    suffixes = (".parquet",)
    takes = ("transpose",)
    folder_rank = 2

    def open(self, path: Path, source: Source) -> Table:
        with opened(path) as file:
            schema = file.schema_arrow
            # The library reads no more values of a column than these counts say.
            groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
            count = sum(group.column(index).num_values for group in groups for index in range(group.num_columns))
            limits.require_few_values(max(count, file.metadata.num_rows), f"'{path}'")
        images = {field.name: partial(_images, path, field.name) for field in schema if _holds_bytes(field.type)}
        # As a dictionary, a long text that many rows repeat is held once.
        texts = [field.name for field in schema if str(field.type) in ("string", "large_string")]
        with opened(path, read_dictionary=texts) as file:
            frame = file.read([name for name in schema.names if name not in images]).to_pandas()
        # Parquet itself keeps only categories of text. pandas notes the others beside it.
        written = (schema.pandas_metadata or {}).get("columns", [])
        declared = [column["field_name"] for column in written if column["pandas_type"] == "categorical"]
        types = dict.fromkeys(texts, "object") | dict.fromkeys(declared, "category")
        frame = frame.astype({name: types[str(name)] for name in frame.columns if str(name) in types})
        return Table(frame, str(path), path.parent, images=images)


def _parts(folder: Path, is_top: bool = True) -> list[Path]:
    """Return the parquet files of a data set that is partitioned, or that Spark wrote, in the order of their paths."""
    below = [file for each in sorted(folder.glob("[!._]*=*/")) for file in _parts(each, is_top=False)]
    if below or (is_top and not (folder / "_SUCCESS").exists()):
        return below
    return sorted(folder.glob("[!._]*.parquet"))


class PartitionedParquet(Format):
    """A folder as pandas, Spark and DuckDB write it, in which `site=north/` gives the rows below it a column."""

    def recognises(self, path: Path) -> bool:
        return path.is_dir() and bool(_parts(path))

    def read(self, path: Path, source: Source, notes: list[str]) -> Rows:
        tables = []
        for file in _parts(path):
            with opened(file) as part:
                # Spark writes files without rows.
                if not part.metadata.num_rows:
                    continue
            table = Parquet().open(file, source)
            pairs = [map(unquote, folder.split("=", 1)) for folder in file.relative_to(path).parts[:-1]]
            columns = {name: "" if value in NO_VALUE else value for name, value in pairs if not table.has(name)}
            tables.append(replace(table, frame=table.frame.assign(**columns), folder=path))
        if not tables:
            raise InputError(f"There are no rows in '{path}'.")
        return read_opened(tables, source, notes)
