"""New observations as the rows that a trained model takes."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError, listing, unknown
from pairsmith.core.data import arrays
from pairsmith.core.data.holders import as_array, as_input_error
from pairsmith.core.data.matching import in_training_order, is_anndata, matrix_key, matrix_keys
from pairsmith.core.parts.shape import Shape
from pairsmith.core.readers.columns import Table
from pairsmith.core.readers.views import in_block
from pairsmith.core.vision.backbone import Backbone
from pairsmith.spaces.stored import DataCard
from pairsmith.trials.export.images import image_rows


def _as_trained(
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


@dataclass(frozen=True)
class Inputs:
    """What a model was trained to see."""

    card: DataCard | None
    shape: Shape

    def block(self, view: str | int) -> tuple[int, slice]:
        """Return a view's number, and its columns in a whole row."""
        names, widths = [*self.card.views] if self.card else [], self.shape.views
        if not widths:
            raise InputError("This model was not trained on views with different features. Leave the view out.")
        if str(view) not in names and str(view) not in map(str, range(len(widths))):
            raise unknown("view", str(view), names)
        number = names.index(str(view)) if str(view) in names else int(view)
        return number, slice(sum(widths[:number]), sum(widths[: number + 1]))

    def columns_of(self, view: str | int) -> list[str]:
        (number, block), card = self.block(view), self.card
        return [name.removeprefix(f"{[*card.views][number]}/") for name in card.features[block]] if card else []

    def rows(
        self, x: Any, view: str | int | None = None, backbone: Callable[[], Backbone | None] = lambda: None
    ) -> np.ndarray:
        """Return `x` as `[..., features]`, with its columns in the order of training."""
        card, shape = self.card, self.shape
        if view is not None:
            number, names = self.block(view)[0], self.columns_of(view)
            own_names = arrays.are_own(names, stem="x") and arrays.are_own(names, stem="")
            # A view of an AnnData is one of its matrices, or else some of the variables of X.
            layer = matrix_key([*card.views][number], matrix_keys(x)) if card and is_anndata(x) else None
            return in_block(_as_trained(x, shape.views[number], (), names, own_names, layer), shape.views, number)
        if shape.views and getattr(x, "shape", ())[-1:] != (shape.features,):
            raise InputError(f"Say which view x is of, with view=: {listing(card.views if card else ())}.")
        x = image_rows(x, card, shape, backbone)
        if shape.pixels and isinstance(x, np.ndarray) and x.dtype == np.uint8 and x.shape[-1:] == (shape.features,):
            return x
        return self.matched(x)

    def matched(self, x: Any) -> np.ndarray:
        """Return whole rows that are no images as floats `[..., features]`."""
        card, shape = self.card, self.shape
        if card is None:
            return _as_trained(x, shape.features, tuple(shape.frame), (), own_names=False)
        frame, reserved = tuple(shape.frame), card.other_columns
        return _as_trained(x, shape.features, frame, card.features, card.own_names, card.layer, reserved)
