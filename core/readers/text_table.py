"""Delimited text as a table. pyarrow parses it, as it is exact and faster than pandas' own parser."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.matching import Names
from pairsmith.core.data.patterns import spelt_out
from pairsmith.core.data.source import Source
from pairsmith.core.data.spelling import NUMBER, has_decimal_comma
from pairsmith.core.readers.columns import Table
from pairsmith.core.readers.headings import Line, heading

DELIMITERS = ("\t", ";", ",", "|")
SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
#: How many lines are looked at to find the delimiter and the header; fewer, down to a least, if they are long.
HEAD_LINES, FEWEST_HEAD_LINES, HEAD_CELLS = 50, 8, 2**14
# Every block that pyarrow parses costs a little for each column, so those of a wide table are longer.
BLOCK_BYTES, BLOCK_BYTES_PER_COLUMN = 2**22, 2**11


def _lines(content: bytes, delimiter: str, origin: str) -> Iterator[Line]:
    """Yield the lines that are not blank."""
    reader = csv.reader(map(bytes.decode, io.BytesIO(content)), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{origin}, line {reader.line_num}: {error}. Look for an unclosed quote.") from None


def _head(lines: Iterable[Line], header_rows: int = 0) -> Iterator[Line]:
    for count, line in enumerate(lines, start=1 - header_rows):
        yield line
        if count >= HEAD_LINES or (count >= FEWEST_HEAD_LINES and count * len(line[1]) > HEAD_CELLS):
            return


def _delimiter(content: bytes) -> str:
    """Return the one that cuts the most lines into the same number of cells. Decimal commas lose on the header."""

    def evenness(delimiter: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(InputError):
            for _, cells in _head(_lines(content, delimiter, "")):
                # Spaces are mostly part of a cell, unless they are between numbers.
                widths[len(cells)] += len(cells) > 1 and (delimiter != " " or any(map(NUMBER.fullmatch, cells[1:3])))
        return max(widths.values(), default=0)

    found = {delimiter: evenness(delimiter) for delimiter in DELIMITERS}
    return " " if evenness(" ") > 2 * max(found.values()) + 1 else max(DELIMITERS, key=found.__getitem__)


def _kept_as_text(header: list[str], source: Source) -> Collection[int]:
    """Return the columns that hold names, where 1.1 and 1.10 must stay apart."""
    if source.transpose:
        return range(len(header)) if source.keys else [0]
    keys = [*source.keys, *source.factors] if source.categorical else source.keys
    lookup = Names(header)
    return {place for name in spelt_out(keys, header) for place in lookup.find(name)}


def _parsed(body: memoryview, delimiter: str, header: list[str], texts: Collection[int], commas: bool) -> pd.DataFrame:
    """Return lines that each have a cell for every column, and are not blank, as a data frame."""
    numbered = [str(place) for place in range(len(header))]
    block = max(BLOCK_BYTES, BLOCK_BYTES_PER_COLUMN * len(header))
    parsed = arrow.read_csv(
        pa.BufferReader(body),
        arrow.ReadOptions(column_names=numbered, use_threads=False, block_size=min(block, 2**30)),
        arrow.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in body.obj),  # type: ignore[operator]
        arrow.ConvertOptions(
            column_types={str(place): pa.string() for place in texts},
            null_values=[""],
            decimal_point="," if commas else ".",
        ),
        pa.system_memory_pool(),
    )
    frame = parsed.to_pandas(use_threads=False, date_as_object=False, memory_pool=pa.system_memory_pool())
    frame.columns = header
    return frame


def _has_blank_row(frame: pd.DataFrame) -> bool:
    for _, column in frame.items():
        filled = column.notna()
        if column.dtype.kind == "O":
            filled &= column.astype(str).str.strip() != ""
        if filled.all():
            return False
    return bool(frame.replace(r"^\s*$", None, regex=True).isna().all(axis=1).any())


def _tidied(lines: Iterable[Line], delimiter: str, header: list[str], origin: str) -> memoryview:
    """Return `lines` written out again, each with a cell for every column."""
    width, last_named = len(header), max(place for place, name in enumerate(header) if name)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    for line, cells in lines:
        if any(cells[width:]) or (len(cells) <= last_named and sum(map(bool, cells)) < 2):
            raise InputError(
                f"{origin}, line {line}: {len(cells)} cells under a header of {width}. Mend or remove the line."
            )
        writer.writerow(cells[:width] + [""] * (width - len(cells)))
    return memoryview(text.getvalue().encode())


def _refuse_summary(frame: pd.DataFrame, line_of: Callable[[int], int], origin: str) -> None:
    for _, column in frame.items():
        if pd.notna(last := column.iloc[-1]) and (cell := str(last).strip()):
            if SUMMARY.fullmatch(cell) and (column.str.strip() == cell).sum() == 1:
                line = line_of(len(frame) - 1)
                raise InputError(f"{origin}, line {line}: '{cell}' is a summary, not a sample. Remove it.")
            return


def text_table(path: Path, read: Callable[[], bytes], source: Source, delimiter: str | None = None) -> Table:
    """Return the table in the UTF-8 text that `read` gives. It is called again if a message needs a line's number."""
    content, origin = read(), str(path)
    delimiter = delimiter or _delimiter(content)
    head = list(_head(_lines(content, delimiter, origin), source.header or 0))
    header, above, notes = heading(head, source.header, origin)
    texts, first_cells = _kept_as_text(header, source), [cell for _, cells in head[above:] for cell in cells]
    start = sum(map(len, islice(io.BytesIO(content), head[above - 1][0] if above else 0)))

    def line_of(row: int) -> int:
        return next(islice(_lines(read(), delimiter, origin), above + row, None))[0]

    def table_of(content: bytes, commas: bool) -> Table:
        frame = None
        # pyarrow takes a quote after a space as text, and wants every line to be whole.
        if b'"' not in content or delimiter == " " or f'{delimiter} "'.encode() not in content:
            with suppress(pa.ArrowInvalid):
                frame = _parsed(memoryview(content)[start:], delimiter, header, texts, commas)
        if frame is None or _has_blank_row(frame):
            body = _tidied(islice(_lines(content, delimiter, origin), above, None), delimiter, header, origin)
            frame = _parsed(body, delimiter, header, texts, commas)
        # Such a quote makes one cell of the rest of the file.
        if any("\n" in str(cell) for cell in frame.iloc[-1]) and content.count(b'"') % 2:
            line = line_of(len(frame) - 2) + 1 if above + len(frame) > 1 else 1
            raise InputError(f"{origin}, line {line}: a quote is never closed. Close or remove it.")
        _refuse_summary(frame, line_of, origin)
        return Table(frame, origin, path.parent, lambda row, name: f"line {line_of(row)}, column '{name}'", commas)

    table = table_of(content, commas=any(map(has_decimal_comma, first_cells)))
    if table.has_decimal_commas and not table.decimal_commas:
        table = table_of(content, commas=True)
    table.notes = [f"{path.name}: {note}" for note in notes]
    return table
