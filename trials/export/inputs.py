"""New observations as the rows that a trained model takes."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL.Image import Image

from pairsmith.core._utils.errors import InputError, listing, unknown
from pairsmith.core.data import arrays
from pairsmith.core.data.holders import as_array, as_frame, as_input_error
from pairsmith.core.data.images import CHANNELS
from pairsmith.core.data.matching import in_training_order, is_anndata, matrix_key, matrix_keys
from pairsmith.core.data.statistics import has_nan
from pairsmith.core.parts.shape import Shape
from pairsmith.core.readers.columns import Table
from pairsmith.core.readers.recordings import is_list_of_tables
from pairsmith.core.readers.views import in_block
from pairsmith.core.vision.backbone import Backbone
from pairsmith.core.vision.extraction import extract
from pairsmith.core.vision.pictures import image_set_of, in_range, own_white
from pairsmith.core.vision.pixels import as_pixel_rows
from pairsmith.spaces.stored import DataCard


def refuse_ambiguous(data: DataCard | None, as_grey: tuple[int, ...]) -> None:
    """`as_grey` is the `[samples, slots]` that colour images would have, were their channels grey slots."""
    if data and data.slots > 1 and as_grey[1:] == (data.slots,):
        raise InputError(
            f"An array [samples, {as_grey[1]}, height, width] could hold colour images, or {as_grey[1]} grey ones "
            "for each sample. Put a channel axis last."
        )


def _holds_pixels(x: Any) -> bool:
    """Return whether `x` has a type or range of pixels, so that rows of the wrong width are not taken for an image."""
    return as_frame(x) is None and own_white(as_array("x", x)) is not None


def image_rows(x: Any, data: DataCard | None, shape: Shape, backbone: Callable[[], Backbone | None]) -> Any:
    """Return the pixels or backbone features of `x`, or `x` itself if it holds no images for this model."""
    card = data.backbone if data else None
    sizes, frame = tuple(getattr(x, "shape", ())), tuple(shape.frame)
    if card and shape.pixels:
        return as_pixel_rows(x, card)
    if card is None or (frame and sizes[-3:] == frame):
        return x
    alone = isinstance(x, str | os.PathLike | Image) or (len(sizes) == 3 and sizes[-1] in CHANNELS)
    if not alone and len(sizes) in (2, 3) and sizes[-1] != math.prod(card.output) and _holds_pixels(x):
        # These are no features, so they are one or several grey images without a channel axis.
        alone = len(sizes) == 2
        if not alone and sizes[0] in (3, 4):
            raise InputError(
                f"An array {list(sizes)} could be one colour image or {sizes[0]} grey ones. Put a channel axis last."
            )
        x = x[..., None]
    image_set = image_set_of([x] if alone else x, slotted=False, latents=bool(frame))
    if image_set is None or (network := backbone()) is None:
        return x
    if image_set.numbers.ndim == 1 and len(sizes) == 4 and sizes[-1] not in CHANNELS:
        refuse_ambiguous(data, sizes[:2])
    features = extract(in_range(image_set, card.white) if card.white else image_set, network)[0][0]
    return features[0] if alone else features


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

    def domain_columns(self, domain: str | int) -> dict[str, int]:
        """Return the place of each of a domain's own channels in a whole row, by its name."""
        card = self.card
        if card is None or not card.domain_columns:
            raise InputError("This model was not trained on domains with different channels. Leave the domain out.")
        names = [*card.domain_columns]
        if str(domain) not in names and str(domain) not in map(str, range(len(names))):
            raise unknown("domain", str(domain), names)
        name = str(domain) if str(domain) in names else names[int(domain)]
        return {card.features[place].removeprefix(f"{name}/"): place for place in card.domain_columns[name]}

    def are_trials(self, x: Any) -> bool:
        """Return whether `x` is a list of trials, each `[steps, features]`."""
        return not (self.card and self.card.backbone) and is_list_of_tables(x)

    def rows(
        self,
        x: Any,
        view: str | int | None = None,
        backbone: Callable[[], Backbone | None] = lambda: None,
        domain: str | int | None = None,
    ) -> np.ndarray:
        """Return `x` as `[..., features]`, with its columns in the order of training."""
        card, shape = self.card, self.shape
        if domain is not None:
            places = self.domain_columns(domain)
            own = self._part(x, [*places], card.layer if card else None)
            rows = np.full((*own.shape[:-1], shape.features), np.nan, own.dtype)
            rows[..., [*places.values()]] = own
            return rows
        if view is not None:
            number = self.block(view)[0]
            # A view of an AnnData is one of its matrices, or else some of the variables of X.
            layer = matrix_key([*card.views][number], matrix_keys(x)) if card and is_anndata(x) else None
            return in_block(self._part(x, self.columns_of(view), layer), shape.views, number)
        width = getattr(x, "shape", ())[-1:]
        if shape.views and width != (shape.features,):
            raise InputError(f"Say which view x is of, with view=: {listing(card.views if card else ())}.")
        if card and card.domain_columns and width and width[0] < shape.features:
            raise InputError(f"Say which domain x is of, with domain=: {listing(card.domain_columns)}.")
        x = image_rows(x, card, shape, backbone)
        if shape.pixels and isinstance(x, np.ndarray) and x.dtype == np.uint8 and x.shape[-1:] == (shape.features,):
            return x
        return self.matched(x)

    def matched(self, x: Any) -> np.ndarray:
        """Return whole rows that are no images as floats `[..., features]`."""
        card, shape = self.card, self.shape
        if card:
            with as_input_error():
                x = in_training_order(x, card.features, card.own_names, card.layer, card.other_columns)
        rows = self._numbers(x, card.features if card else ())
        if shape.frame and rows.shape[-3:] == tuple(shape.frame):
            rows = rows.reshape(*rows.shape[:-3], shape.features)
        return _of_width(rows, shape.features)

    def are_empty(self, rows: np.ndarray) -> np.ndarray:
        """Return which of `[rows, features]` hold no observation at all."""
        counts, views = np.isnan(rows).sum(1), self.shape.views
        return np.asarray(counts == (rows[:, -len(views) :] @ views if views else self.shape.features))

    def _part(self, x: Any, names: Sequence[str], layer: str | None) -> np.ndarray:
        """Return the columns of one view or one domain."""
        own_names = arrays.are_own(names, stem="x") and arrays.are_own(names, stem="")
        with as_input_error():
            x = in_training_order(x, names, own_names, layer)
        return _of_width(self._numbers(x, names), len(names))

    def _numbers(self, x: Any, names: Sequence[str]) -> np.ndarray:
        """Return `x` as unrounded floats."""
        if hasattr(x, "columns") and hasattr(x, "iloc") and len(x) and x.shape[1] == len(names):
            x = Table(x.set_axis(names, axis=1).reset_index(drop=True)).numbers(names, allow_missing=True)
        x = as_array("x", x)
        rows = arrays.numbers("x", x, allow_nan=True, dtype=np.float32 if x.dtype == np.float32 else np.float64)
        if has_nan(rows) and not self.shape.missing:
            *row, column = np.argwhere(np.isnan(rows))[0].tolist()
            name = f"'{names[column]}'" if len(names) == rows.shape[-1] else column
            raise InputError(
                f"Row {listing(row) or 0}, column {name} of x is missing (NaN), but this model was trained on complete "
                "data. Remove such rows, or train on data that has missing cells too."
            )
        return rows


def _of_width(rows: np.ndarray, features: int) -> np.ndarray:
    if rows.shape[-1] != features:
        raise InputError(f"This encoder takes {features} features, but x has shape {rows.shape}.")
    return rows
