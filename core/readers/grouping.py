"""Long data, with one row per view or time step, folded into samples; and subsets of samples."""

from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.source import Source

ROW_FIELDS = ("x", "factors", "domains", "labels", "nuisance", "id", "slot")
SAMPLE_FIELDS = (*ROW_FIELDS, "intervened", "groups")
# Not the split's seed, or a subset would follow the split of the whole.
SUBSET_SEED = 1


def shown(key: Any) -> str:
    return f"{key:.15g}" if isinstance(key, float) else f"'{key}'"


def require_lengths(fields: dict[str, Any], names: tuple[str, ...] = ROW_FIELDS) -> None:
    for name in names:
        if name in fields and np.shape(fields[name])[:1] != np.shape(fields["x"])[:1]:
            raise InputError(
                f"{name} has {len(np.atleast_1d(fields[name])):,} rows but x has {len(fields['x']):,}. They must match."
            )


def taking(fields: dict[str, Any], rows: np.ndarray, names: tuple[str, ...] = ROW_FIELDS) -> dict[str, Any]:
    return fields | {name: fields[name][rows] for name in names if name in fields}


def gathered(fields: dict[str, Any], order: np.ndarray) -> dict[str, Any]:
    """The rows `[samples, slots]` of every field."""
    rest = {name: values for name, values in fields.items() if name not in ("id", "slot")}
    for name in {"labels", "factors", "nuisance"} & rest.keys():
        rest[name] = rest[name].reshape(len(rest[name]), -1)
    return taking(rest, order)


def clock(times: np.ndarray, source: Source) -> np.ndarray:
    """Numbers as they are, and ISO dates and times as seconds."""
    times = np.ravel(times)
    if times.dtype.kind not in "USM":
        return times
    if times.dtype.kind == "U" and np.char.isdigit(times).all():
        # Too long for a float, as nanoseconds since 1970 are.
        ticks = times.astype(object)
        return np.array([int(tick) - int(ticks[0]) for tick in ticks], np.float64)
    import pandas as pd

    parsed = pd.to_datetime(pd.Series(times), format="ISO8601", utc=True, errors="coerce")
    for row in np.flatnonzero(parsed.isna()):
        raise InputError(
            f"--time {source.time} must hold numbers, or times as in 2024-01-31 13:00:00, not '{times[row]}'."
        )
    return np.asarray((parsed - parsed.min()).dt.total_seconds())


def note_uneven(gaps: np.ndarray, source: Source, notes: list[str]) -> None:
    if gaps.size and np.ptp(gaps) > np.median(gaps) / 2:
        notes.append(
            f"Steps of {source.time} range from {gaps.min():g} to {gaps.max():g}, but the model takes them as equal."
        )


def fold(fields: dict[str, Any], source: Source, notes: list[str]) -> dict[str, Any]:
    """Gather the rows of each `id`, ordered by `slot`, into `[samples, slots, ...]`."""
    require_lengths(fields)
    names, sample_of_row, sizes = np.unique(np.ravel(fields["id"]), return_inverse=True, return_counts=True)
    if "slot" not in fields:
        if sizes.max() > 1:
            raise InputError(
                f"Id {shown(names[sizes.argmax()])} has {sizes.max()} rows. "
                "Say what tells them apart, with --view or --time."
            )
        return {name: values for name, values in fields.items() if name != "id"}
    slots = clock(fields["slot"], source) if source.time else np.ravel(fields["slot"])
    usual = np.bincount(sizes).argmax()
    for sample in np.flatnonzero(sizes != usual):
        raise InputError(
            f"Id {shown(names[sample])} has {sizes[sample]} rows where most have {usual}. Give every id the same "
            f"number, {'cut them to one length with --window, ' if source.time else ''}or remove this one."
        )
    order = np.lexsort((slots, sample_of_row)).reshape(len(names), usual)
    grid = slots[order]
    for sample, slot in np.argwhere(grid[:, 1:] == grid[:, :-1]):
        raise InputError(
            f"Id {shown(names[sample])} has two rows with {source.view or source.time} "
            f"{shown(grid[sample, slot])}. Remove one."
        )
    folded = gathered(fields, order)
    if source.time:
        note_uneven(np.diff(grid), source, notes)
        return folded | {"layout": "time"}
    return {"domains": grid} | folded | {"layout": "views"}


def drawn(names: np.ndarray, count: int | None) -> np.ndarray:
    """A fixed random `count` of `names`, in their order. A smaller draw is part of a larger one."""
    return names[np.sort(np.random.RandomState(SUBSET_SEED).permutation(len(names))[:count])]


def subset(fields: dict[str, Any], count: int) -> dict[str, Any]:
    """`count` samples, or groups of them where there are groups."""
    require_lengths(fields, SAMPLE_FIELDS)
    owners = fields.get("groups", np.arange(len(fields["x"])))
    kept = np.isin(owners, drawn(np.unique(owners), count))
    return fields if kept.all() else taking(fields, kept, SAMPLE_FIELDS)
