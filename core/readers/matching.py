"""New observations, as the rows that a trained model takes."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data import arrays
from pairsmith.core.data.holders import as_array, as_input_error
from pairsmith.core.data.matching import in_training_order, positions
from pairsmith.core.readers.columns import Table


def as_trained(
    x: Any,
    features: int,
    frame: tuple[int, ...],
    names: Sequence[str],
    own_names: bool,
    layer: str | None = None,
    reserved: Collection[str] = (),
) -> np.ndarray:
    """Return `x` as unrounded floats `[..., features]`. `in_training_order` explains the last four arguments."""
    if names:
        with as_input_error():
            x = in_training_order(x, names, own_names, layer, reserved)
    if hasattr(x, "columns") and hasattr(x, "iloc") and len(x) and x.shape[1] == len(names):
        x = Table(x.set_axis(names, axis=1).reset_index(drop=True)).numbers(names)
    x = as_array("x", x)
    rows = arrays.numbers("x", x, dtype=np.float32 if x.dtype == np.float32 else np.float64)
    if frame and rows.shape[-3:] == frame:
        rows = rows.reshape(*rows.shape[:-3], features)
    if rows.shape[-1] != features:
        raise InputError(f"This encoder takes {features} features, but x has shape {rows.shape}.")
    return rows


def order_of(given: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return where each of `names` is among columns that a user chose for them. New names stand in by position."""
    with as_input_error():
        places = positions(given, names)
    if None not in places:
        return [place for place in places if place is not None]
    for number, (name, place) in enumerate(zip(names, places, strict=True)):
        if place not in (None, number):
            raise InputError(f"Column '{name}' was number {number + 1} in training. Name them as in {listing(names)}.")
    return list(range(len(given)))
