"""Where float32 is too coarse for a column, as for 1e9 and a little."""

import numpy as np

from pairsmith.core._utils.errors import listing

# Rounding by this share of a column's range moves a correlation by about 1e-5.
TOLERATED = 1e-3
FEWEST_LEVELS = 100
SAFE_TO_SQUARE = 1e15


def _extent(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's range, and the gap between float32's values at its largest."""
    low, high = (each.reduce(rows).astype(np.float64) for each in (np.fmin, np.fmax))
    return high - low, np.spacing(np.maximum(np.abs(low), np.abs(high)).astype(np.float32)).astype(np.float64)


def _blurred(rows: np.ndarray, span: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """The columns that rounding to float32 changes noticeably."""
    found = (span > 0) & (gap > TOLERATED * span)
    exact = rows[:, found].astype(np.float64)
    found[found] = (np.abs(exact - exact.astype(np.float32)) > TOLERATED * span[found]).any(0)
    return found


def narrowed(values: np.ndarray) -> np.ndarray:
    """As float32, unless that blurs a column, merges whole numbers or overflows a variance."""
    rows = values.reshape(-1, values.shape[-1])
    span, gap = _extent(rows)
    extreme = (span > SAFE_TO_SQUARE) | ((span > 0) & (span < 1 / SAFE_TO_SQUARE))
    large = rows[:, gap > 1]
    merged = (large % 1 == 0) & (large != large.astype(np.float32))
    return values if merged.any() or extreme.any() or _blurred(rows, span, gap).any() else values.astype(np.float32)


def as_hashed(values: np.ndarray) -> np.ndarray:
    """Digits that change no score are no part of a fingerprint."""
    if values.dtype != np.float64:
        return values
    rows = values.reshape(-1, values.shape[-1])
    return values if _blurred(rows, *_extent(rows)).any() else values.astype(np.float32)


def coarse_caution(given: np.ndarray, names: tuple[str, ...]) -> str | None:
    """About observations `[..., features]` as they were given."""
    rows = given.reshape(-1, given.shape[-1])
    span, gap = _extent(rows)
    coarse = _blurred(rows, span, gap) | ((span > 0) & (span < FEWEST_LEVELS * gap))
    if not coarse.any():
        return None
    return (
        f"float32 barely resolves {listing(np.array(names)[coarse])}, and the lost precision can lower scores. "
        "Subtract their offset, or change their units, first."
    )
