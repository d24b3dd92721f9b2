"""A table's named columns, read as numbers or as keys."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from shlex import quote

import numpy as np

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core.data.patterns import spelt_out
from pairsmith.core.data.spelling import MISSING, NUMBER, as_number, plain

THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
DATE_OR_TIME = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{1,4}\b|\d{1,2}:\d\d")


class UnknownColumn(InputError):
    """A table has no column of the name that was asked for."""


class Columns:
    """What CSV files, parquet files and data frames have in common. `origin` names the table in messages."""

    origin: str
    header: list[str]
    notes: list[str]

    def __len__(self) -> int:
        raise NotImplementedError

    def cells_at(self, index: int) -> list[str]:
        raise NotImplementedError

    def line(self, row: int) -> list[str]:
        raise NotImplementedError

    def cells(self, name: str) -> list[str]:
        return self.cells_at(self.index(name))

    def first(self, name: str) -> str:
        raise NotImplementedError

    def at(self, row: int, name: str) -> str:
        raise NotImplementedError

    @property
    def has_decimal_commas(self) -> bool:
        return False

    @property
    def names(self) -> list[str]:
        return [name for name in self.header if name and not name.startswith("Unnamed: ")]

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for index, name in enumerate(self.header):
            places.setdefault(plain(name), []).append(index)
        return places

    def has(self, name: str) -> bool:
        return plain(name) in self._places

    def expanded(self, names: Sequence[str], taken: Iterable[str] = ()) -> tuple[str, ...]:
        """The columns that `names` stand for. Patterns and ranges pass over those that are `taken`."""
        return spelt_out(names, self.names, taken)

    def index(self, name: str) -> int:
        alike = self._places.get(plain(name), [])
        found = [index for index in alike if self.header[index] == name] or alike
        if not found:
            raise UnknownColumn(*unknown("column", name, self.names, f"in {self.origin}").args)
        if len(found) > 1:
            raise InputError(f"{self.origin} has {len(found)} columns called '{name}'. Rename all but one.")
        return found[0]

    def is_categorical(self, name: str) -> bool:
        """Whether the column holds words alone. One with any number in it is taken as numbers with a fault."""
        cells = {cell.lower() for cell in self.cells(name)} - MISSING
        return bool(cells) and not any(NUMBER.match(cell) or cell in ("true", "false", "inf") for cell in cells)

    def numbers(self, name: str, *, allow_missing: bool = False) -> np.ndarray:
        cells = self.cells(name)
        self._check_marks(name, cells)
        values = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            if NUMBER.fullmatch(cell):
                values[row] = as_number(cell)
            elif cell.lower() in ("true", "false"):
                values[row] = cell.lower() == "true"
            elif cell.lower() not in MISSING:
                raise self.not_a_number(row, name)
            elif not allow_missing:
                raise self.missing(row, name)
        return values

    def not_a_number(self, row: int, name: str) -> InputError:
        cell = self.cells(name)[row]
        fix = "Correct it, or leave the column out."
        if row == 0 and DATE_OR_TIME.match(cell):
            fix = f"If the column is each row's time, give --time {quote(name)}. Otherwise, leave it out."
        return InputError(f"{self.at(row, name)}: '{cell}' is not a finite number. {fix}")

    def missing(self, row: int, name: str) -> InputError:
        cell = self.cells(name)[row]
        what = f"'{cell}' is a missing value (NaN)" if cell else "the cell is empty"
        return InputError(f"{self.at(row, name)}: {what}. Fill it in or remove the row.")

    def _check_marks(self, name: str, cells: list[str]) -> None:
        """A comma or a point is a decimal mark only where it cannot be grouping thousands."""
        commas, points = ([row for row, c in enumerate(cells) if mark in c and NUMBER.fullmatch(c)] for mark in ",.")

        def grouped(rows: list[int]) -> bool:
            return bool(rows) and all(THOUSANDS.fullmatch(cells[row]) for row in rows)

        if commas and (points or (grouped(commas) and not self.has_decimal_commas)):
            row, mark = commas[0], "comma"
        elif grouped(points) and self.has_decimal_commas:
            row, mark = points[0], "point"
        else:
            return
        raise InputError(
            f"{self.at(row, name)}: the {mark} in '{cells[row]}' could mark decimals or thousands. "
            "Save the file with decimal points and no thousands separator."
        )
