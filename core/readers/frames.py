"""A pandas data frame as named columns. pandas loads on first use, as most formats do without."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.source import Source
from pairsmith.core.data.spelling import plain
from pairsmith.core.readers.columns import Columns
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.table_files import read_opened

if TYPE_CHECKING:
    import pandas as pd


class Frame(Columns):
    """Rows count from 0. A named index is a column, and a column of equally long lists is several."""

    def __init__(self, frame: "pd.DataFrame", origin: str = "the data frame", row_names: bool = False) -> None:
        """With `row_names`, an index of text is the first column even if it has no name."""
        self.origin, self.notes = origin, []
        if not len(frame):
            raise InputError(f"There are no rows in {origin}.")
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        if levels or (row_names and frame.index.dtype.kind == "O"):
            frame = frame.reset_index(levels or None)
        self._length = len(frame)
        self._columns: list[pd.Series] = []
        self._bundles: dict[str, list[str]] = {}
        self.header = []
        for name, column in frame.items():
            self._add(str(name).strip(), column)

    def _add(self, name: str, column: "pd.Series") -> None:
        import pandas as pd

        first = column.iloc[0]
        if not isinstance(first, list | tuple | np.ndarray):
            self.header.append(name)
            self._columns.append(column)
            return
        for row, cell in enumerate(column):
            if not isinstance(cell, list | tuple | np.ndarray) or len(cell) != len(first):
                raise InputError(f"{self.at(row, name)}: not a list of {len(first)} values, as the first row's is.")
        self._bundles[plain(name)] = [f"{name}{entry}" for entry in range(len(first))]
        self.header += self._bundles[plain(name)]
        self._columns += [entries for _, entries in pd.DataFrame(column.tolist()).items()]

    def __len__(self) -> int:
        return self._length

    def expanded(self, names: Sequence[str], taken: Iterable[str] = ()) -> tuple[str, ...]:
        return super().expanded([each for name in names for each in self._bundles.get(plain(name), [name])], taken)

    def at(self, row: int, name: str) -> str:
        return f"{self.origin}, row {row}, column '{name}'"

    def cells_at(self, index: int) -> list[str]:
        column = self._columns[index]
        return ["" if gap else str(cell).strip() for cell, gap in zip(column, column.isna(), strict=True)]

    @cached_property
    def _cells(self) -> list[list[str]]:
        return [self.cells_at(index) for index in range(len(self.header))]

    def line(self, row: int) -> list[str]:
        return [column[row] for column in self._cells]

    def first(self, name: str) -> str:
        return str(self._columns[self.index(name)].iloc[0]).strip()

    def unpack(self, name: str, records: list[dict[str, object]]) -> None:
        """Replace a column by one for each key of `records`, and so any that had a key's name."""
        import pandas as pd

        unpacked = pd.DataFrame(records)
        gone = {self.index(each) for each in filter(self.has, [name, *map(str, unpacked.columns)])}
        for index in sorted(gone, reverse=True):
            del self.header[index], self._columns[index]
        del self._places
        for key, column in unpacked.items():
            self._add(str(key).strip(), column)

    def is_categorical(self, name: str) -> bool:
        return self._columns[self.index(name)].dtype.kind == "O" and super().is_categorical(name)

    def numbers(self, name: str, *, allow_missing: bool = False) -> np.ndarray:
        column = self._columns[self.index(name)]
        if column.dtype.kind not in "biuf":
            return super().numbers(name, allow_missing=allow_missing)
        values: np.ndarray = column.to_numpy(np.float64, na_value=np.nan)
        for row in np.flatnonzero(np.isinf(values)):
            raise self.not_a_number(int(row), name)
        for row in () if allow_missing else np.flatnonzero(np.isnan(values)):
            raise self.missing(int(row), name)
        return values


def read_frame(frame: object, source: Source, notes: list[str]) -> Rows:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"Give a path, a pandas DataFrame or an AnnData, not {type(frame).__name__}. Arrays go to from_arrays."
        )
    source.refuse("A data frame", "header", "sheet")
    return read_opened([Frame(frame, row_names=bool(source.transpose))], source, notes)
