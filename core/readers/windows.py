"""Long recordings, cut into windows."""

from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.source import Source
from pairsmith.core.readers import grouping

DEFAULT_WINDOW = 16
# Neighbouring windows are alike, so whole stretches of them share a split.
STRETCHES = 50


def cut(fields: dict[str, Any], source: Source, notes: list[str]) -> dict[str, Any]:
    """Gather consecutive rows into `[windows, steps, ...]`. No row is in two windows."""
    length, rows = source.window or DEFAULT_WINDOW, len(fields["x"])
    if fields.get("layout", "single") != "single" or np.ndim(fields["x"]) == 3:
        raise InputError("--window cuts rows, but this data already has slots. Leave it out.")
    grouping.require_lengths(fields)
    recording = np.unique(np.ravel(fields.get("id", np.zeros(rows))), return_inverse=True)[1]
    clock = grouping.clock(fields["slot"], source) if "slot" in fields else np.arange(rows)
    order = np.lexsort((clock, recording))
    gaps = np.diff(clock[order])[np.diff(recording[order]) == 0]
    if (gaps == 0).any():
        raise InputError(f"Two rows have the same {source.time}. If they are of different recordings, give --id.")
    recordings = np.split(order, np.flatnonzero(np.diff(recording[order])) + 1)
    windows = np.concatenate([each[: len(each) // length * length].reshape(-1, length) for each in recordings])
    if not len(windows):
        raise InputError(f"No recording has the {length} rows of one window. Lower --window.")
    grouping.note_uneven(gaps, source, notes)
    left = rows - windows.size
    notes.append(
        f"The rows were cut into {len(windows):,} windows of {length} steps (--window)"
        + (f"; {left:,} at the end of a recording fill none and are left out." if left else ".")
    )
    owners = recording[windows[:, 0]]
    groups = owners if len(set(owners)) >= STRETCHES else np.arange(len(windows)) * STRETCHES // len(windows)
    return grouping.gathered(fields, windows) | {"layout": "time", "groups": groups}
