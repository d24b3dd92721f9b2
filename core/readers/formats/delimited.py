"""CSV files and their kin, plain or gzipped."""

import gzip
import zlib
from functools import partial
from pathlib import Path
from typing import ClassVar

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError
from pairsmith.core._utils.files import decoded
from pairsmith.core.data.source import Source
from pairsmith.core.readers.columns import Table
from pairsmith.core.readers.table_files import SELDOM_DATA, TableFormat

ADVICE = "Save it as parquet."
OTHER_ENCODING = "Give its encoding, as in --encoding cp1252 for Windows in Western Europe, or save it as UTF-8."


def _content(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"'{path}' is a pipe or a device. Save its content as a file.")
    if path.suffix.lower() != ".gz":
        limits.require_within(path.stat().st_size, limits.TEXT_TABLE_BYTES, "bytes", f"'{path}'", ADVICE)
        return path.read_bytes()
    with gzip.open(path) as file:
        # Seeking unpacks without keeping anything, so the real size is known before memory is spent.
        size = file.seek(limits.TEXT_TABLE_BYTES + 1)
        limits.require_within(size, limits.TEXT_TABLE_BYTES, "bytes or more", f"'{path}', unpacked,", ADVICE)
        file.rewind()
        return file.read(size)


def _as_utf8(path: Path, encoding: str | None) -> bytes:
    try:
        return decoded(_content(path), path, encoding, OTHER_ENCODING).encode()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"'{path}' is truncated, damaged or not gzipped. Fetch or save it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read '{path}': {error.strerror}.") from None


class Delimited(TableFormat):
    suffixes: ClassVar[tuple[str, ...]] = (".csv", ".tsv")
    takes = ("header", "transpose", "encoding")

    def open(self, path: Path, source: Source) -> Table:
        from pairsmith.core.readers.text_table import text_table

        return text_table(path, partial(_as_utf8, path, source.encoding), source)


class Gzipped(Delimited):
    suffixes = (".csv.gz", ".tsv.gz")
    folder_rank = SELDOM_DATA


class Text(Delimited):
    """In a folder, such a file is more often a README than a table."""

    suffixes = (".txt", ".txt.gz")
    folder_rank = None
