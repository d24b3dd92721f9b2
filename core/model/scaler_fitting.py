"""Fitting a scaler to the training split. The rows are read a piece at a time, as they may fill the memory."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pairsmith.core.data.dataset import Data
from pairsmith.core.data.outliers import wild_cells
from pairsmith.core.model.imputation import RANK, Imputer, shared_sources
from pairsmith.core.model.scaling import KNOTS, Scaler

#: A value is bounded once it lies this share of the training range beyond that range.
MARGIN = 0.25
#: The range of few rows falls short of the true one, so this over their number is added to the margin.
FEW_ROWS = 20
#: Quantiles and principal directions come from at most this many rows, and from fewer of wide data.
ROWS_FOR_SHAPE, VALUES_FOR_SHAPE, FEWEST_ROWS_FOR_SHAPE = 10_000, 2**23, 400
ROWS_FOR_IMPUTER, VALUES_FOR_IMPUTER = 2_000, 2**20
PIXELS_FOR_SCALE = 2**23
VALUES_PER_PIECE = 2**22


class ScalerFitting:
    """Fits scalers of any kind to one data set."""

    def __init__(self, data: Data) -> None:
        self._data = data
        self._margin = MARGIN + FEW_ROWS / (len(data.splits.train) * data.slots)
        #: A backbone's features share their statistics, as do the pixels of one channel. A unit that seldom fires, or
        #: a still background, has a tiny sd that would blow any change up into an outlier.
        self._pools = data.frame[0] if data.frame else 1 if data.images else data.features

    def fitted(self, kind: str) -> Scaler:
        data = self._data
        scaler = Scaler(data.features, kind, [*data.views.values()], data.pixels, data.has_missing)
        if data.pixels:
            self._fit_channels(scaler)
            return scaler
        offset, low, high = self._range
        scaler.offset.copy_(torch.tensor(offset))
        scaler.low.copy_(torch.tensor(low - self._margin * (high - low)))
        scaler.high.copy_(torch.tensor(high + self._margin * (high - low)))
        if kind == "quantile":
            self._fit_quantiles(scaler)
        mean, sd = self._moments(scaler.warped)
        scaler.centre.copy_(torch.tensor(mean))
        if kind != "none":
            sd = np.sqrt(self._pooled(sd**2, np.mean))
            # Training learns nothing of a constant feature, so whatever it holds later counts as 0.
            scaler.spread.copy_(torch.tensor(np.where(sd > 0, sd, np.inf)))
        if scaler.imputer is not None:
            self._fit_imputer(scaler, scaler.imputer)
        if kind == "whitened":
            self._fit_whitening(scaler)
        return scaler

    def _pooled(self, values: np.ndarray, statistic: Callable[..., np.ndarray]) -> np.ndarray:
        return statistic(values.reshape(self._pools, -1), axis=1).repeat(len(values) // self._pools)

    def _pieces(self) -> Iterator[np.ndarray]:
        data, train = self._data, self._data.splits.train
        for samples in np.array_split(train, min(len(train), len(train) * data.x[0].size // VALUES_PER_PIECE + 1)):
            yield data.as_table(data.x[samples])

    @cached_property
    def _sample(self) -> Tensor:
        """Random training rows."""
        data = self._data
        per_sample = 1 if data.views else data.slots
        most = min(ROWS_FOR_SHAPE, max(VALUES_FOR_SHAPE // data.features, FEWEST_ROWS_FOR_SHAPE))
        rows = np.random.RandomState(0).permutation(len(data.splits.train) * per_sample)[:most]
        samples = data.splits.train[rows // per_sample]
        return torch.from_numpy(data.as_table(data.x[samples]) if data.views else data.x[samples, rows % per_sample])

    @cached_property
    def _range(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each feature's offset, and its least and greatest value beyond that, wild cells aside."""
        lows, highs = [], []
        for rows in self._pieces():
            if self._pools == self._data.features:
                for column, wild in wild_cells(rows).items():
                    rows[wild, column] = np.nanmedian(rows[:, column])
            lows.append(np.fmin.reduce(rows))
            highs.append(np.fmax.reduce(rows))
        # A feature without any value in training counts as constant.
        low = self._pooled(np.nan_to_num(np.fmin.reduce(lows)), np.min)
        high = self._pooled(np.nan_to_num(np.fmax.reduce(highs)), np.max)
        # Data stays in float64 only where float32 would blur a column, as it does 1e9 ± 1.
        offset = low.astype(np.float32) if low.dtype == np.float64 else np.zeros_like(low)
        return offset, low - offset, high - offset

    def _moments(self, through: Callable[[Tensor], Tensor]) -> tuple[np.ndarray, np.ndarray]:
        """Return each feature's mean and sd. Sums are taken from the first row, so a constant's sd is exactly 0."""
        offset, low, _ = self._range
        first = through(torch.where(self._sample[:1].isnan(), torch.tensor(offset + low), self._sample[:1])).double()
        count, total, squares = torch.zeros(3, first.shape[1], dtype=first.dtype)
        for rows in self._pieces():
            values = through(torch.from_numpy(rows)) - first
            count = count + len(rows)
            if self._data.has_missing:
                count, values = count - values.isnan().sum(0), values.nan_to_num_()
            total, squares = total + values.sum(0), squares + values.square_().sum(0)
        count = count.clamp(min=1)
        mean = total / count
        return (first[0] + mean).numpy(), (squares / count - mean**2).clamp(min=0).sqrt().numpy()

    def _fit_channels(self, scaler: Scaler) -> None:
        """Pixels get one mean and sd for each channel, so that a scaled image can still be moved and turned."""
        data = self._data
        some = np.random.RandomState(0).permutation(data.splits.train)[: PIXELS_FOR_SCALE // data.x[0].size + 2]
        values = scaler.warped(torch.from_numpy(data.x[some])).view(-1, data.frame[0], data.frame[1] ** 2)
        sd, mean = (each.repeat_interleave(values.shape[-1]) for each in torch.std_mean(values, (0, 2), correction=0))
        scaler.centre.copy_(mean)
        scaler.low.fill_(min(0.0, float(data.x[some].min())))
        scaler.high.fill_(max(float(data.images.card.white or 1) if data.images else 1.0, float(data.x[some].max())))
        if scaler.kind != "none":
            scaler.spread.copy_(torch.where(sd > 0, sd, torch.inf))

    def _fit_quantiles(self, scaler: Scaler) -> None:
        """Each knot goes to the value that a normal variable has at the same rank."""
        rows = torch.from_numpy(np.sort(scaler.bounded(self._sample).numpy(), axis=0))
        shares = (torch.arange(KNOTS) + 0.5) / KNOTS
        # Missing cells are sorted last.
        ranks = (shares[:, None] * (~rows.isnan()).sum(0)).long()
        scaler.knots.copy_(rows.gather(0, ranks).nan_to_num().T)
        # Equal knots, as of a count that is often 0, share their middle rank.
        first, beyond = (torch.searchsorted(scaler.knots, scaler.knots, right=side) for side in (False, True))
        scaler.levels.copy_(torch.special.ndtri((first + beyond) / (2 * KNOTS)))

    def _fit_imputer(self, scaler: Scaler, imputer: Imputer) -> None:
        most = min(ROWS_FOR_IMPUTER, max(VALUES_FOR_IMPUTER // self._data.features, FEWEST_ROWS_FOR_SHAPE))
        if not (self._data.domain_columns and self._align(scaler, imputer)):
            imputer.fit(scaler.standardised(self._sample[:most]))

    def _align(self, scaler: Scaler, imputer: Imputer) -> bool:
        """Let each domain fill in the others' channels, so that all look alike. Return whether that is possible."""
        data, recordings = self._data, []
        assert data.domains is not None
        for number, columns in enumerate(data.domain_columns.values()):
            samples, slots = np.nonzero(data.domains[data.splits.train] == number)
            some = np.random.RandomState(0).permutation(len(samples))[: len(self._sample)]
            raw = torch.from_numpy(data.x[data.splits.train[samples[some]], slots[some]])
            recordings.append(scaler.standardised(raw)[:, columns].nan_to_num().double().numpy())
        count = len(data.factor_names) + len(data.periods) or RANK
        if (matched := shared_sources(recordings, min(count, RANK))) is None:
            return False
        loadings, variance = np.zeros((data.features, matched[0].shape[1])), np.zeros(data.features)
        for columns, rows, sources in zip(data.domain_columns.values(), recordings, matched, strict=True):
            loadings[columns], variance[columns] = rows.T @ sources / len(rows), rows.var(0)
        imputer.take(*map(torch.from_numpy, (loadings, variance - (loadings**2).sum(1), variance)))
        return True

    def _fit_whitening(self, scaler: Scaler) -> None:
        from sklearn.utils.extmath import randomized_svd  # a slow import, which a search need not wait for

        rows = scaler.filled(self._sample)
        _, sizes, axes = randomized_svd(rows.double().numpy(), len(scaler.gains), random_state=0)
        kept = sizes > 1e-4 * sizes[0]
        scaler.axes[:, : kept.sum()] = torch.tensor(axes[kept].T)
        scaler.gains[: kept.sum()] = torch.tensor(np.sqrt(len(rows)) / sizes[kept])
        scaler.reach.copy_((1 + 2 * self._margin) * (rows @ scaler.axes * scaler.gains).abs().amax(0))
