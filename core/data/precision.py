"""Where float32 is too coarse for a column, as for 1e9 and a little."""

import numpy as np

from pairsmith.core.data.statistics import mean_filled

# Rounding by this share of a column's range moves a correlation by about 1e-5.
TOLERATED = 1e-3
SAFE_TO_SQUARE = 1e15
ROWS_LOOKED_AT = 500


def is_blurred(values: np.ndarray) -> bool:
    """Return whether rounding `[..., columns]` to float32 changes some column noticeably."""
    if values.dtype.itemsize < 4 or values.dtype == np.float32 or not values.size:
        return False
    rows = np.atleast_1d(values).reshape(-1, np.atleast_1d(values).shape[-1])
    some = rows[:: -(-len(rows) // ROWS_LOOKED_AT)].astype(np.float64)
    some = some[np.isfinite(some).any(1)]
    if not len(some):
        return False
    some = np.sort(mean_filled(np.where(np.isinf(some), np.nan, some)), axis=0)
    # The range of the ordinary cells, where they have one, so that a wild cell hides nothing.
    tail = len(some) // 20
    with np.errstate(over="ignore", invalid="ignore"):
        middle, whole = some[-1 - tail] - some[tail], some[-1] - some[0]
        errors = np.abs(some - some.astype(np.float32))
        error, span = np.where(middle > 0, [errors[tail : len(some) - tail].max(0), middle], [errors.max(0), whole])
    return bool(((span > 0) & (error > TOLERATED * span)).any())


def narrowed(values: np.ndarray) -> np.ndarray:
    """Return `values` as float32, unless that blurs a column, merges whole numbers or overflows a variance."""
    rows = values.reshape(-1, values.shape[-1])
    span = np.fmax.reduce(rows) - np.fmin.reduce(rows)
    extreme = (span > SAFE_TO_SQUARE) | ((span > 0) & (span < 1 / SAFE_TO_SQUARE))
    changed = rows[rows != rows.astype(np.float32)]
    return values if (changed % 1 == 0).any() or extreme.any() or is_blurred(rows) else values.astype(np.float32)


def as_hashed(values: np.ndarray) -> np.ndarray:
    """Return `values` without the digits that change no score, which are no part of a fingerprint."""
    return values.astype(np.float32) if values.dtype == np.float64 and not is_blurred(values) else values
