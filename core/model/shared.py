"""The one model that serves every pair."""

import torch
from torch import Tensor, nn

from pairsmith.core.model.networks import MLP, activate
from pairsmith.core.parts.base import Encoder
from pairsmith.core.parts.shape import Shape

LOG_VARIANCE_LIMITS = (-16.0, 8.0)
# A narrow first posterior lets the task's signal through before a prior can collapse the code.
FIRST_LOG_VARIANCE = -6.0


class MLPEncoder(Encoder):
    """`model.depth` linear layers of `model.width` units."""

    name = "mlp"

    def build(self, shape: Shape) -> None:
        self.network = MLP(shape.features, *[shape.width] * shape.depth)

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x)


class Model(nn.Module):
    """Scaling, encoder and diagonal Gaussian posterior (eqs. 70, 71, 97): all that codes depend on."""

    centre: Tensor
    spread: Tensor

    def __init__(self, shape: Shape, encoder: Encoder) -> None:
        super().__init__()
        self.shape = shape
        self.register_buffer("centre", torch.zeros(shape.features))
        self.register_buffer("spread", torch.ones(shape.features))
        encoder.build(shape)
        self.encoder = encoder
        self.heads = nn.Linear(shape.width, 2 * shape.code)

    def scale(self, raw: Tensor) -> Tensor:
        return (raw - self.centre) / self.spread

    def posterior(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Features h, mean and log-variance for scaled rows `[rows, features]`."""
        features = self.encoder(x)
        mean, log_variance = self.heads(activate(features)).chunk(2, dim=-1)
        return features, mean, (log_variance + FIRST_LOG_VARIANCE).clamp(*LOG_VARIANCE_LIMITS)

    def forward(self, raw: Tensor) -> Tensor:
        """The codes that are scored and exported: `[rows, features]` to `[rows, latent]`."""
        return self.posterior(self.scale(raw))[1][:, : self.shape.latent]
