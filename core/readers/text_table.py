"""Delimited text as named columns, with the line of every row."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.source import Source
from pairsmith.core.data.spelling import MISSING, NUMBER, plain
from pairsmith.core.readers.columns import THOUSANDS, Columns
from pairsmith.core.readers.headings import Line, heading

DELIMITERS = ("\t", ";", ",", "|")
SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
LINE = re.compile(r"[^\n]*\n|[^\n]+")
HEAD_LINES = 50
# Every block costs a little for each column, so those of a wide table are longer.
BLOCK_CHARS, BLOCK_CHARS_PER_COLUMN = 2**20, 2**11
# Other spellings go the slow way, as pyarrow spends memory on each for every column.
USUALLY_MISSING = ["", "NA", "NaN", "nan", "#N/A"]
GLANCED_CELLS = 2**14


def _lines(text: str, delimiter: str, origin: str, skipped: int = 0) -> Iterator[Line]:
    reader = csv.reader((line[0] for line in LINE.finditer(text)), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield skipped + reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{origin}, line {skipped + reader.line_num}: {error}. Look for an unclosed quote.") from None


def _delimiter(text: str) -> str:
    """The one that cuts the most lines into the same number of cells; decimal commas lose on the header."""

    def evenness(delimiter: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(InputError):
            for _, cells in islice(_lines(text, delimiter, ""), HEAD_LINES):
                # Spaces are mostly part of a cell, unless they are between numbers.
                widths[len(cells)] += len(cells) > 1 and (delimiter != " " or any(map(NUMBER.fullmatch, cells[1:3])))
        return max(widths.values(), default=0)

    found = {delimiter: evenness(delimiter) for delimiter in DELIMITERS}
    return " " if evenness(" ") > 2 * max(found.values()) + 1 else max(DELIMITERS, key=found.__getitem__)


def _blocks(text: str, skipped: int, size: int) -> Iterator[str]:
    """What follows the first `skipped` lines, in blocks that end outside quotes."""
    start = sum(len(line[0]) for line in islice(LINE.finditer(text), skipped))
    while start < len(text):
        end, quotes = start, 0
        while end == start or (quotes % 2 and end < len(text)):
            end, before = text.find("\n", end + size) + 1 or len(text), end
            quotes += text.count('"', before, end) if text.find('"', before, end) >= 0 else 0
        yield text[start:end]
        start = end


def _is_decimal_comma(cell: str) -> bool:
    return "," in cell and bool(NUMBER.fullmatch(cell)) and not THOUSANDS.fullmatch(cell)


class TextTable(Columns):
    """Lines above the header, blank lines and unnamed columns hold no data.

    Columns that begin with numbers are held as numbers. Their text is read again if it is wanted, as for a message.
    """

    def __init__(self, path: Path, read: Callable[[], str], source: Source, delimiter: str | None = None) -> None:
        self.path, self.origin, self._read = path, str(path), read
        text = read()
        self._delimiter = delimiter or _delimiter(text)
        head = list(islice(_lines(text, self._delimiter, self.origin), HEAD_LINES + (source.header or 0)))
        self.header, above, notes = heading(head, source.header, self.origin)
        self.notes = [f"{path.name}: {note}" for note in notes]
        self._skipped, self._first = head[above - 1][0] if above else 0, head[above][1]
        rows = [cells for _, cells in head[above:]][: 1 + GLANCED_CELLS // len(self.header)]
        self._mark = "," if any(_is_decimal_comma(cell) for cells in rows for cell in cells) else "."
        try:
            self._table, self._line_numbers = self._parsed(text, self._numeric(rows, source))
        except pa.ArrowInvalid:
            self._table, self._line_numbers = self._parsed(text, ())
        self._refuse_summary()

    def _numeric(self, rows: list[list[str]], source: Source) -> set[int]:
        keys, foreign = {plain(name) for name in source.keys}, re.compile("[−,]" if self._mark == "." else "[−.]")

        def is_plain(cell: str) -> bool:
            return bool(NUMBER.fullmatch(cell) and not foreign.search(cell)) or cell.lower() in MISSING

        worded = {index for cells in rows for index, cell in enumerate(cells) if not is_plain(cell)}
        return {index for index, name in enumerate(self.header) if name and plain(name) not in keys} - worded

    def _parsed(self, text: str, numeric: Collection[int]) -> tuple[pa.Table, np.ndarray]:
        types = {str(index): pa.float64() if index in numeric else pa.string() for index in range(len(self.header))}
        converting = arrow.ConvertOptions(column_types=types, null_values=USUALLY_MISSING, decimal_point=self._mark)

        def parse(block: str) -> pa.Table:
            content = block.encode()
            reading = arrow.ReadOptions(column_names=list(types), use_threads=False, block_size=len(content) + 1)
            parsing = arrow.ParseOptions(
                delimiter=self._delimiter, newlines_in_values='"' in block, ignore_empty_lines=False
            )
            return arrow.read_csv(pa.BufferReader(content), reading, parsing, converting)

        tables, numbers, done = [], [], self._skipped
        for block in _blocks(text, done, max(BLOCK_CHARS, BLOCK_CHARS_PER_COLUMN * len(types))):
            with suppress(pa.ArrowInvalid):
                if self._is_regular(block, table := parse(block)):
                    tables.append(table)
                    numbers.append(done + 1 + np.arange(len(table)))
                    done += len(table)
                    continue
            tidy, own = self._tidied(block, done)
            done += block.count("\n")
            if own:
                tables.append(parse(tidy))
                numbers.append(np.array(own))
        return pa.concat_tables(tables), np.concatenate(numbers)

    def _is_regular(self, block: str, table: pa.Table) -> bool:
        """Whether each line is a row that is not blank, with no quote after a space, which pyarrow takes as text."""
        if '"' in block and (
            len(table) != block.count("\n") + (block[-1] != "\n") or (self._delimiter != " " and ' "' in block)
        ):
            return False
        empty = np.ones(len(table), bool)
        for column in table.itercolumns():
            blank = column.is_null() if column.type == pa.float64() else pc.equal(pc.utf8_trim_whitespace(column), "")
            if not (empty := empty & blank.to_numpy()).any():
                return True
        return False

    def _tidied(self, block: str, skipped: int) -> tuple[str, list[int]]:
        """`block` with no blank line and a cell for every column; and the number of each line that is left."""
        width, last_named = len(self.header), max(index for index, name in enumerate(self.header) if name)
        tidy, numbers = io.StringIO(), []
        writer = csv.writer(tidy, delimiter=self._delimiter)
        for line, cells in _lines(block, self._delimiter, self.origin, skipped):
            if any(cells[width:]) or (len(cells) <= last_named and sum(map(bool, cells)) < 2):
                raise InputError(
                    f"{self.origin}, line {line}: {len(cells)} cells under a header of {width}. "
                    "Mend or remove the line."
                )
            writer.writerow(cells[:width] + [""] * (width - len(cells)))
            numbers.append(line)
        return tidy.getvalue(), numbers

    def _refuse_summary(self) -> None:
        for column in self._table.itercolumns():
            if (last := column[-1].as_py()) is None or not (cell := str(last).strip()):
                continue
            if SUMMARY.fullmatch(cell) and pc.sum(pc.equal(pc.utf8_trim_whitespace(column), cell)).as_py() == 1:
                line = self._line_numbers[-1]
                raise InputError(f"{self.origin}, line {line}: '{cell}' is a summary, not a sample. Remove it.")
            return

    @cached_property
    def _text(self) -> pa.Table:
        return self._parsed(self._read(), ())[0] if pa.float64() in self._table.schema.types else self._table

    def __len__(self) -> int:
        return len(self._table)

    def cells_at(self, index: int) -> list[str]:
        table = self._table if self._table.field(index).type == pa.string() else self._text
        return list(pc.utf8_trim_whitespace(table.column(index)).to_pylist())

    def line(self, row: int) -> list[str]:
        return [column[row].as_py().strip() for column in self._text.itercolumns()]

    def first(self, name: str) -> str:
        return "".join(self._first[(index := self.index(name)) : index + 1])

    def at(self, row: int, name: str) -> str:
        return f"{self.origin}, line {self._line_numbers[row]}, column '{name}'"

    @cached_property
    def has_decimal_commas(self) -> bool:
        texts = (column for column in self._table.itercolumns() if column.type == pa.string())
        cells = (cell for column in texts for cell in column.filter(pc.match_substring(column, ",")).to_pylist())
        return self._mark == "," or any(_is_decimal_comma(cell.strip()) for cell in cells)

    def not_a_number(self, row: int, name: str) -> InputError:
        error = super().not_a_number(row, name)
        if row or any(map(NUMBER.fullmatch, self._first)):
            return error
        return InputError(f"{error} If that line holds units, remove it, or join it to the names with --header 2.")

    def is_categorical(self, name: str) -> bool:
        return self._table.field(self.index(name)).type == pa.string() and super().is_categorical(name)

    def numbers(self, name: str, *, allow_missing: bool = False) -> np.ndarray:
        column = self._table.column(self.index(name))
        mark = self._mark if column.type == pa.float64() else "."
        # Whatever is less than plain is left to the slow way, which knows more spellings and has the messages.
        with suppress(pa.ArrowInvalid):
            values: np.ndarray = (column if column.type == pa.float64() else column.cast(pa.float64())).to_numpy()
            sound = ~np.isinf(values) if allow_missing else np.isfinite(values)
            if sound.all() and self.has_decimal_commas == (mark == ","):
                return values
        return super().numbers(name, allow_missing=allow_missing)
