"""CSV files and their kin, plain or gzipped."""

import gzip
import zlib
from functools import partial
from pathlib import Path
from typing import ClassVar

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError
from pairsmith.core._utils.text import read_text
from pairsmith.core.data.source import Source
from pairsmith.core.readers.columns import Columns
from pairsmith.core.readers.table_files import SELDOM_DATA, TableFormat

ADVICE = "Save it as parquet."


class Delimited(TableFormat):
    suffixes: ClassVar[tuple[str, ...]] = (".csv", ".tsv")
    takes = ("header", "transpose")

    def content(self, path: Path) -> bytes | bytearray:
        limits.require_within(path.stat().st_size, limits.TEXT_TABLE_BYTES, "bytes", f"'{path}'", ADVICE)
        return path.read_bytes()

    def open(self, path: Path, source: Source) -> Columns:
        from pairsmith.core.readers.text_table import TextTable

        return TextTable(path, partial(read_text, path, self.content), source)


class Text(Delimited):
    """In a folder, such a file is more often a README than a table."""

    suffixes = (".txt",)
    folder_rank = None


class Gzipped(Delimited):
    suffixes: ClassVar[tuple[str, ...]] = (".csv.gz", ".tsv.gz")
    folder_rank: ClassVar[int | None] = SELDOM_DATA

    def content(self, path: Path) -> bytes | bytearray:
        content = bytearray()
        try:
            with gzip.open(path) as file:
                while piece := file.read(2**24):
                    content += piece
                    if len(content) > limits.TEXT_TABLE_BYTES:
                        raise InputError(
                            f"'{path}' is too large: it unpacks to over the limit of {limits.TEXT_TABLE_BYTES:,} "
                            f"bytes. {ADVICE}"
                        )
        except (OSError, EOFError, zlib.error):
            raise InputError(f"'{path}' is truncated, damaged or not gzipped. Fetch or save it again.") from None
        return content


class GzippedText(Gzipped):
    suffixes = (".txt.gz",)
    folder_rank = None
