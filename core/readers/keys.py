"""A table's column of ids, domains, groups or classes."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from pairsmith.core.data.spelling import MISSING, MISSING_KEYS, NUMBER, plain
from pairsmith.core.readers.columns import Columns

# Beyond this, distinct ids would round to one float.
MOST_DIGITS = 15


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) and not (cell.isdigit() and len(cell) > MOST_DIGITS)


def read_keys(
    tables: Sequence[Columns], name: str, notes: list[str], *, optional: bool = False, most_names: float = np.inf
) -> np.ndarray:
    """Numbers if every cell is one, else text. Where `optional`, a missing one is NaN or empty.

    Numbers such as 1.1 and 1.10 are different names, unless the column has more than `most_names`.
    """
    cells = []
    for table in tables:
        own = table.cells(name)
        for row in () if optional else (row for row, cell in enumerate(own) if cell.lower() in MISSING_KEYS):
            raise table.missing(row, name)
        cells += own
    distinct, blank = set(cells), MISSING - {"none"} if optional else set()
    if all(_is_number(cell) or cell.lower() in blank for cell in distinct):
        numbers = np.concatenate([table.numbers(name, allow_missing=True) for table in tables])
        # A program that exports whole numbers as floats adds ".0", and means the same.
        cells = ["" if cell.lower() in blank else cell.replace(",", ".").removesuffix(".0") for cell in cells]
        values = {cell: number for cell, number in zip(cells, numbers.tolist(), strict=True) if cell}
        twice, count = Counter(values.values()).most_common(1)[0] if values else (0, 0)
        if count < 2 or len(values) > most_names:
            return numbers
        alike = " and ".join(f"'{cell}'" for cell, number in values.items() if number == twice)
        notes.append(f"'{name}' holds {alike}, which count as different names. If they are one, write them alike.")
        return np.array(cells)
    forms = {cell: unicodedata.normalize("NFKC", cell) for cell in distinct}
    if several := sorted(key for key, count in Counter(map(plain, set(forms.values()))).items() if count > 1):
        notes.append(f"'{name}' spells '{several[0]}' in several ways, which count as different.")
    if words := sorted(cell for cell in distinct if cell.lower() in blank - MISSING_KEYS):
        notes.append(f"'{words[0]}' counts as a class of '{name}'. If it means that there is none, empty those cells.")
    return np.array([forms[cell] for cell in cells])
