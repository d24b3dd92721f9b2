"""How people write names, numbers and missing values."""

import re
import unicodedata

MISSING = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none"})
# "none" and "NA" may well be the name of a category.
MISSING_KEYS = frozenset({"", "nan", "#n/a"})
NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def plain(name: str) -> str:
    """A column name without what spreadsheets vary: letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def as_number(text: str) -> float:
    """The value of what `NUMBER` matches."""
    return float(text.replace(",", ".").replace("−", "-"))
