"""A model as it stands at one moment, seen as a function from raw rows to codes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from pairsmith.core._utils.errors import SearchError
from pairsmith.core.model.model import Model
from pairsmith.core.model.scaling import Scaler
from pairsmith.trials.training.randomness import one_thread

ROWS_PER_PASS = 8192
VALUES_PER_PASS = 2**21
# Convolutions hold many values for each pixel.
PIXELS_PER_PASS = 2**18
ROWS_FOR_NOISE = 256


class Diverged(SearchError):
    """The loss or the codes stopped being finite."""


@torch.no_grad()
def encode(
    model: Model | Scaler, rows: np.ndarray, through: Callable[[torch.Tensor], torch.Tensor] | None = None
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
    centre: np.ndarray
    matrix: np.ndarray

    def keeping(self, columns: np.ndarray) -> "LinearMap":
        return LinearMap(self.centre, self.matrix[:, columns])

    def fold_into(self, model: Model) -> None:
        model.readout.centre.copy_(torch.tensor(self.centre))
        model.readout.matrix.copy_(torch.tensor(self.matrix))


class CodeCache:
    """It encodes each array of rows once. `noise` gives each code's posterior variance, where codes are drawn."""

    def __init__(
        self,
        codes: Callable[[np.ndarray], np.ndarray],
        noise: Callable[[np.ndarray], np.ndarray | None] = lambda rows: None,
    ) -> None:
        self._codes, self.noise = codes, noise
        self._known: list[tuple[np.ndarray, np.ndarray]] = []

    @classmethod
    def of(cls, model: Model, stochastic: bool = False) -> "CodeCache":
        def noise(rows: np.ndarray) -> np.ndarray | None:
            return encode(model, rows[:ROWS_FOR_NOISE], model.variance).mean(0) if stochastic else None

        return cls(lambda rows: encode(model, rows, model.as_trained), noise)

    def through(self, linear: LinearMap) -> "CodeCache":
        centre, matrix = linear.centre.astype(np.float32), linear.matrix.astype(np.float32)

        def noise(rows: np.ndarray) -> np.ndarray | None:
            return None if (variance := self.noise(rows)) is None else variance @ matrix**2 + 1e-30

        return CodeCache(lambda rows: (self(rows) - centre) @ matrix, noise)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        if (codes := next((codes for known, codes in self._known if known is rows), None)) is None:
            if not np.isfinite(codes := self._codes(rows)).all():
                raise Diverged("The codes were not finite.")
            self._known.append((rows, codes))
        return codes
