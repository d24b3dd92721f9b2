"""Views with different features. Each takes its own block of a row's columns, and flags at the end say whose row it is.

So a linear layer that reads or gives such rows has separate weights for each view.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data import arrays
from pairsmith.core.data.dataset import AnyData
from pairsmith.core.data.holders import as_array
from pairsmith.core.readers.rows import Rows

#: A view's values, and the names of its columns if a reader knows any.
View = tuple[Any, Sequence[str] | None]


def side_by_side(rows: Rows, views: Mapping[str, View]) -> Rows:
    """Return `rows` with one table of all `views` as its observations."""
    rows.roles.refuse("Data with --views", "observations", "images", "view", "time", "window", "layout", "backbone")
    if len(views) < 2:
        raise InputError("Give two or more views, each with a name of its own. One alone is plain observations.")
    tables, names = {}, []
    for view, (values, columns) in views.items():
        tables[view] = table = arrays.numbers(f"view '{view}'", values, allow_nan=True, dtype=np.float64)
        if table.ndim > 2 or not table.size:
            raise InputError(f"View '{view}' must be [samples, features], but its shape is {table.shape}.")
        own = arrays.names(f"The columns of view '{view}'", columns, values, table[0].size, "x")
        names += [f"{view}/{name}" for name in own]
    if len({len(table) for table in tables.values()}) > 1:
        lengths = listing(f"'{view}' has {len(table):,}" for view, table in tables.items())
        raise InputError(f"Every view needs a row for each sample, but {lengths}.")
    widths = {view: table[0].size for view, table in tables.items()}
    return replace(rows, x=np.column_stack([*tables.values()]), feature_names=names, views=widths, layout="views")


def read_views(rows: Rows, observed: Callable[[tuple[str, ...]], View]) -> Rows:
    """Each entry of --views is what --observations would be for that view alone."""
    return side_by_side(rows, {entry: observed((entry,)) for entry in rows.roles.views})


def in_block(x: np.ndarray, widths: Sequence[int], view: int) -> np.ndarray:
    """Return one view's `[..., its features]` as whole rows."""
    rows = np.zeros((*x.shape[:-1], sum(widths) + len(widths)), np.result_type(x, np.float32))
    start = sum(widths[:view])
    rows[..., start : start + widths[view]] = x
    rows[..., sum(widths) + view] = 1
    return rows


def in_slots(table: Any, widths: Sequence[int]) -> np.ndarray:
    """Return views that stand side by side as `[samples, views, features]`."""
    table = as_array("x", table).reshape(-1, sum(widths))
    limits.require_few_values(table.size * len(widths), "The set of views")
    blocks = np.split(table, np.cumsum(widths)[:-1], axis=1)
    return np.stack([in_block(block, widths, view) for view, block in enumerate(blocks)], axis=1)


def with_views(data: AnyData, views: Mapping[str, int]) -> AnyData:
    flags = (f"is {view}" for view in views)
    x = in_slots(data.x, [*views.values()])
    return replace(data, x=x, layout="views", views=views, feature_names=(*data.feature_names, *flags))
