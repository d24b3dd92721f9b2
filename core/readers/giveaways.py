"""Observed columns that would give the answer away. They are left out, unless the user has named them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pairsmith.core._utils.errors import listing
from pairsmith.core.data.copies import copies_of, row_numbers
from pairsmith.core.data.dataset import AnyData, Data
from pairsmith.core.data.statistics import varies


def _giveaways(data: Data, x: np.ndarray) -> Iterator[tuple[int, str]]:
    """Yield each such column's number, and what it is."""
    for factor, name in enumerate(data.factor_names):
        assert data.factors is not None
        for column in copies_of(data.factors[..., factor].ravel(), x, factor in data.categorical):
            yield column, f"a copy of factor '{name}'"
    if data.labels is not None:
        labels = np.where(data.has_label.reshape(-1, 1), data.labels.reshape(len(x), -1), np.nan)
        for label in labels.T:
            for column in copies_of(label, x, categorical=data.class_count > 0):
                yield column, "a copy of the label"
    for column in row_numbers(x):
        yield column, "a row number or a clock"


def without_giveaways(data: AnyData, notes: list[str]) -> AnyData:
    """Return `data` without them. A column that goes by its place, and not by a name, stays as zeros."""
    x = data.x.reshape(-1, data.features)
    found = dict(_giveaways(data, x))
    kept = np.setdiff1d(np.arange(data.features), list(found))
    # If nothing else is observed, these columns are what was meant.
    if not found or not varies(x)[kept].any():
        return data
    columns = listing(f"'{data.feature_names[column]}' ({what})" for column, what in sorted(found.items()))
    notes.append(
        f"Not observed: {columns}. To observe such a column, name it with --observations (feature_names= for arrays)."
    )
    if data.own_names:
        names = tuple(data.feature_names[column] for column in kept)
        return replace(data, x=np.ascontiguousarray(data.x[..., kept]), feature_names=names)
    blanked = data.x.copy()
    blanked[..., list(found)] = 0
    return replace(data, x=blanked)
