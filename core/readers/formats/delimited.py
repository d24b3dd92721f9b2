"""One CSV file as named columns of text, with the line of every row."""

import csv
import io
import re
from collections import Counter
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import ClassVar

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError
from pairsmith.core._utils.text import read_text
from pairsmith.core.data.spelling import NUMBER
from pairsmith.core.readers.columns import THOUSANDS, Columns
from pairsmith.core.readers.table_files import TableFormat

DELIMITERS = ("\t", ";", ",", "|")
SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
Row = tuple[int, list[str]]


def _rows(text: str, delimiter: str, path: Path, most: int | None = None) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    stripped = ([cell.strip() for cell in row] for row in reader)
    try:
        return list(islice(((reader.line_num, row) for row in stripped if any(row)), most))
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Look for an unclosed quote.") from None


def _delimiter(text: str, path: Path) -> str:
    """The one that cuts the most lines into the same number of cells; decimal commas lose on the header."""

    def evenness(delimiter: str) -> int:
        widths = Counter(len(row) for _, row in _rows(text[:1_000_000], delimiter, path, 50) if len(row) > 1)
        return max(widths.values(), default=0)

    return max(DELIMITERS, key=evenness)


class Table(Columns):
    """Lines above the header, blank lines and unnamed columns hold no data."""

    def __init__(self, path: Path) -> None:
        self.path, self.origin = path, str(path)
        limits.require_within(path.stat().st_size, limits.TEXT_TABLE_BYTES, "bytes", f"'{path}'", "Save it as parquet.")
        text = read_text(path)
        rows = _rows(text, _delimiter(text, path), path)
        if len(rows) < 2:
            raise InputError(f"{path} has no data. It needs a header line and rows below it.")
        filled = [sum(map(bool, cells)) for _, cells in rows[:50]]
        usual = sorted(filled)[len(filled) // 2]
        top = next(
            index
            for index, count in enumerate(filled)
            if count > usual / 2 and not (rows[index][1][0].startswith("# ") and count < usual)
        )
        (header_line, self.header), self.rows = rows[top], rows[top + 1 :]
        self.notes = [f"{path.name}: the header is on line {header_line}; lines above it were skipped."] * (top > 0)
        self._check(header_line)

    def _check(self, header_line: int) -> None:
        numbered = self.names == [str(index) for index in range(len(self.names))]
        if all(NUMBER.fullmatch(name) for name in self.names) and not numbered:
            raise InputError(f"{self.path}, line {header_line}: numbers where the header should be. Add one.")
        if not self.rows:
            raise InputError(f"{self.path} has a header but no rows.")
        last_named = max(index for index, name in enumerate(self.header) if name)
        for line, cells in self.rows:
            if any(cells[len(self.header) :]) or (len(cells) <= last_named and sum(map(bool, cells)) < 2):
                raise InputError(
                    f"{self.path}, line {line}: {len(cells)} cells under a header of {len(self.header)}. "
                    "Mend or remove the line."
                )
        line, cells = self.rows[-1]
        first = next(index for index, cell in enumerate(cells) if cell)
        if SUMMARY.fullmatch(cells[first]) and all(
            row[first : first + 1] != [cells[first]] for _, row in self.rows[:-1]
        ):
            raise InputError(f"{self.path}, line {line}: '{cells[first]}' is a summary, not a sample. Remove it.")

    def __len__(self) -> int:
        return len(self.rows)

    def cells(self, name: str) -> list[str]:
        index = self.index(name)
        return [cells[index] if index < len(cells) else "" for _, cells in self.rows]

    def first(self, name: str) -> str:
        return "".join(self.rows[0][1][self.index(name) :][:1])

    def at(self, row: int, name: str) -> str:
        return f"{self.path}, line {self.rows[row][0]}, column '{name}'"

    @cached_property
    def has_decimal_commas(self) -> bool:
        every = (cell for _, cells in self.rows for cell in cells if "," in cell)
        return any(NUMBER.fullmatch(cell) and not THOUSANDS.fullmatch(cell) for cell in every)


class Delimited(TableFormat):
    suffixes: ClassVar[tuple[str, ...]] = (".csv", ".tsv")

    def open(self, path: Path) -> Columns:
        return Table(path)


class Text(Delimited):
    """In a folder, such a file is more often a README than a table."""

    suffixes = (".txt",)
    folder_rank = None
