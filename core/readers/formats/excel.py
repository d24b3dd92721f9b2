"""One sheet of an Excel workbook."""

import csv
import io
import zipfile
import zlib
from pathlib import Path
from xml.parsers.expat import ExpatError

from pairsmith.core._utils.errors import InputError, listing, optional, unknown
from pairsmith.core.data.matching import Names
from pairsmith.core.data.source import Source
from pairsmith.core.readers.columns import Table
from pairsmith.core.readers.table_files import SELDOM_DATA, TableFormat
from pairsmith.core.readers.workbook_size import require_small


def _as_text(cell: object) -> str:
    """Excel holds every number as a float. A line break would shift the row numbers of messages."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else " ".join(str(cell).splitlines())


def _sheet(path: Path, wanted: str | None) -> tuple[str, list[str]]:
    """Return a sheet as CSV text, and any notes. The default is the first visible one that is no title page."""
    calamine = optional("python_calamine", "formats")
    try:
        require_small(path)
        with calamine.CalamineWorkbook.from_path(path) as book:
            names = [each.name for each in book.sheets_metadata if each.visible == calamine.SheetVisibleEnum.Visible]
            if wanted and not (names := [book.sheet_names[at] for at in Names(book.sheet_names).find(wanted)]):
                raise unknown("sheet", wanted, book.sheet_names, f"in {path}")
            filled = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
            filled.sort(key=lambda sheet: min(sheet.height, sheet.width) < 2)
            rows = filled[0].to_python(skip_empty_area=False) if filled else []
    except InputError:
        raise
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, ExpatError, OSError, ValueError, IndexError):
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
