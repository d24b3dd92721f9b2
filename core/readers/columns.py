"""A table: the data frame that every tabular format becomes, with its columns as numbers or as text."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING

import numpy as np

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core.data.holders import as_input_error
from pairsmith.core.data.matching import Names, flattened
from pairsmith.core.data.patterns import spelt_out
from pairsmith.core.data.spelling import MISSING, NUMBER, SPREADSHEET_ERRORS, THOUSANDS, as_number, has_decimal_comma

if TYPE_CHECKING:
    import pandas as pd

#: How 2024-01-31, 31.01.2024, 13:00, 31 Jan 2024 and Jan 31, 2024 start.
DATE_OR_TIME = re.compile(
    r"\d{1,4}([-/.])\w{1,3}\1\d{1,4}(?![\d.])|\d{1,2}:\d\d|(\d{1,2}\.? [^\W\d]{3,9}|[^\W\d]{3,9} \d{1,2},) \d{4}"
)


class UnknownColumn(InputError):
    """A table has no column of the name that was asked for."""


def _as_text(column: "pd.Series") -> list[str]:
    cells = ["" if empty else str(cell).strip() for cell, empty in zip(column, column.isna(), strict=True)]
    return ["" if cell.lower() in SPREADSHEET_ERRORS else cell for cell in cells]


@dataclass(eq=False)
class Table:
    """A data frame, with what it takes to tell the user where a cell is. Rows count from 0."""

    frame: "pd.DataFrame"
    #: What messages call the table.
    origin: str = "the data frame"
    #: The folder that paths of images count from.
    folder: Path = Path()
    #: Words where a cell is in the file, from its row and the name of its column.
    place: Callable[[int, str], str] = lambda row, name: f"row {row}, column '{name}'"
    #: Whether the file is known to write 1.5 as 1,5.
    decimal_commas: bool = False
    notes: list[str] = field(default_factory=list)
    #: Columns of images that stay on disk. Each function gives the bytes in some rows, which ascend.
    images: Mapping[str, Callable[[np.ndarray], Iterator[bytes | None]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not len(self.frame):
            raise InputError(f"There are no rows in {self.origin}.")
        self._given_frame = self.frame
        with as_input_error(f"{self.origin}, "):
            self.frame = flattened(self.frame)
        self.header = [str(name).strip() for name in self.frame.columns]
        self._lookup, self._dtypes = Names(self.header), list(self.frame.dtypes)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def names(self) -> list[str]:
        """The columns that have a name. pandas writes its index without one, and reads it back as "Unnamed: 0"."""
        return [name for name in self.header if name and not name.startswith("Unnamed: ")]

    def has(self, name: str) -> bool:
        return bool(self._lookup.find(name))

    def is_single(self, name: str) -> bool:
        return len(self._lookup.find(name)) == 1

    def index(self, name: str) -> int:
        found = self._lookup.find(name)
        if not found:
            raise UnknownColumn(*unknown("column", name, self.names, f"in {self.origin}").args)
        if len(found) > 1:
            raise InputError(f"{self.origin} has {len(found)} columns called '{name}'. Rename all but one.")
        return found[0]

    def spelling(self, name: str) -> str:
        """Return a column's name as the table writes it."""
        return self.header[self.index(name)]

    def expanded(self, names: Sequence[str], taken: Iterable[str] = ()) -> tuple[str, ...]:
        """Return the columns that `names` stand for. Patterns and ranges pass over those that are `taken`."""
        return spelt_out([each for name in names for each in self._entries(name)], self.names, taken)

    def _entries(self, name: str) -> list[str]:
        """Return the columns that a column of lists has become, or else just `name`."""
        found = [] if self.has(name) else Names(self._given_frame.columns).find(name)
        if not found:
            return [name]
        return [f"{name}{entry}" for entry in range(len(self._given_frame.iloc[0, found[0]]))]

    def at(self, row: int, name: str) -> str:
        return f"{self.origin}, {self.place(row, name)}"

    def column(self, name: str) -> "pd.Series":
        return self.frame.iloc[:, self.index(name)]

    def cells(self, name: str, count: int | None = None) -> list[str]:
        """Return a column, or its first `count` cells, as text. A spreadsheet's error values are empty."""
        return _as_text(self.column(name).iloc[:count])

    def is_numeric(self, name: str) -> bool:
        return self._dtypes[self.index(name)].kind in "biuf"

    def holds_words(self, name: str) -> bool:
        """Return whether a column holds words alone. One with any number in it is taken as numbers with a fault."""
        cells = set() if self.is_numeric(name) else {cell.lower() for cell in self.cells(name)} - MISSING
        return bool(cells) and not any(NUMBER.match(cell) or cell in ("true", "false", "inf") for cell in cells)

    @cached_property
    def has_decimal_commas(self) -> bool:
        texts = (self.frame.iloc[:, place] for place, dtype in enumerate(self._dtypes) if dtype.kind == "O")
        return self.decimal_commas or any(has_decimal_comma(str(cell).strip()) for each in texts for cell in each)

    def numbers(self, names: Sequence[str], *, allow_missing: bool = False) -> np.ndarray:
        """Return columns as float64 `[rows, columns]`, with NaN for a missing cell where that is allowed."""
        if all(map(self.is_numeric, names)):
            values = self.frame.iloc[:, [*map(self.index, names)]].to_numpy(np.float64, na_value=np.nan)
        else:
            values = np.array([self._parsed(name) for name in names]).T
        sound = ~np.isinf(values) if allow_missing else np.isfinite(values)
        if not sound.all():
            row, column = np.unravel_index(sound.argmin(), sound.shape)
            fault = self.missing if np.isnan(values[row, column]) else self.not_a_number
            raise fault(int(row), names[column])
        return np.asarray(values)

    def _parsed(self, name: str) -> np.ndarray:
        if self.is_numeric(name):
            return np.asarray(self.column(name).to_numpy(np.float64, na_value=np.nan))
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
        return values

    def _check_marks(self, name: str, cells: list[str]) -> None:
        """A comma or a point is a decimal mark only where it cannot be grouping thousands."""
        commas = [cell for cell in cells if "," in cell and NUMBER.fullmatch(cell)]
        points = [cell for cell in cells if "." in cell and NUMBER.fullmatch(cell)]
        if commas and (points or not self.has_decimal_commas):
            cell, mark = commas[0], "comma"
        elif points and all(map(THOUSANDS.fullmatch, points)) and self.has_decimal_commas:
            cell, mark = points[0], "point"
        else:
            return
        raise InputError(
            f"{self.at(cells.index(cell), name)}: the {mark} in '{cell}' could mark decimals or thousands. "
            "Save the file with decimal points and no thousands separator."
        )

    def not_a_number(self, row: int, name: str) -> InputError:
        cell = self.cells(name)[row]
        fix = "Correct it, or leave the column out."
        if row == 0 and DATE_OR_TIME.match(cell):
            fix = f"If the column is each row's time, give --time {quote(name)}. Otherwise, leave it out."
        elif row == 0 and not any(map(NUMBER.fullmatch, _as_text(self.frame.iloc[0]))):
            fix += " If that line holds units, remove it, or join it to the names with --header 2."
        return InputError(f"{self.at(row, name)}: '{cell}' is not a finite number. {fix}")

    def missing(self, row: int, name: str) -> InputError:
        return InputError(
            f"{self.at(row, name)}: the cell is empty, or marks a missing value such as NaN or #DIV/0!. "
            "Fill it in or remove the row."
        )

    def unpack(self, name: str, records: list[dict[str, object]]) -> None:
        """Replace a column by one for each key of `records`, and so any column that had a key's name."""
        import pandas as pd

        unpacked = pd.DataFrame(records, self.frame.index)
        gone = {self.index(each) for each in filter(self.has, [name, *map(str, unpacked.columns)])}
        kept = [place for place in range(len(self.header)) if place not in gone]
        self.frame = pd.concat([self.frame.iloc[:, kept], unpacked], axis=1)
        self.__post_init__()

    def transposed(self) -> "Table":
        """Return the table turned, so that its columns are the samples. The first column names the features."""
        frame = self.frame
        if frame.index.name is None and frame.index.dtype.kind == "O":
            frame = frame.reset_index(names="", allow_duplicates=True)
        samples = [place for place, name in enumerate(frame.columns) if place and str(name).strip()]
        if not samples:
            raise InputError(f"--transpose needs names in the first column of {self.origin}, and samples beside it.")

        def place(row: int, name: str) -> str:
            return f"{self.place(turned.index(name), str(frame.columns[samples[row]]))} ('{name}')"

        values = frame.iloc[:, samples].T.set_axis(_as_text(frame.iloc[:, 0]), axis=1).reset_index(drop=True)
        turned = Table(values, self.origin, self.folder, place, self.has_decimal_commas, self.notes)
        return turned


def is_declared_categorical(tables: Sequence[Table], name: str) -> bool:
    return any(table.column(name).dtype.name.startswith(("category", "dictionary")) for table in tables)


def cells_of(tables: Sequence[Table], name: str) -> list[str]:
    """Return a column of several tables, one below the other, as text."""
    return [cell for table in tables for cell in table.cells(name)]


def numbers_of(tables: Sequence[Table], names: Sequence[str], *, allow_missing: bool = False) -> np.ndarray:
    """Return columns of several tables, one below the other, as float64 `[rows, columns]`."""
    parts = [table.numbers(names, allow_missing=allow_missing) for table in tables]
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def cell_at(tables: Sequence[Table], row: int, name: str) -> str:
    """Return where the user finds a cell, given its row in several tables, one below the other."""
    for table in tables[:-1]:
        if row < len(table):
            return table.at(row, name)
        row -= len(table)
    return tables[-1].at(row, name)
