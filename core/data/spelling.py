"""How people write names, numbers and missing values."""

import re
from collections.abc import Iterable

import numpy as np

from pairsmith.core.data.matching import plain, tidy

#: What Excel, LibreOffice and Google Sheets show for a formula that failed, in English and German.
SPREADSHEET_ERRORS = frozenset(
    {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#error!", "#field!"}
    | {"#blocked!", "#connect!", "#busy!", "#unknown!", "#getting_data", "#nv", "#wert!", "#bezug!", "#zahl!"}
    | {f"err:{number}" for number in range(501, 541)}
)
#: In lower case, the cells that hold no name. "none" and "NA" may well be the name of a category.
MISSING_KEYS = SPREADSHEET_ERRORS | {"", "nan"}
#: In lower case, the cells that hold no number.
MISSING = MISSING_KEYS | {"na", "n/a", "null", "none"}
NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
#: A number whose comma or point could group thousands just as well as mark decimals.
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def as_number(text: str) -> float:
    """Return the value of what `NUMBER` matches."""
    return float(text.replace(",", ".").replace("−", "-"))


def has_decimal_comma(cell: str) -> bool:
    return "," in cell and bool(NUMBER.fullmatch(cell)) and not THOUSANDS.fullmatch(cell)


def numbered_names(texts: Iterable[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return a number for each text, and the names that the numbers stand for, in alphabetical order.

    Names that differ in letter case alone, as genotypes do, are different.
    """
    names = [tidy(text) for text in texts]
    numbers = {name: number for number, name in enumerate(sorted(set(names), key=lambda name: (plain(name), name)))}
    return np.array([numbers[name] for name in names], np.int64), tuple(numbers)
