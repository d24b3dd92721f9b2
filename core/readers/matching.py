"""New observations, put in the order of the columns that a model was trained on."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError, guess, listing
from pairsmith.core.data import arrays
from pairsmith.core.data.holders import as_frame, is_series
from pairsmith.core.data.spelling import plain
from pairsmith.core.readers.frames import Frame


def _is_one_row(x: Any) -> bool:
    if isinstance(x, Mapping):
        return all(np.ndim(each) == 0 for each in x.values())
    return is_series(x) or (isinstance(x, np.void) and bool(x.dtype.names))


def _by_name(x: Any, names: Sequence[str], own_names: bool) -> Any:
    if _is_one_row(x):
        return arrays.numbers("x", _by_name(np.atleast_1d(x) if isinstance(x, np.void) else [x], names, own_names))[0]
    frame = as_frame(x)
    if frame is None or list(map(str, frame.columns)) == list(names):
        return x
    table = Frame(frame)
    missing = [name for name in names if not table.has(name)]
    if not missing:
        if len({table.index(name) for name in names}) < len(names):
            raise InputError(f"Some of {listing(names)} differ in letter case alone. Give each its exact name.")
        return np.stack([table.numbers(name) for name in names], axis=1)
    if own_names and arrays.are_own(frame.columns, stem=""):
        trained = set(map(plain, names))
        spare = [name for name in table.names if plain(name) not in trained]
        raise InputError(
            f"x has no column '{missing[0]}', which the model was trained on.{guess(missing[0], spare)} "
            f"Rename or add {listing(missing)}, or pass an array in the order {listing(names)}."
        )
    if own_names:
        warnings.warn(f"The columns of x have no names, so they are taken to be {listing(names)}.", stacklevel=4)
    return frame


def as_trained(x: Any, features: int, frame: tuple[int, ...], names: Sequence[str], own_names: bool) -> np.ndarray:
    """`x` as float32 `[..., features]`. Named columns go by name, unless training had no names of its own."""
    rows = arrays.numbers("x", _by_name(x, names, own_names) if names else x)
    rows = rows.reshape(*rows.shape[:-3], features) if frame and rows.shape[-3:] == frame else rows
    if rows.shape[-1] != features:
        raise InputError(f"This encoder takes {features} features, but x has shape {rows.shape}.")
    return rows


def order_of(given: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where each of `names` is among columns that a user chose for them. New names stand in by position."""
    fold = str if len(set(map(plain, names))) < len(names) else plain
    places = {fold(name): place for place, name in enumerate(given)}
    if all(fold(name) in places for name in names):
        return [places[fold(name)] for name in names]
    for place, name in enumerate(names):
        if places.get(fold(name), place) != place:
            raise InputError(f"Column '{name}' was number {place + 1} in training. Name them as in {listing(names)}.")
    return list(range(len(given)))
