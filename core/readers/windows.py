"""Long recordings, cut into windows."""

from dataclasses import replace

import numpy as np

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.neighbours import MOST_STRETCHES, crossed
from pairsmith.core.data.source import DOMAIN_PER_FILE
from pairsmith.core.data.splits import FEWEST_GROUPS
from pairsmith.core.readers import grouping, times
from pairsmith.core.readers.rows import Rows

DEFAULT_WINDOW = 16


def is_wanted(rows: Rows) -> bool:
    """Return whether `rows` are recordings to cut, as are trials of unequal length."""
    source = rows.roles
    if source.window or (source.time and not source.id):
        return True
    return bool(source.time and np.ptp(np.unique(rows.id, return_counts=True)[1]))


def _usual_length(rows: Rows) -> int:
    """Return a length of window that nine trials in ten can fill."""
    if rows.id is None:
        return DEFAULT_WINDOW
    lengths = np.unique(rows.id, return_counts=True)[1]
    return int(np.clip(np.quantile(lengths, 0.1, method="higher"), 2, DEFAULT_WINDOW))


def _runs(rows: Rows, recording: np.ndarray, notes: list[str]) -> list[np.ndarray]:
    """Return the rows of each unbroken run, in the order of time. None spans a gap, or two groups or splits."""
    source = rows.roles
    clock = np.arange(len(rows)) if rows.slot is None else times.clock(rows.slot, source.time)
    order = np.lexsort((clock, recording))
    steps, goes_on = np.diff(clock[order]), np.diff(recording[order]) == 0
    if (steps[goes_on] == 0).any():
        raise InputError(f"Two rows have the same {source.time}. If they are of different recordings, give --id.")
    is_gap = np.zeros(len(steps), bool)
    if rows.slot is not None:
        within = np.split(steps[goes_on], np.cumsum(np.bincount(recording) - 1)[:-1])
        is_gap[goes_on] = np.concatenate([*map(times.gaps, within)])
    if is_gap.any():
        notes.append(f"No window spans a gap in {source.time}, of which there are {is_gap.sum():,}.")
    grouping.note_uneven(steps[goes_on & ~is_gap], source, notes)
    is_empty = np.zeros(len(rows), bool)
    if rows.x.dtype.kind == "f":
        is_empty = np.isnan(rows.x).reshape(len(rows), -1).all(1)
    if is_empty.any():
        notes.append(f"{is_empty.sum():,} rows have no observation at all, and count as gaps.")
    kinds = crossed(recording, is_empty, *grouping.per_sample_roles(rows).values())
    runs = np.split(order, np.flatnonzero(is_gap | (np.diff(kinds[order]) != 0)) + 1)
    return [run[~is_empty[run]] for run in runs]


def cut(rows: Rows, notes: list[str]) -> Rows:
    """Gather consecutive rows into `[windows, steps, ...]`. No row is in two windows."""
    source = rows.roles
    if rows.layout not in (None, "single") or np.ndim(rows.x) == 3:
        raise InputError("--window cuts rows, but this data already has slots. Leave it out.")
    replace(rows, intervened=None).require_lengths()
    length = source.window or _usual_length(rows)
    recording = np.unique(np.zeros(len(rows)) if rows.id is None else np.ravel(rows.id), return_inverse=True)[1]
    are_trials = rows.id is not None and source.id != DOMAIN_PER_FILE
    if rows.groups is not None and source.time and not are_trials:
        # Each group may have its own clock.
        recording = crossed(recording, rows.groups)
    runs = _runs(rows, recording, notes)
    windows = np.concatenate([run[: len(run) // length * length].reshape(-1, length) for run in runs])
    if not len(windows):
        raise InputError(f"No recording has the {length} rows of one window without a gap. Lower --window.")
    left = sum(map(len, runs)) - windows.size
    notes.append(
        f"The rows were cut into {len(windows):,} windows of {length} steps (--window)"
        + (f"; {left:,} at the end of a recording fill none and are left out." if left else ".")
    )
    samples = grouping.gathered(rows, windows, "time")
    if rows.intervened is not None and len(rows.intervened) == len(rows):
        samples = replace(samples, intervened=np.asarray(rows.intervened)[windows])
    if samples.groups is not None:
        return samples
    # Neighbouring windows are alike, so whole recordings, or else stretches of windows, share a split.
    groups = recording[windows[:, 0]]
    if len(set(groups)) < (FEWEST_GROUPS if are_trials else MOST_STRETCHES):
        if are_trials and np.ptp(groups):
            notes.append(f"Fewer than {FEWEST_GROUPS} trials are too few to hold whole ones out, so stretches are.")
        groups = np.arange(len(windows)) * MOST_STRETCHES // len(windows)
        samples = replace(samples, groups_are_stretches=True)
    return replace(samples, groups=groups if samples.split is None else crossed(groups, samples.split))
