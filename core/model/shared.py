"""The one model that serves every pair."""

from typing import Any

import torch
from torch import Tensor, nn

from pairsmith.core.model.networks import MLP
from pairsmith.core.model.scaling import Scaler
from pairsmith.core.parts.base import Encoder
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import choice
from pairsmith.core.parts.shape import Shape

LOG_VARIANCE_LIMITS = (-16.0, 8.0)
# A narrow first posterior lets the task's signal through before a prior can collapse the code.
FIRST_LOG_VARIANCE = -6.0


class MLPEncoder(Encoder):
    """`model.depth` linear layers of `model.width` units; or a linear map, for data on which nothing more helps."""

    name = "mlp"
    linear = Param(False, choice(False, True), "make the whole encoder linear", before=False)

    def build(self, shape: Shape) -> None:
        self.network = MLP(shape.features, *[shape.width] * (1 if self.linear else shape.depth))

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x.flatten(1) if x.dim() == 4 else x)

    def activated(self, features: Tensor) -> Tensor:
        return features if self.linear else super().activated(features)


class Model(Scaler):
    """Scaling, encoder, diagonal Gaussian posterior (eqs. 70, 71, 97) and readout: all that codes depend on."""

    code_centre: Tensor
    readout: Tensor

    def __init__(self, shape: Shape, encoder: Encoder) -> None:
        super().__init__(shape.features, shape.scaling, shape.views)
        self.shape = shape
        encoder.build(shape)
        self.encoder = encoder
        self.heads = nn.Linear(shape.width, 2 * shape.code)
        self.register_buffer("code_centre", torch.zeros(shape.read))
        self.register_buffer("readout", torch.eye(shape.read, shape.latent))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any, **named: Any) -> None:
        # Weights from before there were readouts have none.
        for name in ("code_centre", "readout"):
            state_dict.setdefault(prefix + name, self.get_buffer(name))
        super()._load_from_state_dict(state_dict, prefix, *rest, **named)

    def posterior(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Features h, mean and log-variance for scaled rows `[rows, features]`."""
        features = self.encoder(x.unflatten(1, tuple(self.shape.frame)) if self.shape.pixels else x)
        mean, log_variance = self.heads(self.encoder.activated(features)).chunk(2, dim=-1)
        return features, mean, (log_variance + FIRST_LOG_VARIANCE).clamp(*LOG_VARIANCE_LIMITS)

    def as_trained(self, raw: Tensor) -> Tensor:
        """What the readout reads, `[rows, latent + spare]`."""
        return self.posterior(self.scale(raw))[1][:, : self.shape.read]

    def variance(self, raw: Tensor) -> Tensor:
        """The posterior variance of each of those."""
        return self.posterior(self.scale(raw))[2][:, : self.shape.read].exp()

    def forward(self, raw: Tensor) -> Tensor:
        """The codes that are scored and exported: `[rows, features]` to `[rows, latent]`."""
        return (self.as_trained(raw) - self.code_centre) @ self.readout
