"""Categories as numbers from 0, and the factors that a user declares categorical or periodic."""

import math
from collections.abc import Collection, Sequence
from numbers import Real
from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core._utils.options import split_names
from pairsmith.core.data.holders import as_array, as_frame
from pairsmith.core.data.matching import Names
from pairsmith.core.data.patterns import spelt_out
from pairsmith.core.data.spelling import MISSING, MISSING_KEYS, NUMBER, numbered_names

MOST_CLASSES = 100


def _is_word(cell: object) -> bool:
    return isinstance(cell, str) and not NUMBER.match(cell.strip()) and cell.strip().lower() not in MISSING


def pandas_categoricals(values: Any) -> list[int]:
    """Return the columns of a data frame, or the one column of a series, that pandas declares categorical."""
    frame = as_frame(values)
    types = [getattr(values, "dtype", None)] if frame is None else frame.dtypes
    return [column for column, kind in enumerate(types) if str(kind) == "category"]


def numbered(values: Any, named: Collection[int] = ()) -> tuple[np.ndarray, dict[int, tuple[str, ...]]]:
    """Return factors with words replaced by numbers, and the words of each column that is categorical by its type.

    In the columns `named`, and in pandas categoricals, text is a word even if it looks like a number.
    """
    array = as_array("factors", values)
    found: dict[int, tuple[str, ...]] = dict.fromkeys(pandas_categoricals(values), ())
    if array.dtype.kind not in "OUST":
        return array, found
    cells = (array.astype(str) if array.dtype.kind == "S" else array).astype(object)
    cells = cells[:, None] if cells.ndim == 1 else cells
    for column in range(cells.shape[-1] if cells.ndim else 0):
        own = cells[..., column]
        given = ~is_blank(own)
        own[~given] = np.nan
        worded = any(map(_is_word, own[given])) and not any(NUMBER.match(str(cell)) for cell in own[given])
        is_declared = column in named or column in found
        if worded or (is_declared and not all(isinstance(cell, Real) for cell in own[given])):
            own[given], found[column] = numbered_names(map(str, own[given]))
    return cells, found


def is_blank(cells: np.ndarray) -> np.ndarray:
    """Return where a cell is NaN, or text that says so."""
    if cells.dtype.kind not in "OUST":
        return cells != cells
    texts = [cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell) for cell in cells.flat]
    return np.array([text.strip().lower() in MISSING_KEYS for text in texts], bool).reshape(cells.shape)


def coded(array: np.ndarray, missing: np.ndarray | None = None) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return numbers from 0 in the sorted order of the values, with -1 where one is missing, and the values as text."""
    given = ~(is_blank(array) if missing is None else missing)
    values = np.array(array[given].tolist()) if array.dtype.kind == "O" else array[given]
    codes = np.full(array.shape, -1, np.int64)
    distinct, codes[given] = np.unique(values, return_inverse=True)
    return codes, tuple(map(as_text, distinct.tolist()))


def as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def factor_column(name: str, names: Sequence[str]) -> int:
    """Return a factor's column, from its name or else its number."""
    if len(found := Names(names).find(name)) == 1:
        return found[0]
    if name.isdecimal() and int(name) < len(names):
        return int(name)
    raise unknown("factor", name, names)


def _period(entry: str) -> tuple[str, float]:
    name, _, text = entry.rpartition("=")
    try:
        period = float(text)
    except ValueError:
        period = math.nan
    if not (name and 0 < period < math.inf):
        raise InputError(f"--periodic takes a factor and its positive period, as in yaw=360, not '{entry}'.")
    return name.strip(), period


def declared(
    names: Sequence[str], periodic: Any = None, categorical: Any = None, worded: Collection[int] = ()
) -> tuple[dict[int, float], tuple[int, ...]]:
    """Return the period of each periodic column, and all categorical columns.

    Args:
        names: The factors' names.
        periodic: `{"yaw": 360}` or `"yaw=360,roll=360"`. A factor goes by its name or its column's number.
        categorical: `["shape", 3]` or `"shape,3"`.
        worded: The columns that are categorical already, as they hold words.
    """
    categories = {*worded, *(factor_column(name, names) for name in spelt_out(split_names(categorical), names))}
    periods: dict[int, float] = {}
    given = map(_period, split_names(periodic))
    for name, period in ((name, period) for entry, period in given for name in spelt_out([entry], names)):
        column = factor_column(name, names)
        if column in categories:
            raise InputError(f"Factor '{name}' is categorical, so it cannot be periodic too. Leave it out of one.")
        if periods.setdefault(column, period) != period:
            raise InputError(f"Factor '{name}' is given two periods. Give it one.")
    return dict(sorted(periods.items())), tuple(sorted(categories))
