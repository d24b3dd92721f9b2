"""Long data, with one row per view or time step, folded into samples; and subsets of samples."""

from dataclasses import replace
from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data.source import Source
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.times import clock

# Not the split's seed, or a subset would follow the split of the whole.
SUBSET_SEED = 1


def shown(key: Any) -> str:
    return f"{key:.15g}" if isinstance(key, float) else f"'{key}'"


def gathered(rows: Rows, order: np.ndarray, layout: str) -> Rows:
    """Return the rows `[samples, slots]` of every field."""
    as_columns = {name: getattr(rows, name) for name in ("labels", "factors", "nuisance", "stratify")}
    as_columns = {name: values.reshape(len(rows), -1) for name, values in as_columns.items() if values is not None}
    folded = replace(rows, id=None, slot=None, intervened=None, **as_columns).taking(order)
    shared = {name: np.ravel(values)[order[:, 0]] for name, values in per_sample_roles(rows).items()}
    return replace(folded, intervened=rows.intervened, layout=layout, **shared)


def per_sample_roles(rows: Rows) -> dict[str, Any]:
    """Return what all rows of one sample must agree on."""
    return {name: values for name, values in rows.per_row().items() if name in ("groups", "split")}


def note_uneven(gaps: np.ndarray, source: Source, notes: list[str]) -> None:
    if gaps.size and np.ptp(gaps) > np.median(gaps) / 2:
        notes.append(
            f"Steps of {source.time} range from {gaps.min():g} to {gaps.max():g}, but the model takes them as equal."
        )


def _without_missing_views(rows: Rows, notes: list[str]) -> Rows:
    views = np.unique(rows.slot)
    names, sample_of_row, sizes = np.unique(rows.id, return_inverse=True, return_counts=True)
    short = names[sizes < len(views)]
    if not len(short):
        return rows
    gaps = "; ".join(
        f"id {shown(name)} lacks view {listing(map(shown, np.setdiff1d(views, rows.slot[rows.id == name])))}"
        for name in short[:3]
    )
    if 2 * len(short) > len(names):
        raise InputError(f"Most ids lack one of the {len(views)} views ({gaps}). Add the missing rows.")
    notes.append(f"{len(short):,} of {len(names):,} ids are left out, as a view is missing: {gaps}.")
    return rows.taking(sizes[sample_of_row] >= len(views))


def _with_absent_views(rows: Rows) -> Rows:
    """Return `rows` with a row of NaN for each view that an id lacks, provided that some id has them all."""
    views, view_of_row = np.unique(np.ravel(rows.slot), return_inverse=True)
    _, firsts, sample_of_row, sizes = np.unique(rows.id, return_index=True, return_inverse=True, return_counts=True)
    if sizes.min() == len(views) or sizes.max() != len(views):
        return rows
    present = np.zeros((len(firsts), len(views)), bool)
    present[np.ravel(sample_of_row), view_of_row] = True
    samples, lacking = np.nonzero(~present)
    # Each is a copy of the id's first row, so that it agrees in its group and its split.
    whole = replace(rows, intervened=None).taking(np.concatenate([np.arange(len(rows)), firsts[samples]]))
    x = whole.x.astype(np.result_type(whole.x, np.float32))
    x[len(rows) :] = np.nan
    return replace(whole, x=x, slot=views[np.concatenate([view_of_row, lacking])], intervened=rows.intervened)


def fold(rows: Rows, notes: list[str]) -> Rows:
    """Gather the rows of each `id`, ordered by `slot`, into `[samples, slots, ...]`."""
    source = rows.roles
    # In a long file, `intervened` already has a row for each sample.
    replace(rows, intervened=None).require_lengths()
    if source.view and rows.may_lack_views:
        rows = _without_missing_views(rows, notes)
    elif source.view and not rows.pictures and np.ndim(rows.x) == 2:
        rows = _with_absent_views(rows)
    names, sample_of_row, sizes = np.unique(np.ravel(rows.id), return_inverse=True, return_counts=True)
    if rows.slot is None:
        if sizes.max() > 1:
            raise InputError(
                f"Id {shown(names[sizes.argmax()])} has {sizes.max()} rows. "
                "Say what tells them apart, with --view or --time."
            )
        return replace(rows, id=None)
    slots = clock(rows.slot, source.time) if source.time else np.ravel(rows.slot)
    usual = np.bincount(sizes).argmax()
    for sample in np.flatnonzero(sizes != usual):
        raise InputError(
            f"Id {shown(names[sample])} has {sizes[sample]} rows where most have {usual}. Give every id the same "
            "number, or remove this one."
        )
    order = np.lexsort((slots, sample_of_row)).reshape(len(names), usual)
    grid = slots[order]
    for sample, slot in np.argwhere(grid[:, 1:] == grid[:, :-1]):
        raise InputError(
            f"Id {shown(names[sample])} has two rows with {source.view or source.time} "
            f"{shown(grid[sample, slot])}. Remove one."
        )
    for role, values in per_sample_roles(rows).items():
        for sample, _ in np.argwhere(np.ravel(values)[order] != np.ravel(values)[order[:, :1]]):
            column = (source.split if role == "split" else source.group) or role
            raise InputError(
                f"The rows of id {shown(names[sample])} differ in '{column}', but a sample is never split. "
                "Give them one value."
            )
    folded = gathered(rows, order, "time" if source.time else "views")
    if source.time:
        note_uneven(np.diff(grid), source, notes)
    return folded if source.time or rows.domains is not None else replace(folded, domains=grid)


def drawn(names: np.ndarray, count: int | None) -> np.ndarray:
    """Return a fixed random `count` of `names`, in their order. A smaller draw is part of a larger one."""
    return names[np.sort(np.random.RandomState(SUBSET_SEED).permutation(len(names))[:count])]


def subset(rows: Rows, count: int, notes: list[str]) -> Rows:
    """Return `count` samples, or groups of them where the user has given groups."""
    rows.require_lengths()
    counts_groups = rows.groups is not None and not rows.groups_were_found
    owners = np.ravel(rows.groups) if counts_groups else np.arange(len(rows))
    kept = np.isin(owners, drawn(np.unique(owners), count))
    if counts_groups and kept.all() and count < len(rows):
        notes.append(f"--subset counts groups, and there are only {len(np.unique(owners)):,}, so all samples are kept.")
    return rows if kept.all() else rows.taking(kept)
