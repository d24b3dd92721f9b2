"""Long recordings, cut into windows."""

from dataclasses import replace

import numpy as np

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.neighbours import MOST_STRETCHES, crossed
from pairsmith.core.data.source import DOMAIN_PER_FILE
from pairsmith.core.readers import grouping
from pairsmith.core.readers.rows import Rows

DEFAULT_WINDOW = 16


def cut(rows: Rows, notes: list[str]) -> Rows:
    """Gather consecutive rows into `[windows, steps, ...]`. No row is in two windows."""
    source = rows.roles
    length = source.window or DEFAULT_WINDOW
    if rows.layout not in (None, "single") or np.ndim(rows.x) == 3:
        raise InputError("--window cuts rows, but this data already has slots. Leave it out.")
    replace(rows, intervened=None).require_lengths()
    recording = np.unique(np.zeros(len(rows)) if rows.id is None else np.ravel(rows.id), return_inverse=True)[1]
    if rows.groups is not None and source.time and source.id in (None, DOMAIN_PER_FILE):
        # Each group may have its own clock.
        recording = crossed(recording, rows.groups)
    clock = np.arange(len(rows)) if rows.slot is None else grouping.clock(rows.slot, source)
    order = np.lexsort((clock, recording))
    gaps = np.diff(clock[order])[np.diff(recording[order]) == 0]
    if (gaps == 0).any():
        raise InputError(f"Two rows have the same {source.time}. If they are of different recordings, give --id.")
    # No window spans two recordings, groups or splits.
    runs = crossed(recording, *grouping.per_sample_roles(rows).values())
    recordings = np.split(order, np.flatnonzero(np.diff(runs[order])) + 1)
    windows = np.concatenate([each[: len(each) // length * length].reshape(-1, length) for each in recordings])
    if not len(windows):
        raise InputError(f"No recording has the {length} rows of one window. Lower --window.")
    grouping.note_uneven(gaps, source, notes)
    left = len(rows) - windows.size
    notes.append(
        f"The rows were cut into {len(windows):,} windows of {length} steps (--window)"
        + (f"; {left:,} at the end of a recording fill none and are left out." if left else ".")
    )
    samples = grouping.gathered(rows, windows, "time")
    if rows.intervened is not None and len(rows.intervened) == len(rows):
        samples = replace(samples, intervened=np.asarray(rows.intervened)[windows])
    if samples.groups is not None:
        return samples
    owners = recording[windows[:, 0]]
    # Neighbouring windows are alike, so whole recordings, or else stretches of windows, share a split.
    stretches = np.arange(len(windows)) * MOST_STRETCHES // len(windows)
    groups = owners if len(set(owners)) >= MOST_STRETCHES else stretches
    return replace(samples, groups=groups if samples.split is None else crossed(groups, samples.split))
