"""A table's column of ids, domains, groups or classes."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.matching import plain
from pairsmith.core.data.spelling import MISSING, MISSING_KEYS, NUMBER
from pairsmith.core.readers.columns import Table, cell_at, cells_of, is_declared_categorical, numbers_of

# Beyond this, distinct ids would round to one float.
MOST_DIGITS = 15
#: Among numbers these mean that there is none. "none" is a name even there, as in doses of none, 1 and 2.
NO_NUMBER = MISSING - {"none"}


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) and not (cell.isdigit() and len(cell) > MOST_DIGITS)


def read_keys(
    tables: Sequence[Table], name: str, notes: list[str], *, optional: bool = False, most_names: float = np.inf
) -> np.ndarray:
    """Return a column as numbers if every cell is one, else as text. Where `optional`, a missing cell is NaN or empty.

    With more than `most_names` different numbers, the column holds measurements. Otherwise it holds names, so that
    1.1 and 1.10 differ.
    """
    is_declared = is_declared_categorical(tables, name)
    for table in () if optional else tables:
        for row, cell in enumerate(table.cells(name)):
            if not cell or (cell.lower() in MISSING_KEYS and not is_declared):
                raise table.missing(row, name)
    cells = cells_of(tables, name)
    blank = {cell for cell in set(cells) if not cell or (optional and not is_declared and cell.lower() in NO_NUMBER)}
    distinct = set(cells) - blank
    words = {cell for cell in distinct if not _is_number(cell)}
    if not words:
        return _numbers_or_names(tables, name, ["" if cell in blank else cell for cell in cells], most_names, notes)
    if optional and len(distinct - words) > max(most_names, len(words)) and not is_declared:
        row = next(row for row, cell in enumerate(cells) if cell in words)
        raise InputError(f"{cell_at(tables, row, name)}: '{cells[row]}' stands among numbers. Correct or empty it.")
    forms = {cell: unicodedata.normalize("NFKC", cell) for cell in distinct | blank}
    spellings = Counter(plain(form).rstrip(".") for form in set(forms.values()))
    if several := sorted(key for key, count in spellings.items() if count > 1):
        notes.append(f"'{name}' spells '{several[0]}' in several ways, which count as different.")
    if unsure := sorted(cell for cell in blank if cell.lower() not in MISSING_KEYS):
        notes.append(f"'{unsure[0]}' counts as a class of '{name}'. If it means that there is none, empty those cells.")
    return np.array([forms[cell] for cell in cells])


def _numbers_or_names(
    tables: Sequence[Table], name: str, cells: list[str], most_names: float, notes: list[str]
) -> np.ndarray:
    """Return numbers, unless that would merge names that are written differently."""
    numbers = numbers_of(tables, [name], allow_missing=True)[:, 0]
    # A program that exports whole numbers as floats adds ".0", and means the same.
    cells = [cell.replace(",", ".").removesuffix(".0") for cell in cells]
    values = {cell: number for cell, number in zip(cells, numbers.tolist(), strict=True) if cell}
    if len(set(values.values())) == len(values) or len(values) > most_names:
        return numbers
    twice = Counter(values.values()).most_common(1)[0][0]
    alike = " and ".join(f"'{cell}'" for cell, number in values.items() if number == twice)
    notes.append(f"'{name}' holds {alike}, which count as different names. If they are one, write them alike.")
    return np.array(cells)
