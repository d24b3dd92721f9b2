"""Reading one table, or several as one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.source import DOMAIN_PER_FILE, Source
from pairsmith.core.readers import causalverse_images, windows
from pairsmith.core.readers.columns import Table
from pairsmith.core.readers.registry import Format, format_of
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.tables import read_tables

#: From this `folder_rank` on, a table beside npy files, or above a folder of other tables, is taken to be an aside.
SELDOM_DATA = 3


class TableFormat(Format):
    """A format of tables. A subclass in a file of `formats/` gives its `suffixes`, and `open`."""

    #: In a folder, only the tables of the lowest such rank are read, as the others are often copies. None never is.
    folder_rank: ClassVar[int | None] = 1

    def open(self, path: Path, source: Source) -> Table:
        """Return the file as a data frame, in `Table(frame, str(path), path.parent)`."""
        raise NotImplementedError

    def read(self, path: Path, source: Source, notes: list[str]) -> Rows:
        return read_files([path], source, notes)


def folder_ranks(folder: Path) -> dict[Path, int]:
    """Return every table in `folder`, with its format's rank."""
    # Excel keeps ~$name.xlsx beside a workbook that is open.
    files = [file for file in sorted(folder.glob("[!.]*")) if not (file.is_dir() or file.name.startswith("~$"))]
    found = {file: format_of(file) for file in files}
    return {
        file: kind.folder_rank for file, kind in found.items() if isinstance(kind, TableFormat) and kind.folder_rank
    }


def table_files(folder: Path, asides: bool = False) -> list[Path]:
    """Return the tables that are read of `folder`."""
    ranks = folder_ranks(folder)
    lowest = min(ranks.values(), default=0)
    return [file for file, rank in ranks.items() if rank == lowest and (asides or rank < SELDOM_DATA)]


def read_files(files: Sequence[Path], source: Source, notes: list[str]) -> Rows:
    causalverse_images.check_shards(files, notes)
    kinds = {file: kind for file in files if isinstance(kind := format_of(file), TableFormat)}
    kinds[files[0]].refuse_unused(files[0], source)
    return read_opened([kind.open(file, source) for file, kind in kinds.items()], source, notes)


def read_frame(frame: object, source: Source, notes: list[str]) -> Rows:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"Give a path, a pandas DataFrame or an AnnData, not {type(frame).__name__}. Arrays go to from_arrays."
        )
    source.refuse("A data frame", "header", "sheet", "encoding")
    return read_opened([Table(frame)], source, notes)


def read_opened(tables: Sequence[Table], source: Source, notes: list[str]) -> Rows:
    source.check_roles()
    tables = [table.transposed() for table in tables] if source.transpose else tables
    if (source.window or source.time) and not source.id and tables[1:]:
        # No window may join the end of one file to the start of the next.
        source = replace(source, id=DOMAIN_PER_FILE, window=source.window or windows.DEFAULT_WINDOW)
    if causalverse_images.recognises(tables[0], source):
        return causalverse_images.read_images(tables, source, notes)
    return read_tables(tables, source, notes)
