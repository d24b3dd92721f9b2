"""A table whose columns are the samples, as genes by cells."""

from contextlib import suppress

import numpy as np

from pairsmith.core._utils.errors import InputError
from pairsmith.core.readers.columns import Columns


class Transposed(Columns):
    """The first column names the rows, which serve as columns."""

    def __init__(self, table: Columns) -> None:
        self._table, self.origin, self.notes = table, table.origin, table.notes
        others = table.header[1:]
        self._places_of_samples = [place for place, name in enumerate(others, start=1) if name]
        self._samples = [name for name in others if name]
        if not self._samples:
            raise InputError(f"--transpose needs names in the first column of {table.origin}, and samples beside it.")
        self.header = table.cells_at(0)
        self._values: np.ndarray | None = None
        # A row of words, such as the cell types, leaves each row to be read from its text.
        with suppress(InputError):
            self._values = np.stack([table.numbers(name, allow_missing=True) for name in self._samples], axis=1)

    def __len__(self) -> int:
        return len(self._samples)

    @property
    def has_decimal_commas(self) -> bool:
        return self._table.has_decimal_commas

    def cells_at(self, index: int) -> list[str]:
        line = self._table.line(index)
        return [line[place] for place in self._places_of_samples]

    def first(self, name: str) -> str:
        return self.cells(name)[0] if self._values is None else str(self._values[self.index(name), 0])

    def at(self, row: int, name: str) -> str:
        return f"{self._table.at(self.index(name), self._samples[row])} ('{name}')"

    def is_categorical(self, name: str) -> bool:
        return self._values is None and super().is_categorical(name)

    def numbers(self, name: str, *, allow_missing: bool = False) -> np.ndarray:
        if self._values is None or (np.isnan(self._values[self.index(name)]).any() and not allow_missing):
            return super().numbers(name, allow_missing=allow_missing)
        return self._values[self.index(name)]
