"""Input scaling. It is fitted on the training split, and is part of the model and so of every export."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from pairsmith.core.data.dataset import Data
from pairsmith.core.data.statistics import varies
from pairsmith.core.parts.blocks import confined

SCALINGS = ("standard", "quantile", "whitened", "log1p", "none")
KNOTS = 128
#: Beyond these, directions are mostly noise, which whitening would make as loud as the rest.
WHITENED_DIRECTIONS = 32
ROWS_FOR_SHAPE = 10_000
PIXELS_FOR_SCALE = 2**23


def _spread(rows: np.ndarray, data: Data) -> np.ndarray:
    """Each feature's sd; but one for all of a backbone's features, and one for each channel of a frame.

    A unit that seldom fires, or a still background, has a tiny sd that would blow any change up into an outlier.
    """
    sds = np.where(varies(rows), rows.std(0, dtype=np.float64), 0.0)
    if data.frame or data.images:
        groups = data.frame[0] if data.frame else 1
        sds = np.sqrt((sds**2).reshape(groups, -1).mean(1)).repeat(len(sds) // groups)
    # Training learns nothing of a constant feature, so whatever it holds later, in whatever unit, counts as 0.
    return np.where(sds > 0, sds, np.inf)


def _interpolated(values: Tensor, knots: Tensor, levels: Tensor) -> Tensor:
    """Straight lines between the knots, and flat beyond them, so that a wild value is only the largest."""
    columns = values.flatten(0, -2).T.contiguous()
    above = torch.searchsorted(knots, columns, right=True).clamp(1, KNOTS - 1)
    low, high = knots.gather(1, above - 1), knots.gather(1, above)
    share = ((columns - low) / torch.where(high > low, high - low, 1.0)).clamp(0, 1)
    return levels.gather(1, above - 1).lerp(levels.gather(1, above), share).T.reshape(values.shape)


class Scaler(nn.Module):
    """A warp of each feature, if the kind has one; then (x − centre) / spread; then whitening, if the kind is that."""

    centre: Tensor
    spread: Tensor
    knots: Tensor
    levels: Tensor
    axes: Tensor
    gains: Tensor

    def __init__(self, features: int, kind: str, views: Sequence[int] = ()) -> None:
        super().__init__()
        self._kind, self._views = kind, tuple(views)
        directions = min(features, WHITENED_DIRECTIONS)
        sizes: dict[str, dict[str, tuple[int, ...]]] = {
            "quantile": {"knots": (features, KNOTS), "levels": (features, KNOTS)},
            "whitened": {"axes": (features, directions), "gains": (directions,)},
        }
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        for name, size in sizes.get(kind, {}).items():
            self.register_buffer(name, torch.zeros(size))

    @property
    def device(self) -> torch.device:
        return self.centre.device

    def _warp(self, raw: Tensor) -> Tensor:
        if self._kind == "quantile":
            return _interpolated(raw, self.knots, self.levels)
        return raw.sign() * raw.abs().log1p() if self._kind == "log1p" else raw

    def scale(self, raw: Tensor) -> Tensor:
        x = (self._warp(raw) - self.centre) / self.spread
        x = (x @ self.axes * self.gains) @ self.axes.T if self._kind == "whitened" else x
        return confined(x, raw, self._views)

    def unscale(self, x: Tensor) -> Tensor:
        """The inverse of `scale`. What that drops comes back as the mean."""
        if self._kind == "whitened":
            x = (x @ self.axes * torch.where(self.gains > 0, 1 / self.gains, 0.0)) @ self.axes.T
        warped = x * self.spread.nan_to_num(posinf=0.0) + self.centre
        if self._kind == "quantile":
            return _interpolated(warped, self.levels, self.knots)
        return warped.sign() * warped.abs().expm1() if self._kind == "log1p" else warped

    def fit_scaling(self, data: Data) -> None:
        if self._kind == "none":
            return
        if data.pixels:
            return self._fit_channels(data)
        rows = data.as_table(data.x[data.splits.train])
        some = np.random.RandomState(0).permutation(len(rows))[:ROWS_FOR_SHAPE]
        if self._kind == "quantile":
            self._fit_quantiles(torch.tensor(rows[some]))
        rows = self._warp(torch.from_numpy(rows)).numpy()
        self.centre.copy_(torch.tensor(rows.mean(0, dtype=np.float64)))
        self.spread.copy_(torch.tensor(_spread(rows, data)))
        if self._kind == "whitened":
            self._fit_whitening((rows[some] - self.centre.numpy()) / self.spread.numpy())

    def _fit_channels(self, data: Data) -> None:
        """One mean and sd for each channel, so that a scaled image can still be moved and turned."""
        some = np.random.RandomState(0).permutation(data.splits.train)[: PIXELS_FOR_SCALE // data.x[0].size + 2]
        values = self._warp(torch.from_numpy(data.x[some]).float()).view(-1, data.frame[0], data.frame[1] ** 2)
        sd, mean = (each.repeat_interleave(values.shape[-1]) for each in torch.std_mean(values, (0, 2), correction=0))
        self.centre.copy_(mean)
        self.spread.copy_(torch.where(sd > 0, sd, torch.inf))

    def _fit_quantiles(self, rows: Tensor) -> None:
        """Each knot goes to the value that a normal variable has at the same rank."""
        shares = (torch.arange(KNOTS) + 0.5) / KNOTS
        self.knots.copy_(rows.sort(0).values[(shares * len(rows)).long()].T)
        # Equal knots, as of a count that is often 0, share their middle rank.
        first, beyond = (torch.searchsorted(self.knots, self.knots, right=side) for side in (False, True))
        self.levels.copy_(torch.special.ndtri((first + beyond) / (2 * KNOTS)))

    def _fit_whitening(self, rows: np.ndarray) -> None:
        from sklearn.utils.extmath import randomized_svd  # a slow import, which a search need not wait for

        _, sizes, axes = randomized_svd(rows.astype(np.float64), len(self.gains), random_state=0)
        kept = sizes > 1e-4 * sizes[0]
        self.axes[:, : kept.sum()] = torch.tensor(axes[kept].T)
        self.gains[: kept.sum()] = torch.tensor(np.sqrt(len(rows)) / sizes[kept])

    def take_scaling(self, fitted: "Scaler") -> None:
        for name, values in fitted.named_buffers():
            self.get_buffer(name).copy_(values)
