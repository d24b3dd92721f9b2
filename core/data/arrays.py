"""Checks that turn a user's arrays into the shapes and types that `Data` holds."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from pairsmith.core._utils.errors import InputError, listing, unknown
from pairsmith.core.data.categories import coded
from pairsmith.core.data.holders import as_array, as_frame
from pairsmith.core.data.images import is_latent
from pairsmith.core.data.precision import is_blurred, narrowed
from pairsmith.core.data.statistics import has_nan

Grid = tuple[int, ...]


def numbers(name: str, values: Any, *, allow_nan: bool = False, dtype: type = np.float32) -> np.ndarray:
    """Return a copy as finite floats, in which equal values have equal bytes."""
    array = as_array(name, values)
    if array.dtype.kind == "c":
        raise InputError(f"{name} holds complex numbers. Give real and imaginary parts as separate columns.")
    try:
        with np.errstate(over="ignore"):
            result: np.ndarray = np.atleast_1d(array.astype(dtype, order="C"))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only: {error}.") from None
    if array.dtype.kind in "mM":
        result[np.isnat(array)] = np.nan
    result += 0.0  # -0.0 becomes 0.0
    if result.size and max(result.max(), -result.min()) <= np.finfo(np.float32).max:
        return result
    missing = np.isnan(result)
    bad = (np.abs(result) > np.finfo(np.float32).max) | (missing & (not allow_nan))
    if bad.any():
        first = tuple(np.argwhere(bad)[0].tolist())
        what = "NaN, missing or masked" if missing[first] else "infinite or too large for float32"
        fix = "Correct them, or make them NaN." if allow_nan else "Remove those samples or fill them in."
        raise InputError(f"{name}{list(first)} is {what} ({bad.sum():,} such in all). {fix}")
    result[missing] = np.nan
    return result


def precise_numbers(name: str, values: Any) -> np.ndarray:
    """Return `numbers` in float32, or in float64 where float32 would blur a column, as it does 1e9 ± 1. NaN stays."""
    array = as_array(name, values)
    if array.dtype.kind in "biuf" and not is_blurred(array):
        return numbers(name, array, allow_nan=True)
    array = numbers(name, array, allow_nan=True, dtype=np.float64)
    if not is_blurred(array):
        return numbers(name, array, allow_nan=True)
    rows = array.reshape(-1, array.shape[-1])
    spans = np.fmax.reduce(rows) - np.fmin.reduce(rows)
    for column in np.flatnonzero((spans > 0) & (spans < np.finfo(np.float32).tiny)):
        raise InputError(
            f"Column {column} of {name} spans only {spans[column]:g}, which is too small. Change its unit."
        )
    return array


def observations(x: Any) -> tuple[np.ndarray, tuple[int, ...]]:
    """Return `[samples, slots, features]`, and the shape of a frame where the features are latent frames."""
    array = precise_numbers("x", x)
    frame = array.shape[-3:] if array.ndim in (4, 5) and is_latent(array.shape[-3:], array.dtype) else ()
    if frame:
        # A frame has no missing cells.
        array = numbers("x", array, dtype=array.dtype.type) if has_nan(array) else array
        array = array.reshape(*array.shape[:-3], math.prod(frame))
    if array.ndim not in (2, 3) or 0 in array.shape:
        raise InputError(
            f"x must be [samples, features] or [samples, slots, features], but its shape is {array.shape}."
        )
    return array[:, None] if array.ndim == 2 else array, frame


def layout_of(slots: int, layout: str | None) -> Literal["single", "views", "time"]:
    if layout not in (None, "single", "views", "time"):
        raise unknown("layout", str(layout), ("single", "views", "time"))
    if slots == 1 and layout in (None, "single"):
        return "single"
    if slots == 1:
        raise InputError(
            f"Layout '{layout}' needs x as [samples, slots, features] with at least 2 slots, but x has 1. "
            "Leave the layout out for plain rows."
        )
    if layout in (None, "single"):
        raise InputError(f"x has {slots} slots per sample. Say what they are: layout 'views' or 'time' (--layout).")
    return "views" if layout == "views" else "time"


def spread(name: str, array: np.ndarray, grid: Grid, beside: str = "x") -> np.ndarray:
    """Return `[samples, 1 or slots, ...]` repeated for every slot."""
    if len(array) != grid[0]:
        raise InputError(f"{name} has {len(array):,} samples but {beside} has {grid[0]:,}. Their lengths must match.")
    if array.shape[1] not in (1, grid[1]):
        raise InputError(f"{name} has {array.shape[1]} slots per sample but {beside} has {grid[1]}.")
    return np.broadcast_to(array, grid + array.shape[2:]).copy()


def per_slot_columns(name: str, array: np.ndarray) -> np.ndarray:
    """Return `array` as `[samples, slots, columns]`."""
    if array.ndim > 3 or 0 in array.shape:
        raise InputError(f"{name} must be [samples, columns] or [samples, slots, columns], not {array.shape}.")
    return array if array.ndim == 3 else array.reshape(len(array), 1, -1)


def factors(name: str, values: Any, grid: Grid, dtype: type | None = None, beside: str = "x") -> np.ndarray:
    """Return `[samples, slots, columns]`, each row whole or all NaN, by default in float32 if that loses nothing."""
    array = per_slot_columns(name, numbers(name, values, allow_nan=True, dtype=dtype or np.float64))
    array = spread(name, array if dtype else narrowed(array), grid, beside)
    missing = np.isnan(array)
    partly = missing.any(-1) & ~missing.all(-1)
    if partly.any():
        sample, slot = np.argwhere(partly)[0]
        raise InputError(
            f"Sample {sample} has NaN in column {missing[sample, slot].argmax()} of {name} but not in the "
            "others. Fill it in, or make the whole row NaN to leave it unlabelled."
        )
    return array


def per_slot(name: str, values: Any) -> np.ndarray:
    array = np.atleast_1d(as_array(name, values))
    if array.ndim == 3 and array.shape[-1] == 1:
        array = array[..., 0]
    if array.ndim > 2 or not array.size:
        raise InputError(f"{name} must be [samples] or [samples, slots], not {array.shape}.")
    return array.reshape(len(array), -1)


def named_categories(name: str, values: Any, grid: Grid, beside: str = "x") -> tuple[np.ndarray, tuple[str, ...]]:
    """Return numbers from 0 in the sorted order of the values, `[samples, slots]`, and the values as text."""
    array = per_slot(name, values)
    if (missing := array != array).any():
        place = np.argwhere(missing)[0][: 1 + (array.shape[1] > 1)].tolist()
        raise InputError(f"{name}{place} is missing (NaN). Give every sample one.")
    codes, texts = coded(array, missing)
    return spread(name, codes, grid, beside), texts


def categories(name: str, values: Any, grid: Grid, beside: str = "x") -> np.ndarray:
    return named_categories(name, values, grid, beside)[0]


def _flags(name: str, values: Any) -> np.ndarray:
    array = numbers(name, values)
    if not np.isin(array, (0, 1)).all():
        raise InputError(f"{name} must hold only true and false, or 1 and 0.")
    return array.astype(bool)


def intervened(values: Any, grid: Grid, count: int, layout: str) -> np.ndarray:
    """Return `[samples, factors]` for before/after pairs, or `[samples, steps, factors]` for a time series."""
    array = _flags("intervened", values)
    by_step = layout == "time" and array.ndim == 3
    if grid[1] != 2 and not by_step:
        raise InputError(
            f"intervened needs x as before/after pairs, with 2 slots, but x has {grid[1]}. "
            "For a time series, give [samples, steps, factors]."
        )
    leading = grid if by_step else grid[:1]
    if array.shape[:-1] != leading or (count and array.shape[-1] != count):
        steps = f"{grid[1]} steps, " if by_step else ""
        raise InputError(f"intervened must be [{grid[0]} samples, {steps}{count} factors], not {array.shape}.")
    return array


def graph(values: Any, count: int) -> np.ndarray:
    """Return the edges as `[lags + 1, cause, effect]`."""
    array = numbers("graph", values) != 0
    if array.ndim not in (2, 3) or array.shape[-2:] != (count, count):
        raise InputError(f"graph must be [{count}, {count}], a row and column per factor, not {array.shape}.")
    return array.reshape(-1, count, count)


def blocks(values: Any, count: int) -> np.ndarray:
    array = numbers("blocks", values)
    if array.shape != (count,):
        raise InputError(f"blocks must hold one number for each of the {count} factors, not {array.shape}.")
    return np.unique(array, return_inverse=True)[1].astype(np.int64)


def names(argument: str, given: Sequence[str] | None, values: Any, count: int, stem: str) -> tuple[str, ...]:
    """Return the given names, else a data frame's own, else numbered ones."""
    if given is None:
        given = getattr(as_frame(values), "columns", [f"{stem}{index}" for index in range(count)])
    texts = tuple(map(str, given))
    if len(texts) != count or len(set(texts)) != count:
        raise InputError(f"{argument} must be {count} different names, not: {listing(texts)}.")
    return texts


def are_own(names: Iterable[object], stem: str) -> bool:
    """Return whether `names` are more than their columns' numbers, after `stem`."""
    return any(str(name) != f"{stem}{index}" for index, name in enumerate(names))
