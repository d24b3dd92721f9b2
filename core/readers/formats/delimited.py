"""CSV files and their kin, plain or gzipped."""

import gzip
import zlib
from functools import partial
from pathlib import Path
from typing import ClassVar

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError
from pairsmith.core._utils.text import decoded
from pairsmith.core.data.source import Source
from pairsmith.core.readers.columns import Table
from pairsmith.core.readers.table_files import SELDOM_DATA, TableFormat

ADVICE = "Save it as parquet."
OTHER_ENCODING = "Give its encoding, as in --encoding cp1252 for Windows in Western Europe, or save it as UTF-8."


class Delimited(TableFormat):
    suffixes: ClassVar[tuple[str, ...]] = (".csv", ".tsv")
    takes = ("header", "transpose", "encoding")

    def content(self, path: Path) -> bytes:
        limits.require_within(path.stat().st_size, limits.TEXT_TABLE_BYTES, "bytes", f"'{path}'", ADVICE)
        if not path.is_file():
            raise InputError(f"'{path}' is a pipe or a device. Save its content as a file.")
        return path.read_bytes()

    def _as_utf8(self, path: Path, encoding: str | None) -> bytes:
        try:
            return decoded(self.content(path), path, encoding, OTHER_ENCODING).encode()
        except OSError as error:
            raise InputError(f"Cannot read '{path}': {error.strerror}.") from None

    def open(self, path: Path, source: Source) -> Table:
        from pairsmith.core.readers.text_table import text_table

        return text_table(path, partial(self._as_utf8, path, source.encoding), source)


class Text(Delimited):
    """In a folder, such a file is more often a README than a table."""

    suffixes = (".txt",)
    folder_rank = None


class Gzipped(Delimited):
    suffixes: ClassVar[tuple[str, ...]] = (".csv.gz", ".tsv.gz")
    folder_rank: ClassVar[int | None] = SELDOM_DATA

    def content(self, path: Path) -> bytes:
        try:
            with gzip.open(path) as file:
                # Seeking unpacks without keeping anything, so the real size is known before memory is spent.
                size = file.seek(limits.TEXT_TABLE_BYTES + 1)
                limits.require_within(size, limits.TEXT_TABLE_BYTES, "bytes or more", f"'{path}', unpacked,", ADVICE)
                file.rewind()
                return file.read(size)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError(f"'{path}' is truncated, damaged or not gzipped. Fetch or save it again.") from None


class GzippedText(Gzipped):
    suffixes = (".txt.gz",)
    folder_rank = None
