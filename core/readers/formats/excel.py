"""One sheet of an Excel workbook."""

import csv
import io
import re
import zipfile
from pathlib import Path

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError, listing, unknown
from pairsmith.core._utils.extras import optional
from pairsmith.core.data.source import Source
from pairsmith.core.data.spelling import plain
from pairsmith.core.readers.columns import Columns
from pairsmith.core.readers.table_files import SELDOM_DATA, TableFormat

LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


def _require_small(path: Path) -> None:
    with zipfile.ZipFile(path) as book:
        size = sum(member.file_size for member in book.infolist())
        limits.require_within(size, limits.TEXT_TABLE_BYTES, "bytes", f"'{path}', unpacked,", "Save it as parquet.")
        for name in (name for name in book.namelist() if name.startswith("xl/worksheets/")):
            with book.open(name) as sheet:
                corners = LAST_CELL.findall(sheet.read(4096))
            # One stray cell far down makes the library hold every empty one before it.
            for letters, rows in corners:
                columns = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))
                advice = f"Delete any stray cells up to {letters.decode()}{int(rows)}, or save it as parquet."
                limits.require_within(columns * int(rows), limits.SHEET_CELLS, "cells", f"A sheet of '{path}'", advice)


def _as_text(cell: object) -> str:
    """Excel holds every number as a float. A line break would shift the row numbers of messages."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else " ".join(str(cell).splitlines())


def _sheet(path: Path, wanted: str | None) -> tuple[str, list[str]]:
    """A sheet as CSV text, and any notes. By default, it is the first visible one that is more than a title page."""
    calamine = optional("python_calamine", "formats")
    try:
        _require_small(path)
        with calamine.CalamineWorkbook.from_path(path) as book:
            names = [each.name for each in book.sheets_metadata if each.visible == calamine.SheetVisibleEnum.Visible]
            if wanted and not (names := [name for name in book.sheet_names if plain(name) == plain(wanted)]):
                raise unknown("sheet", wanted, book.sheet_names, f"in {path}")
            filled = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
            filled.sort(key=lambda sheet: min(sheet.height, sheet.width) < 2)
            rows = filled[0].to_python(skip_empty_area=False) if filled else []
    except (calamine.CalamineError, zipfile.BadZipFile, OSError):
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

    def open(self, path: Path, source: Source) -> Columns:
        from pairsmith.core.readers.text_table import TextTable

        text, notes = _sheet(path, source.sheet)
        table = TextTable(path, lambda: text, source, delimiter=",")
        table.notes += notes
        return table
