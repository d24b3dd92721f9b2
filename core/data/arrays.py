"""Checks that turn a user's arrays into the shapes and types that `Data` holds."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from pairsmith.core._utils.errors import InputError, listing, unknown
from pairsmith.core.data.images import is_latent
from pairsmith.core.data.spelling import MISSING, NUMBER, plain

Grid = tuple[int, ...]
MOST_CLASSES = 100
FEWEST_ROWS_PER_DOMAIN = 4


def _array(name: str, values: Any) -> np.ndarray:
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = (values.float() if values.is_floating_point() else values).numpy()
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length. Give a rectangular array.") from None


def numbers(name: str, values: Any, *, allow_nan: bool = False, dtype: type = np.float32) -> np.ndarray:
    """A copy as finite floats, in which equal values have equal bytes."""
    array = _array(name, values)
    if array.dtype.kind == "c":
        raise InputError(f"{name} holds complex numbers. Give real and imaginary parts as separate columns.")
    try:
        with np.errstate(over="ignore"):
            result: np.ndarray = np.atleast_1d(array.astype(dtype))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only: {error}.") from None
    missing = np.isnan(result)
    bad = np.isinf(result) | (missing & (not allow_nan))
    if bad.any():
        first = tuple(np.argwhere(bad)[0].tolist())
        what = "NaN" if missing[first] else "infinite or too large for float32"
        raise InputError(
            f"{name}{list(first)} is {what} ({bad.sum():,} such in all). Remove those samples or fill them in."
        )
    result += 0.0  # -0.0 becomes 0.0
    result[missing] = np.nan
    return result


def observations(x: Any) -> tuple[np.ndarray, tuple[int, ...]]:
    """As `[samples, slots, features]`, and the shape of a frame where the features are latent frames."""
    array = numbers("x", x)
    frame = array.shape[-3:] if array.ndim in (4, 5) and is_latent(array.shape[-3:], array.dtype) else ()
    array = array.reshape(*array.shape[:-3], math.prod(frame)) if frame else array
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


def _spread(name: str, array: np.ndarray, grid: Grid, beside: str = "x") -> np.ndarray:
    """Spread `[samples, 1 or slots, ...]` over every slot."""
    if len(array) != grid[0]:
        raise InputError(f"{name} has {len(array):,} samples but {beside} has {grid[0]:,}. Their lengths must match.")
    if array.shape[1] not in (1, grid[1]):
        raise InputError(f"{name} has {array.shape[1]} slots per sample but {beside} has {grid[1]}.")
    return np.broadcast_to(array, grid + array.shape[2:]).copy()


def per_slot_columns(name: str, array: np.ndarray) -> np.ndarray:
    """As `[samples, slots, columns]`."""
    if array.ndim > 3 or 0 in array.shape:
        raise InputError(f"{name} must be [samples, columns] or [samples, slots, columns], not {array.shape}.")
    return array if array.ndim == 3 else array.reshape(len(array), 1, -1)


def factors(name: str, values: Any, grid: Grid, dtype: type = np.float32, beside: str = "x") -> np.ndarray:
    array = _spread(name, per_slot_columns(name, numbers(name, values, allow_nan=True, dtype=dtype)), grid, beside)
    missing = np.isnan(array)
    partly = missing.any(-1) & ~missing.all(-1)
    if partly.any():
        sample, slot = np.argwhere(partly)[0]
        raise InputError(
            f"Sample {sample} has NaN in column {missing[sample, slot].argmax()} of {name} but not in the "
            "others. Fill it in, or make the whole row NaN to leave it unscored."
        )
    return array


def _is_word(cell: object) -> bool:
    return isinstance(cell, str) and not NUMBER.match(cell.strip()) and cell.strip().lower() not in MISSING


def numbered(values: Any) -> tuple[Any, tuple[int, ...]]:
    """Factors with each column of words as numbers; and those columns."""
    array = _array("factors", values)
    if array.dtype.kind not in "OU":
        return values, ()
    cells = np.array(values, dtype=object)
    cells = cells[:, None] if cells.ndim == 1 else cells
    found = []
    for column in range(cells.shape[-1] if cells.ndim else 0):
        own = cells[..., column]
        given = ~np.isin(np.char.lower(own.astype(str)), ["", "nan", "<na>"]) & np.vectorize(lambda c: c is not None)(
            own
        )
        worded = any(map(_is_word, own[given])) and not any(NUMBER.match(str(cell)) for cell in own[given])
        if worded:
            own[given], own[~given] = (
                np.unique([plain(str(cell)) for cell in own[given]], return_inverse=True)[1],
                np.nan,
            )
            found.append(column)
    return (cells, tuple(found)) if found else (values, ())


def groups(values: Any, samples: int) -> np.ndarray:
    if np.ndim(values) != 1:
        raise InputError(f"groups must hold one number or name for each sample, not {np.shape(values)}.")
    return categories("groups", values, (samples, 1))[:, 0]


def categories(name: str, values: Any, grid: Grid, beside: str = "x") -> np.ndarray:
    """Numbers from 0, in the sorted order of the values, `[samples, slots]`."""
    array = np.atleast_1d(_array(name, values))
    if array.ndim == 3 and array.shape[-1] == 1:
        array = array[..., 0]
    if array.ndim > 2 or not array.size:
        raise InputError(f"{name} must be [samples] or [samples, slots], not {array.shape}.")
    if array.dtype.kind == "f":
        numbers(name, array)
    if array.dtype.kind == "O":
        gaps = np.isin(array.astype(str), ("None", "nan", "<NA>"))
        if gaps.any():
            raise InputError(f"{name}{np.argwhere(gaps)[0].tolist()} is missing. Give every sample one.")
        array = np.array(array.tolist())
    codes = np.unique(array, return_inverse=True)[1].astype(np.int64)
    return _spread(name, codes.reshape(len(array), -1), grid, beside)


def domains(values: Any, grid: Grid) -> np.ndarray:
    codes = categories("domains", values, grid)
    count = codes.max() + 1
    if count > max(MOST_CLASSES, codes.size / FEWEST_ROWS_PER_DOMAIN):
        raise InputError(
            f"There are {count:,} different domains in {codes.size:,} rows. A domain is a category that many "
            "rows share: bin a continuous value, or give it as the label."
        )
    return codes


def labels(values: Any, grid: Grid) -> np.ndarray:
    """Classes `[samples, slots]` for text or a few whole numbers, else values `[samples, slots, columns]`."""
    array = np.atleast_1d(_array("labels", values))
    if array.dtype.kind not in "iuf":
        return categories("labels", array, grid)
    if array.ndim == 2 and array.shape[1] == grid[1] > 1:
        raise InputError(
            f"labels of shape {array.shape} could be one per slot or {grid[1]} per sample. "
            "Give [samples, slots, 1] for the first, or [samples, 1, values] for the second."
        )
    columns = _spread("labels", per_slot_columns("labels", numbers("labels", array)), grid)
    distinct = np.unique(columns)
    if columns.shape[-1] == 1 and len(distinct) <= MOST_CLASSES and (distinct % 1 == 0).all():
        return categories("labels", columns, grid)
    return columns


def _flags(name: str, values: Any) -> np.ndarray:
    array = numbers(name, values)
    if not np.isin(array, (0, 1)).all():
        raise InputError(f"{name} must hold only true and false, or 1 and 0.")
    return array.astype(bool)


def intervened(values: Any, grid: Grid, count: int) -> np.ndarray:
    array = _flags("intervened", values)
    if grid[1] != 2:
        raise InputError(f"intervened needs x as before/after pairs, with 2 slots, but x has {grid[1]}.")
    if array.ndim != 2 or len(array) != grid[0] or (count and array.shape[1] != count):
        raise InputError(f"intervened must be [{grid[0]} samples, {count} factors], not {array.shape}.")
    return array


def graph(values: Any, count: int) -> np.ndarray:
    """Edges as `[lags + 1, cause, effect]`."""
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
    """The given names, else a data frame's own, else numbered ones."""
    if given is None:
        given = getattr(values, "columns", [f"{stem}{index}" for index in range(count)])
    texts = tuple(map(str, given))
    if len(texts) != count or len(set(texts)) != count:
        raise InputError(f"{argument} must be {count} different names, not: {listing(texts)}.")
    return texts
