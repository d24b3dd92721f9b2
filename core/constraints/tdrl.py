"""The paper's video constraint."""

import torch
from torch import Tensor

from pairsmith.core.constraints.transitions import TransitionConstraint
from pairsmith.core.formulas import normal_log_density, squared_error
from pairsmith.core.forward import Forward
from pairsmith.core.params import Param
from pairsmith.core.ranges import loguniform
from pairsmith.core.shape import Shape

__all__ = ["TDRL"]

# Nothing makes a residual monotone in z_t, so its slope can cross 0.
SMALLEST_SLOPE = 1e-6


class TDRL(TransitionConstraint):
    """A nonlinear transition prior, with the latent and delta losses (eqs. 64, 77–85).

    The two feature losses stand outside λ, as in eq. 85.
    """

    latent_weight = Param(1e-3, loguniform(1e-4, 1e-2), "λ_latent")
    delta_weight = Param(1e-3, loguniform(1e-4, 1e-2), "λ_delta")

    def build(self, shape: Shape) -> None:
        self.build_prior(shape, present=1, outputs=1)

    def log_prior(self, context: Tensor, z: Tensor) -> Tensor:
        """log p(z_t | context). Residual i reads z_t,i alone, so one tangent gives the whole Jacobian."""
        inputs = torch.cat([context.expand(z.shape[1], -1, -1), z.T[..., None]], dim=-1)
        residuals, slopes = (each[..., 0].T for each in self.networks.with_slope(inputs))
        return normal_log_density(residuals) + slopes.abs().clamp(min=SMALLEST_SLOPE).log().sum(-1)

    def penalty(self, out: Forward) -> Tensor:
        return self.divergence(out, self.log_prior(*self.transitions(out)))

    def term(self, out: Forward) -> Tensor:
        error = out.decoded_features - out.features
        latent = out.log("tdrl.latent", error.square().sum(-1).mean())
        delta = out.log("tdrl.delta", squared_error(error[:, 1:], error[:, :-1]))
        return super().term(out) + self.latent_weight * latent + self.delta_weight * delta
