"""One sheet of an Excel workbook."""

import csv
import io
import zipfile
import zlib
from pathlib import Path
from xml.etree.ElementTree import ParseError, iterparse

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError, listing, unknown
from pairsmith.core._utils.extras import optional
from pairsmith.core.data.matching import Names
from pairsmith.core.data.source import Source
from pairsmith.core.readers.columns import Table
from pairsmith.core.readers.table_files import SELDOM_DATA, TableFormat

ADVICE = "Save it as parquet."


def _column_number(reference: str) -> int:
    """Return the column of a cell such as "AB12", counted from 1."""
    letters = reference.rstrip("0123456789").upper()
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _measure(book: zipfile.ZipFile, member: str, lengths: list[int], what: str) -> None:
    """Refuse a sheet whose real cells pass a limit. `lengths` gathers those of the texts that sheets share."""
    row = column = height = width = size = 0
    for _, element in iterparse(book.open(member)):
        tag = element.tag.rpartition("}")[2]
        if tag == "si":
            lengths.append(len("".join(element.itertext())))
        elif tag == "row":
            row, column = int(element.get("r") or row + 1), 0
            for cell in element:
                reference = cell.get("r", "")
                column = _column_number(reference) or column + 1
                if content := "".join(cell.itertext()).strip():
                    height = max(height, int("".join(filter(str.isdigit, reference)) or row))
                    width = max(width, column)
                    size += lengths[int(content)] if cell.get("t") == "s" else len(content)
            # One stray cell far down makes the library hold every empty one before it.
            stray = f"Delete any stray cells up to row {height:,} and column {width:,}, or save it as parquet."
            limits.require_within(height * width, limits.SHEET_CELLS, "cells", what, stray)
            limits.require_within(size, limits.TEXT_TABLE_BYTES, "characters or more", what, ADVICE)
        else:
            continue
        element.clear()


def _require_small(path: Path) -> None:
    with zipfile.ZipFile(path) as book:
        size = sum(member.file_size for member in book.infolist())
        limits.require_within(size, limits.TEXT_TABLE_BYTES, "bytes", f"'{path}', unpacked,", ADVICE)
        # A member that is longer than it claims fails its checksum.
        if book.testzip():
            raise zipfile.BadZipFile
        lengths: list[int] = []
        for member in sorted(book.namelist(), key=lambda name: "sharedstrings" not in name.lower()):
            if member.lower().endswith(".xml"):
                _measure(book, member, lengths, f"A sheet of '{path}'")


def _as_text(cell: object) -> str:
    """Excel holds every number as a float. A line break would shift the row numbers of messages."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else " ".join(str(cell).splitlines())


def _sheet(path: Path, wanted: str | None) -> tuple[str, list[str]]:
    """Return a sheet as CSV text, and any notes. The default is the first visible one that is no title page."""
    calamine = optional("python_calamine", "formats")
    try:
        _require_small(path)
        with calamine.CalamineWorkbook.from_path(path) as book:
            names = [each.name for each in book.sheets_metadata if each.visible == calamine.SheetVisibleEnum.Visible]
            if wanted and not (names := [book.sheet_names[at] for at in Names(book.sheet_names).find(wanted)]):
                raise unknown("sheet", wanted, book.sheet_names, f"in {path}")
            filled = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
            filled.sort(key=lambda sheet: min(sheet.height, sheet.width) < 2)
            rows = filled[0].to_python(skip_empty_area=False) if filled else []
    except InputError:
        raise
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, ParseError, OSError, ValueError, IndexError):
        raise InputError(f"'{path}' is damaged, protected or not an xlsx workbook. Save it again.") from None
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
    if not filled[1:]:
        return text.getvalue(), []
    others = listing(f"'{sheet.name}'" for sheet in filled[1:])
    return text.getvalue(), [f"{path.name}: sheet '{filled[0].name}' is read, and not {others}. Choose with --sheet."]


class Excel(TableFormat):
    suffixes = (".xlsx",)
    takes = ("header", "sheet", "transpose")
    folder_rank = SELDOM_DATA + 1

    def open(self, path: Path, source: Source) -> Table:
        from pairsmith.core.readers.text_table import text_table

        text, notes = _sheet(path, source.sheet)
        table = text_table(path, text.encode, source, delimiter=",")
        table.notes += notes
        return table
