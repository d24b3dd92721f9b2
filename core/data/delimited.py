"""One CSV file as named columns of text, with the line of every row."""

import csv
import io
import re
import unicodedata
from collections import Counter
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from pairsmith.core.errors import InputError, unknown
from pairsmith.core.text import read_text

DELIMITERS = ("\t", ";", ",", "|")
MISSING = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none"})
NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
Row = tuple[int, list[str]]


def plain(name: str) -> str:
    """A column name without what spreadsheets vary: letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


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


class Table:
    """Lines above the header, blank lines and unnamed columns hold no data."""

    def __init__(self, path: Path) -> None:
        self.path = path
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

    @property
    def names(self) -> list[str]:
        return [name for name in self.header if name and not name.startswith("Unnamed: ")]

    def _index(self, name: str) -> int:
        exact = [index for index, each in enumerate(self.header) if each == name]
        found = exact or [index for index, each in enumerate(self.header) if plain(each) == plain(name)]
        if not found:
            raise unknown("column", name, self.names, f"in {self.path}")
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns called '{name}'. Rename all but one.")
        return found[0]

    def cells(self, name: str) -> list[str]:
        index = self._index(name)
        return [cells[index] if index < len(cells) else "" for _, cells in self.rows]

    def at(self, row: int, name: str) -> str:
        return f"{self.path}, line {self.rows[row][0]}, column '{name}'"

    def numbers(self, name: str, *, allow_missing: bool = False) -> np.ndarray:
        cells = self.cells(name)
        self._check_marks(name, cells)
        values = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            if NUMBER.fullmatch(cell):
                values[row] = float(cell.replace(",", ".").replace("−", "-"))
            elif cell.lower() in ("true", "false"):
                values[row] = cell.lower() == "true"
            elif cell.lower() not in MISSING:
                raise InputError(
                    f"{self.at(row, name)}: '{cell}' is not a finite number. Correct it, or leave the column out."
                )
            elif not allow_missing:
                raise self.missing(row, name)
        return values

    def missing(self, row: int, name: str) -> InputError:
        cell = self.cells(name)[row]
        what = f"'{cell}' is a missing value (NaN)" if cell else "the cell is empty"
        return InputError(f"{self.at(row, name)}: {what}. Fill it in or remove the row.")

    def _check_marks(self, name: str, cells: list[str]) -> None:
        """A comma or a point is a decimal mark only where it cannot be grouping thousands."""
        commas, points = ([row for row, c in enumerate(cells) if mark in c and NUMBER.fullmatch(c)] for mark in ",.")

        def grouped(rows: list[int]) -> bool:
            return bool(rows) and all(THOUSANDS.fullmatch(cells[row]) for row in rows)

        if commas and (points or (grouped(commas) and not self._has_decimal_commas)):
            row, mark = commas[0], "comma"
        elif grouped(points) and self._has_decimal_commas:
            row, mark = points[0], "point"
        else:
            return
        raise InputError(
            f"{self.at(row, name)}: the {mark} in '{cells[row]}' could mark decimals or thousands. "
            "Save the file with decimal points and no thousands separator."
        )

    @cached_property
    def _has_decimal_commas(self) -> bool:
        every = (cell for _, cells in self.rows for cell in cells if "," in cell)
        return any(NUMBER.fullmatch(cell) and not THOUSANDS.fullmatch(cell) for cell in every)

    def keys(self, name: str) -> np.ndarray:
        """A column of ids, classes or domains: numbers if every cell is one, else text."""
        cells = self.cells(name)
        for row, cell in enumerate(cells):
            if cell.lower() in ("", "nan", "#n/a"):
                raise self.missing(row, name)
        # Beyond 15 digits, distinct ids would round to one float.
        if all(NUMBER.fullmatch(cell) and not (cell.isdigit() and len(cell) > 15) for cell in cells):
            return self.numbers(name)
        spellings = {unicodedata.normalize("NFKC", cell) for cell in cells}
        if alike := [key for key, count in Counter(map(plain, spellings)).items() if count > 1]:
            self.notes.append(
                f"{self.path.name}: '{name}' spells '{alike[0]}' in several ways, which count as different."
            )
        return np.array([unicodedata.normalize("NFKC", cell) for cell in cells])
