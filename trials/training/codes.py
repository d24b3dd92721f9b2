"""A model as it stands at one moment, seen as a function from raw rows to codes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pairsmith.core._utils.errors import SearchError
from pairsmith.core.data.dataset import Data
from pairsmith.core.model.model import Model
from pairsmith.core.model.scaling import Scaler
from pairsmith.trials.training.randomness import one_thread

# A small pass stays in the processor's cache.
ROWS_PER_PASS = 1024
VALUES_PER_PASS = 2**21
# Convolutions hold many values for each pixel.
PIXELS_PER_PASS = 2**18
ROWS_FOR_NOISE = 256
MEAN, COVARIANCE = "code_mean", "code_covariance"
MOMENT_ROWS = 1024
MOMENT_VALUES = 2**21


class Diverged(SearchError):
    """The loss or the codes stopped being finite."""


@dataclass(frozen=True, eq=False)
class RowView:
    """Rows of an array `[samples, slots, features]`. Only those that are indexed are copied."""

    x: np.ndarray
    samples: np.ndarray
    slots: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.x.shape[-1]

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        return self.x[self.samples[rows], self.slots[rows]]


Rows = np.ndarray | RowView


@torch.no_grad()
def encode(
    model: Model | Scaler, rows: Rows, through: Callable[[torch.Tensor], torch.Tensor] | None = None
) -> np.ndarray:
    """Return what `model`, or the function `through`, makes of raw rows `[rows, features]`, a piece at a time."""
    model.eval()
    most = PIXELS_PER_PASS if isinstance(model, Model) and model.shape.pixels else VALUES_PER_PASS
    size = min(ROWS_PER_PASS, most // rows.shape[1] + 1)
    outputs = None
    with one_thread():
        for start in range(0, len(rows) or 1, size):
            piece = (through or model)(torch.tensor(rows[start : start + size], device=model.device)).cpu().numpy()
            if outputs is None:
                outputs = np.empty((len(rows), *piece.shape[1:]), piece.dtype)
            outputs[start : start + size] = piece
    assert outputs is not None
    return outputs


@dataclass(frozen=True, eq=False)
class LinearMap:
    """The map (codes − centre) @ matrix, which a readout has fitted."""

    centre: np.ndarray
    matrix: np.ndarray

    def keeping(self, columns: np.ndarray) -> "LinearMap":
        return LinearMap(self.centre, self.matrix[:, columns])

    def fold_into(self, model: Model) -> None:
        """Make this map the model's readout."""
        model.readout.centre.copy_(torch.tensor(self.centre))
        model.readout.matrix.copy_(torch.tensor(self.matrix))


class CodeCache:
    """A function from raw rows to codes that encodes each array of rows only once.

    Attributes:
        noise: Gives each code's mean posterior variance, or None where codes are not drawn at random.
    """

    def __init__(
        self, codes: Callable[[Rows], np.ndarray], noise: Callable[[Rows], np.ndarray | None] = lambda rows: None
    ) -> None:
        self._codes, self.noise = codes, noise
        self._known: list[tuple[Rows, np.ndarray]] = []

    @classmethod
    def of(cls, model: Model, stochastic: bool = False) -> "CodeCache":
        """Return the model's codes before its readout."""

        def noise(rows: Rows) -> np.ndarray | None:
            if not stochastic:
                return None
            spaced = rows[:: len(rows) // ROWS_FOR_NOISE + 1]
            return encode(model, spaced, model.variance).mean(0)

        return cls(lambda rows: encode(model, rows, model.as_trained), noise)

    def through(self, linear: LinearMap) -> "CodeCache":
        """Return these codes after a linear map."""
        centre, matrix = linear.centre.astype(np.float32), linear.matrix.astype(np.float32)

        def noise(rows: Rows) -> np.ndarray | None:
            variance = self.noise(rows)
            return None if variance is None else variance @ matrix**2 + 1e-30

        return CodeCache(lambda rows: (self(rows) - centre) @ matrix, noise)

    def __call__(self, rows: Rows) -> np.ndarray:
        for known, codes in self._known:
            if known is rows:
                return codes
        codes = self._codes(rows)
        if not np.isfinite(codes).all():
            raise Diverged("The codes were not finite.")
        self._known.append((rows, codes))
        return codes


def code_moments(model: Model, data: Data) -> dict[str, Tensor]:
    """Return the whole code's mean and covariance, from which decoding guesses what a readout has left out."""
    samples = min(MOMENT_ROWS, MOMENT_VALUES // data.features) // data.slots + 2
    chosen = np.random.RandomState(0).permutation(data.splits.train)[:samples]
    rows = data.x[data.stand_ins(chosen)].reshape(-1, data.features)
    codes = torch.from_numpy(encode(model, rows, lambda raw: model.raw_posterior(raw)[1])).double()
    with one_thread():
        return {MEAN: codes.mean(0), COVARIANCE: torch.atleast_2d(codes.T.cov())}
