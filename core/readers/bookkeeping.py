"""Columns whose names say that they measure nothing: subjects, ids and times.

Observed, they give the answer away. Ignored, a subject's rows fall on both sides of a split.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from shlex import quote

import numpy as np

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.matching import plain
from pairsmith.core.data.splits import FEWEST_GROUPS
from pairsmith.core.readers.columns import DATE_OR_TIME, Table, numbers_of
from pairsmith.core.readers.keys import read_keys
from pairsmith.core.readers.times import clock

NUMBERING = "( ?(id|ids|uid|no|nr|num|number|idx|index|name|code|#))?"
PEOPLE = "subject|subj|sub|participant|patient|person|individual|volunteer|respondent|user|speaker|donor"
#: What the rows of a table can belong to, from the largest unit to the smallest.
UNITS = (
    re.compile(f"({PEOPLE}|animal|mouse|rat|monkey){NUMBERING}|pid|u?subjid"),
    re.compile(f"(session|sess|recording){NUMBERING}"),
    re.compile(f"(trial|episode){NUMBERING}"),
)
#: Where such an id repeats, its rows belong together too.
SAMPLE_ID = re.compile("id|(sample|specimen|record|case) ?id")
ID = re.compile(f"(.* )?(id|uid|uuid|guid)|index|idx|level 0|#|no|nr|(row|line|sample|record|case|frame){NUMBERING}")
TIME = re.compile(r"(time|time ?stamp|date|date ?time|time ?step)( (s|sec|seconds|ms|us|ns|min|h|hours|days|utc))?")
#: These are times only if they rise down the table: `t` may be the last of p, q, r, s, t.
PERHAPS_TIME = re.compile(r"(.* )?(t|ts|time|timestamp|date|elapsed|seconds|step|epoch|tick|counter)( (s|ms|us|ns))?")
#: In fewer rows, a column may rise, or never repeat a word, by chance.
FEWEST_ROWS = 20
#: The share of steps down a column of times that must rise. A clock starts again with each recording.
RISING = 0.9


@lru_cache(2**16)
def _words(name: str) -> str:
    """Return a name as words in lower case: `SubjectID` and `subject_id` are both "subject id"."""
    return " ".join(re.findall(r"[^\W_]+|#", plain(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))))


def _holds_names(table: Table, name: str) -> bool:
    """Return whether a column holds text or whole numbers, as ids do."""
    if not table.is_numeric(name):
        return True
    column = table.column(name)
    return column.dtype.kind != "b" and bool((column.dropna().to_numpy(np.float64) % 1 == 0).all())


def _is_time(table: Table, name: str) -> bool:
    if TIME.fullmatch(words := _words(name)):
        return True
    if not table.is_numeric(name):
        first = [cell for cell in table.cells(name, FEWEST_ROWS) if cell]
        return table.column(name).dtype.kind in "mM" or (bool(first) and all(map(DATE_OR_TIME.match, first)))
    # A capital T is more often a temperature, and a table may be sorted by it.
    if name == "T" or not PERHAPS_TIME.fullmatch(words) or len(table) < FEWEST_ROWS:
        return False
    values = table.column(name).to_numpy(np.float64, na_value=np.nan)
    steps = np.diff(np.unique(values))
    is_a_grid = name == "t" and len(steps) >= FEWEST_ROWS and np.allclose(steps, steps[0], rtol=1e-3, atol=0)
    return bool(is_a_grid or (np.diff(values) > 0).mean() >= RISING)


def kind_of(table: Table, name: str) -> str | None:
    """Return what a column is, in words for a note, if it is not to be observed unless the user names it."""
    words = _words(name)
    if any(pattern.fullmatch(words) for pattern in (ID, *UNITS)) and _holds_names(table, name):
        return "an id"
    if _is_time(table, name):
        return "a time"
    if table.holds_words(name) and len(set(table.cells(name))) == len(table) >= FEWEST_ROWS:
        return "an id"
    return None


def time_order(tables: Sequence[Table], names: Sequence[str]) -> np.ndarray | None:
    """Return each row's time, if one of the columns `names` holds times that can be read."""
    for name in names:
        with suppress(InputError):
            if _is_time(tables[0], name):
                if all(table.is_numeric(name) for table in tables):
                    return numbers_of(tables, [name])[:, 0]
                return clock(read_keys(tables, name, []), name)
    return None


def _divides(codes: np.ndarray, others: np.ndarray) -> bool:
    """Return whether rows that agree in `others` can differ in `codes`."""
    numbers = np.unique(others, return_inverse=True)[1]
    return len(np.unique(numbers * (codes.max() + 1) + codes)) > numbers.max() + 1


def _subjects(tables: Sequence[Table], name: str) -> np.ndarray:
    try:
        return np.asarray(np.unique(read_keys(tables, name, []), return_inverse=True)[1])
    except InputError as error:
        raise InputError(f"{error} Rows are split by '{name}', unless you give --group another column or ''.") from None


def subject_column(
    tables: Sequence[Table], names: Sequence[str], with_role: Collection[str], samples: np.ndarray | None
) -> str | None:
    """Return the one of the columns `names` whose rows must share a split, if there is one.

    Args:
        with_role: Those that the user has made a domain or recording, and so may want in every split.
        samples: Each row's sample, where several rows form one. A column that varies within a sample is no group.
    """
    first = tables[0]
    count = sum(map(len, tables)) if samples is None else len(np.unique(samples))
    words = {name: _words(name) for name in names}
    for unit in (*UNITS, SAMPLE_ID):
        named = [name for name in names if unit.fullmatch(words[name]) and _holds_names(first, name)]
        found = {}
        for name in (name for name in named if any(first.cells(name))):
            codes = _subjects(tables, name)
            if codes.max() + 1 == count and unit is UNITS[0]:
                # With one sample from each subject, no two belong together.
                return None
            repeats = 1 < codes.max() + 1 < count and (samples is None or not _divides(codes, samples))
            if repeats and (codes.max() + 1 >= FEWEST_GROUPS or not (name in with_role or unit is SAMPLE_ID)):
                found[name] = codes
        if not found:
            continue
        name = min(found, key=lambda name: found[name].max())
        for other in (other for other in found if _divides(found[name], found[other])):
            raise InputError(
                f"Both '{name}' and '{other}' of {first.origin} could say which rows belong together. Choose with "
                f"--group {quote(name)} or --group {quote(other)}, or give --group '' if all rows are independent."
            )
        if (groups := found[name].max() + 1) < FEWEST_GROUPS:
            raise InputError(
                f"Rows of one '{name}' belong in one split, but {first.origin} has only {groups} of them, and a "
                f"search needs {FEWEST_GROUPS}. Say which to hold out with a column for --split, or name smaller "
                f"groups with --group. To test on other rows of the same '{name}', give --group ''."
            )
        return name
    return None
