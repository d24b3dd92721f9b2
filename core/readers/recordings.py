"""A user's lists of arrays, one for each trial or each session, as one array below the other."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data import arrays
from pairsmith.core.data.categories import pandas_categoricals
from pairsmith.core.data.holders import as_array, as_frame, require_aligned
from pairsmith.core.data.neighbours import crossed
from pairsmith.core.readers.rows import Rows

STRETCHES_PER_SESSION = 20


def _is_table(values: Any) -> bool:
    if isinstance(values, list) and values and isinstance(values[0], list):
        return all(isinstance(cell, Real) for cell in values[0])
    return len(getattr(values, "shape", ())) == 2


def is_list_of_tables(x: Any) -> bool:
    """Return whether `x` is a list of arrays or data frames that each have two axes."""
    is_list = isinstance(x, list | tuple) or (isinstance(x, np.ndarray) and x.dtype == object and x.ndim == 1)
    return is_list and len(x) > 0 and all(map(_is_table, x))


def _length(table: Any) -> int:
    return len(table) if isinstance(table, list) else int(table.shape[0])


def _stacked(name: str, values: Any, lengths: Sequence[int], unit: str) -> Any:
    """Return a row for each row of every trial or session, from an entry for each: its rows, or one for them all."""
    import pandas as pd

    if np.isscalar(values) or len(values) != len(lengths):
        raise InputError(f"{name} must have an entry for each of the {len(lengths):,} {unit}s.")
    owners = np.repeat(np.arange(len(lengths)), lengths)
    if hasattr(values, "iloc"):
        return values.iloc[owners].reset_index(drop=True)
    parts = [as_array(name, each) for each in values]
    wrong = [number for number, part in enumerate(parts) if part.shape[:1] != (lengths[number],)]
    if wrong and all(part.shape == parts[0].shape and part.ndim < 2 for part in parts):
        return as_array(name, values)[owners]
    for number in wrong:
        raise InputError(
            f"{name} of {unit} {number} has the shape {parts[number].shape}, but that {unit} has {lengths[number]:,} "
            f"rows. Give a row for each, or one value for every {unit}."
        )
    if all(hasattr(each, "iloc") for each in values):
        return pd.concat(values, ignore_index=True)
    if len(shapes := {part.shape[1:] for part in parts}) > 1:
        raise InputError(
            f"The {unit}s of {name} differ in their columns: {listing(shapes)}. "
            "Recordings with different channels go to Data.from_domains."
        )
    return np.concatenate(parts)


def _stack(rows: Rows, lengths: Sequence[int], unit: str) -> Rows:
    for name, values in rows.per_row().items():
        rows = replace(rows, **{name: _stacked(name, values, lengths, unit)})
    return rows


def _as_arrays(rows: Rows) -> Rows:
    """Return `rows` as NumPy arrays, which can be cut, with what their data frames said of their columns."""
    require_aligned(**rows.per_row())
    values: dict[str, Any] = {name: as_array(name, each) for name, each in rows.per_row().items()}
    for role, names in (("x", "feature_names"), ("factors", "factor_names")):
        if getattr(rows, names) is None and (frame := as_frame(getattr(rows, role))) is not None:
            values[names] = [*map(str, frame.columns)]
    return replace(rows, categories=dict.fromkeys(pandas_categoricals(rows.factors), ()), **values)


def as_recordings(rows: Rows) -> Rows:
    """Return trials of unequal length, and whatever is given a window, as long data. Other rows stay as they are."""
    source, x = rows.roles, rows.x
    are_unequal = is_list_of_tables(x) and len({_length(each) for each in x}) > 1
    if not (source.window or (are_unequal and source.layout == "time")):
        return rows
    if source.layout not in (None, "time"):
        raise InputError(f"window cuts recordings into steps in time, so the layout cannot be '{source.layout}'.")
    if not is_list_of_tables(x) and (x := as_array("x", x)).ndim != 3:
        return _as_arrays(rows)
    lengths = [*map(_length, x)]
    rows = _as_arrays(_stack(rows, lengths, "trial"))
    steps = np.concatenate([*map(np.arange, lengths)])
    trials = np.repeat(np.arange(len(lengths)), lengths)
    return replace(rows, roles=replace(source, id="trial", time="step"), id=trials, slot=steps)


def given_domains(rows: Rows, sessions: Mapping[str, Any]) -> Rows:
    """Return `rows` with the channels of all `sessions` as its columns. Those of other sessions are missing."""
    tables: list[np.ndarray] = []
    names = []
    for session, values in sessions.items():
        table = arrays.precise_numbers(f"domain '{session}'", values)
        if table.ndim < 2 or not table.size or (tables and table.shape[1:-1] != tables[0].shape[1:-1]):
            raise InputError(
                f"Domain '{session}' has the shape {table.shape}. Each must be [samples, its channels], or each "
                "[samples, slots, its channels] with equally many slots."
            )
        own = arrays.names(f"The columns of domain '{session}'", None, values, table.shape[-1], "x")
        names += [f"{session}/{name}" for name in own]
        tables.append(table)
    lengths = [*map(len, tables)]
    shape = (sum(lengths), *tables[0].shape[1:-1], len(names))
    limits.require_few_values(int(np.prod(shape)), "The set of domains, with a column for every channel of each,")
    x, row, column = np.full(shape, np.nan, np.result_type(*tables)), 0, 0
    for table in tables:
        x[row : row + len(table), ..., column : column + table.shape[-1]] = table
        row, column = row + len(table), column + table.shape[-1]
    domains = np.repeat(np.arange(len(tables)), lengths)
    rows = _as_arrays(replace(_stack(rows, lengths, "domain"), x=x, domains=domains, feature_names=names))
    rows = replace(rows, own_names=all(as_frame(values) is not None for values in sessions.values()))
    if not (window := rows.roles.window):
        return rows
    if rows.groups is not None:
        return replace(rows, id=domains)
    # Each session is cut into stretches of its own, so that it can reach every split.
    stretches = [np.arange(each) // window * window * STRETCHES_PER_SESSION // each for each in lengths]
    groups = domains * STRETCHES_PER_SESSION + np.concatenate(stretches)
    return replace(rows, id=domains, groups=groups if rows.split is None else crossed(groups, rows.split))
