"""Long data, with one row per view or time step, folded into samples."""

from typing import Any

import numpy as np

from pairsmith.core.data.source import Source
from pairsmith.core.errors import InputError

ROW_FIELDS = ("x", "factors", "domains", "labels", "nuisance")


def _shown(key: Any) -> str:
    return f"{key:.15g}" if isinstance(key, float) else f"'{key}'"


def fold(fields: dict[str, Any], source: Source, notes: list[str]) -> dict[str, Any]:
    """Gather the rows of each `id`, ordered by `slot`, into `[samples, slots, ...]`."""
    ids, slots = np.ravel(fields["id"]), fields.get("slot")
    rest = {name: values for name, values in fields.items() if name not in ("id", "slot")}
    per_row = {name: fields[name] for name in (*ROW_FIELDS, "slot") if name in fields}
    for name, values in per_row.items():
        if len(values) != len(ids):
            raise InputError(f"{name} has {len(values):,} rows but the ids have {len(ids):,}. They must match.")
    names, sample_of_row, sizes = np.unique(ids, return_inverse=True, return_counts=True)
    if slots is None:
        if sizes.max() > 1:
            raise InputError(
                f"Id {_shown(names[sizes.argmax()])} has {sizes.max()} rows. "
                "Say what tells them apart, with --view or --time."
            )
        return rest
    slots = np.ravel(slots)
    if source.time and slots.dtype.kind in "US":
        raise InputError(f"--time {source.time} must hold numbers to order by, not text such as '{slots[0]}'.")
    usual = np.bincount(sizes).argmax()
    for sample in np.flatnonzero(sizes != usual):
        raise InputError(
            f"Id {_shown(names[sample])} has {sizes[sample]} rows where most have {usual}. "
            "Give every id the same number, or remove this one."
        )
    order = np.lexsort((slots, sample_of_row)).reshape(len(names), usual)
    grid = slots[order]
    for sample, slot in np.argwhere(grid[:, 1:] == grid[:, :-1]):
        raise InputError(
            f"Id {_shown(names[sample])} has two rows with {source.view or source.time} "
            f"{_shown(grid[sample, slot])}. Remove one."
        )
    if source.time and usual > 1 and np.ptp(gaps := np.diff(grid)) > np.median(gaps) / 2:
        notes.append(
            f"Steps of {source.time} range from {gaps.min():g} to {gaps.max():g}, but the model takes them as equal."
        )
    if "labels" in per_row:
        per_row["labels"] = per_row["labels"].reshape(len(ids), -1)
    folded = rest | {name: values[order] for name, values in per_row.items() if name != "slot"}
    if source.view:
        folded.setdefault("domains", grid)
    return folded | {"layout": "views" if source.view else "time"}
