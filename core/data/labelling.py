"""A user's labels, domains, groups and strata, as numbers from 0."""

from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data import arrays
from pairsmith.core.data.arrays import Grid
from pairsmith.core.data.categories import MOST_CLASSES, coded, is_blank, pandas_categoricals
from pairsmith.core.data.holders import as_array

FEWEST_ROWS_PER_DOMAIN = 4


def per_sample(name: str, values: Any, samples: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return a number from 0 for each sample, and the names that the numbers stand for."""
    array = as_array(name, values)
    if array.shape[1:] not in ((), (1,)) or not array.ndim:
        raise InputError(f"{name} must hold one number or name for each sample, not {array.shape}.")
    codes, texts = arrays.named_categories(name, array, (samples, 1))
    return codes[:, 0], texts


def strata(values: Any, grid: Grid) -> np.ndarray:
    """Return what a split is stratified by, as numbers `[samples, slots, columns]`. Having no value is one more."""
    array = np.atleast_1d(as_array("stratify", values))
    array = array[..., None] if array.shape[1:] == grid[1:] else arrays.per_slot_columns("stratify", array)
    columns = [coded(column)[0] + 1 for column in np.moveaxis(array, -1, 0)]
    return arrays.spread("stratify", np.stack(columns, axis=-1), grid)


def domains(values: Any, grid: Grid) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each row's domain `[samples, slots]`, and the domains' names."""
    codes, texts = arrays.named_categories("domains", values, grid)
    if len(texts) > max(MOST_CLASSES, codes.size / FEWEST_ROWS_PER_DOMAIN):
        raise InputError(
            f"There are {len(texts):,} different domains in {codes.size:,} rows. A domain is a category that many "
            "rows share: bin a continuous value, or give it as the label."
        )
    return codes, texts


def labels(values: Any, grid: Grid) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return classes `[samples, slots]` and their names, or else values `[samples, slots, columns]` and no names.

    Text, a pandas categorical and a few whole numbers are classes. A row without a label gets the class -1, or NaN.
    """
    array = np.atleast_1d(as_array("labels", values))
    blank = is_blank(array)
    if array.size and blank.all():
        raise InputError("Every label is empty. Fill some in, or leave the labels out.")
    if array.dtype.kind == "O" and any(isinstance(cell, float) for cell in array[~blank]):
        array = np.array(np.where(blank, np.nan, array).tolist())
    if array.dtype.kind not in "iuf" or (array.size == len(array) and pandas_categoricals(values)):
        return _classes(array, grid)
    if array.ndim == 2 and array.shape[1] == grid[1] > 1:
        raise InputError(
            f"labels of shape {array.shape} could be one per slot or {grid[1]} per sample. "
            "Give [samples, slots, 1] for the first, or [samples, 1, values] for the second."
        )
    columns = arrays.factors("labels", array, grid)
    distinct = np.unique(array[~blank])
    is_whole = (distinct.astype(columns.dtype) % 1 == 0).all()
    if columns.shape[-1] == 1 and is_whole and np.count_nonzero(distinct != -1) <= MOST_CLASSES:
        return _classes(array if array.dtype.kind in "iu" else columns, grid)
    return columns, ()


def _classes(array: np.ndarray, grid: Grid) -> tuple[np.ndarray, tuple[str, ...]]:
    codes, names = coded(arrays.per_slot("labels", array))
    # As in scikit-learn, -1 beside classes numbered from 0 means none. Beside a single other value it is a class.
    if len(names) > 2 and names[0] == "-1" and all(name.isdecimal() for name in names[1:]):
        codes, names = np.maximum(codes - 1, -1), names[1:]
    return arrays.spread("labels", codes, grid), names
