"""Input scaling. It is fitted on the training split, and is part of the model and so of every export."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pairsmith.core.model.imputation import Imputer
from pairsmith.core.parts.formulas import confined, own_columns

SCALINGS = ("standard", "quantile", "whitened", "log1p", "none", "sqrt")
KNOTS = 128
#: Beyond these, directions are mostly noise, which whitening would make as loud as the rest.
WHITENED_DIRECTIONS = 32


def _interpolated(values: Tensor, knots: Tensor, levels: Tensor) -> Tensor:
    """Map each feature along straight lines from its knots to their levels, and flat beyond them."""
    columns = values.flatten(0, -2).T.contiguous()
    if torch.onnx.is_in_onnx_export():  # ONNX has no binary search.
        above = (knots[:, None] <= columns[..., None]).sum(-1).clamp(1, KNOTS - 1)
    else:
        above = torch.searchsorted(knots, columns, right=True).clamp(1, KNOTS - 1)
    low, high = knots.gather(1, above - 1), knots.gather(1, above)
    share = ((columns - low) / torch.where(high > low, high - low, 1.0)).clamp(0, 1)
    return levels.gather(1, above - 1).lerp(levels.gather(1, above), share).T.reshape(values.shape)


class Scaler(nn.Module):
    """Maps raw observations `[..., features]` to those that the encoder sees.

    It subtracts `offset` in the input's own precision, bounds the result by `low` and `high`, warps it if its kind
    has a warp, and applies (x − `centre`) / `spread`. If the data has `missing` cells, it fills each NaN from the
    rest of its row. The kind "whitened" then evens out the principal directions.
    """

    offset: Tensor
    low: Tensor
    high: Tensor
    centre: Tensor
    spread: Tensor
    knots: Tensor
    levels: Tensor
    axes: Tensor
    gains: Tensor
    #: The bound on each whitened direction, in which one bad cell can be louder than in its own column.
    reach: Tensor

    def __init__(
        self, features: int, kind: str, views: Sequence[int] = (), pixels: bool = False, missing: bool = False
    ) -> None:
        super().__init__()
        self.imputer = Imputer(features) if missing else None
        self.kind, self._views, self._pixels = kind, tuple(views), pixels
        for name, start in {"offset": 0.0, "low": -torch.inf, "high": torch.inf, "centre": 0.0, "spread": 1.0}.items():
            self.register_buffer(name, torch.full((features,), start))
        if kind == "quantile":
            self.register_buffer("knots", torch.zeros(features, KNOTS))
            self.register_buffer("levels", torch.zeros(features, KNOTS))
        if kind == "whitened":
            directions = min(features, WHITENED_DIRECTIONS)
            self.register_buffer("axes", torch.zeros(features, directions))
            self.register_buffer("gains", torch.zeros(directions))
            self.register_buffer("reach", torch.full((directions,), torch.inf))

    @property
    def device(self) -> torch.device:
        return self.centre.device

    @property
    def input_type(self) -> torch.dtype:
        """The type in which raw rows lose nothing."""
        return torch.float64 if self.offset.any() else torch.float32

    def shifted(self, raw: Tensor) -> Tensor:
        return (raw - self.offset).to(self.offset.dtype)

    def bounded(self, raw: Tensor) -> Tensor:
        if self._pixels:
            return raw.to(self.centre.dtype)
        return self.shifted(raw).clamp(self.low, self.high)

    def warped(self, raw: Tensor) -> Tensor:
        values = self.bounded(raw)
        if self.kind == "quantile":
            return _interpolated(values, self.knots, self.levels)
        if self.kind == "log1p":
            return values.sign() * values.abs().log1p()
        if self.kind == "sqrt":
            return values.sign() * values.abs().sqrt()
        return values

    def standardised(self, raw: Tensor) -> Tensor:
        return (self.warped(raw) - self.centre) / self.spread

    def filled(self, raw: Tensor) -> Tensor:
        """Return standardised rows without NaN."""
        if self.imputer is None:
            return self.standardised(raw)
        missing = raw.isnan()
        x = self.standardised(raw.masked_fill(missing, 0))
        known = (~missing).to(x.dtype)
        if self._views:
            known = known * own_columns(raw.to(x.dtype), self._views)
        return torch.where(missing, self.imputer(x, known), x)

    def missing(self, raw: Tensor) -> Tensor | None:
        """Return which cells are missing, or None if the scaler is for complete data."""
        return None if self.imputer is None else raw.isnan()

    def forward(self, raw: Tensor) -> Tensor:
        x = self.filled(raw)
        if self.kind == "whitened":
            x = (x @ self.axes * self.gains).clamp(-self.reach, self.reach) @ self.axes.T
        return confined(x, raw.to(x.dtype), self._views) if self._views else x

    def black_and_white(self, channels: int) -> tuple[Tensor, Tensor]:
        """Return the scaled values of a black and of a white pixel in each channel, `[channels, 1, 1]`."""
        black, white = (self(each).view(channels, -1, 1)[:, :1] for each in (self.low, self.high))
        return black, white

    def out_of_range(self, raw: Tensor) -> Tensor:
        """Return which cells of `raw` lie so far outside the training range that they are bounded.

        A feature that was constant in training is never read, so it does not count.
        """
        values = self.shifted(raw)
        outside = ((values < self.low) | (values > self.high)) & (self.low < self.high)
        return outside & own_columns(raw, self._views).bool() if self._views else outside

    def inverse(self, x: Tensor) -> Tensor:
        """Return the raw observations that scale to `x`. What scaling drops comes back as the mean."""
        if self.kind == "whitened":
            x = (x @ self.axes * torch.where(self.gains > 0, 1 / self.gains, 0.0)) @ self.axes.T
        values = x * self.spread.nan_to_num(posinf=0.0) + self.centre
        if self.kind == "quantile":
            values = _interpolated(values, self.levels, self.knots)
        if self.kind == "log1p":
            values = values.sign() * values.abs().expm1()
        if self.kind == "sqrt":
            values = values * values.abs()
        return values.double() + self.offset if self.offset.any() else values
