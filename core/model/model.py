"""The one model that serves every pair: what is trained, scored, exported and loaded."""

import copy

import torch
from torch import Tensor, nn

from pairsmith.core.model.scaling import Scaler
from pairsmith.core.parts.base import Encoder
from pairsmith.core.parts.shape import Shape

LOG_VARIANCE_LIMITS = (-16.0, 8.0)
# A narrow first posterior lets the task's signal through before a prior can collapse the code.
FIRST_LOG_VARIANCE = -6.0


class LinearReadout(nn.Module):
    """Maps the trained code to the scored one. Until a readout is fitted, it keeps the first dimensions."""

    centre: Tensor
    matrix: Tensor

    def __init__(self, trained: int, scored: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(trained))
        self.register_buffer("matrix", torch.eye(trained, scored))

    def forward(self, codes: Tensor) -> Tensor:
        return (codes - self.centre) @ self.matrix


class Model(nn.Module):
    """A scaler, an encoder with a diagonal Gaussian posterior (eqs. 70, 71, 97), and a readout, in that order.

    Args:
        scaler: A fitted scaler, of which the model keeps a copy. Without one, its numbers are still to be loaded.
    """

    def __init__(self, shape: Shape, encoder: Encoder, scaler: Scaler | None = None) -> None:
        super().__init__()
        self.shape = shape
        self.scaler = copy.deepcopy(scaler) or Scaler(
            shape.features, shape.scaling, shape.views, shape.pixels, shape.missing
        )
        encoder.build(shape)
        self.encoder = encoder
        self.heads = nn.Linear(shape.width, 2 * shape.code)
        self.readout = LinearReadout(shape.read, shape.latent)
        #: What each missing cell adds to the features h, which tells any encoder what is missing.
        self.of_missing = nn.Parameter(torch.zeros(shape.features, shape.width)) if shape.missing else None

    @property
    def device(self) -> torch.device:
        return self.scaler.device

    def posterior(self, x: Tensor, missing: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Return the features h, the mean and the log-variance for scaled rows `[rows, features]`."""
        features = self.encoder(x.unflatten(1, tuple(self.shape.frame)) if self.shape.pixels else x)
        if missing is not None and self.of_missing is not None:
            features = features + missing.to(features.dtype) @ self.of_missing
        mean, log_variance = self.heads(self.encoder.activated(features)).chunk(2, dim=-1)
        return features, mean, (log_variance + FIRST_LOG_VARIANCE).clamp(*LOG_VARIANCE_LIMITS)

    def raw_posterior(self, raw: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return `posterior` for raw rows."""
        return self.posterior(self.scaler(raw), self.scaler.missing(raw))

    def as_trained(self, raw: Tensor) -> Tensor:
        """Return the codes before the readout, `[rows, latent + spare]`."""
        return self.raw_posterior(raw)[1][:, : self.shape.read]

    def variance(self, raw: Tensor) -> Tensor:
        """Return the posterior variance of each code before the readout."""
        return self.raw_posterior(raw)[2][:, : self.shape.read].exp()

    def forward(self, raw: Tensor) -> Tensor:
        """Return the codes that are scored and exported, `[rows, latent]`, for raw rows `[rows, features]`."""
        return self.readout(self.as_trained(raw))
