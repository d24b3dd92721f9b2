"""Observations with holes. A missing cell or view is fine, but a sample or column with nothing in it is refused."""

from dataclasses import replace

import numpy as np

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data.dataset import AnyData, Data
from pairsmith.core.readers.rows import Rows


def with_absent_views(data: AnyData, rows: Rows) -> AnyData:
    """Return `data` with the views that its samples lack marked as absent."""
    if not data.has_missing:
        return data
    unknown = np.isnan(data.x)
    if len(empty := np.flatnonzero(data.as_table(unknown).all(0))):
        names = listing(f"'{data.feature_names[column]}'" for column in empty)
        raise InputError(f"Some columns have no value in any row: {names}. Fill them in, or leave them out.")
    absent = unknown.sum(-1) == ([*data.views.values()] or data.features)
    blank = absent & absent.all(1, keepdims=True) if data.layout == "views" else absent
    for sample, slot in np.argwhere(blank).tolist():
        fix = "Fill it in or remove the row."
        if data.layout == "time":
            fix = "Give --window (window= for arrays) to cut windows around such steps."
        raise InputError(
            f"{rows.place(sample, slot, data.feature_names[0])}: this observation is missing, and so are all "
            f"others of its row ({blank.sum():,} such rows in all). {fix}"
        )
    return replace(data, absent=absent) if absent.any() else data


def require_trained_columns(data: Data, notes: list[str]) -> None:
    """Refuse held-out rows of which training has seen no column, and note each such column."""
    if not data.has_missing:
        return
    unknown = np.isnan(data.x)
    unseen = data.as_table(unknown[data.splits.train]).all(0)
    if not unseen.any():
        return
    names = listing(f"'{data.feature_names[column]}'" for column in np.flatnonzero(unseen))
    if (unknown[..., ~unseen].all(-1) & data.present).any():
        raise InputError(
            f"Some held-out rows have values only in columns that no training row has: {names}. If each domain has "
            "its own channels, each must train: give its column to --stratify (stratify= for arrays)."
        )
    notes.append(f"No training row has a value in {names}, so the model cannot use them.")
