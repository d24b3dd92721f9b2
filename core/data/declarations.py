"""Factors that a user declares periodic or categorical."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core._utils.options import split_names
from pairsmith.core.data.matching import Names
from pairsmith.core.data.patterns import spelt_out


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
