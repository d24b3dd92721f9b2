"""The paper's video constraint."""

import torch
from torch import Tensor

from pairsmith.core.constraints.transitions import TransitionConstraint
from pairsmith.core.parts.formulas import normal_log_density, squared_error
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import loguniform
from pairsmith.core.parts.shape import Shape

__all__ = ["TDRL"]

# Below this slope the logarithm goes on as its tangent. With log|slope|, a residual that folds back on
# itself would be counted twice, and training would reward folding over finding the factors.
SMALL_SLOPE = 0.1


class TDRL(TransitionConstraint):
    """A nonlinear transition prior, with the latent and delta losses (eqs. 64, 77–85).

    The two feature losses stand outside λ, as in eq. 85.
    """

    first_rung = 0.2
    latent_weight = Param(1e-3, loguniform(1e-4, 1e-2), "λ_latent")
    delta_weight = Param(1e-3, loguniform(1e-4, 1e-2), "λ_delta")

    def build(self, shape: Shape) -> None:
        self.build_prior(shape, present=1, outputs=1)

    def log_prior(self, context: Tensor, z: Tensor) -> Tensor:
        """log p(z_t | context), with residual r_i = z_t,i + MLP_i(context, z_t,i).

        The Jacobian is diagonal, so one tangent through the stacked MLPs gives all of it.
        """
        inputs = torch.cat([context.expand(z.shape[1], -1, -1), z.T[..., None]], dim=-1)
        shifts, tangents = (each[..., 0].T for each in self.networks.with_slope(inputs))
        safe = (1 + tangents).clamp(min=SMALL_SLOPE)
        return normal_log_density(z + shifts) + (safe.log() + (1 + tangents - safe) / SMALL_SLOPE).sum(-1)

    def penalty(self, out: Forward) -> Tensor:
        return self.divergence(out, self.log_prior(*self.transitions(out)))

    def term(self, out: Forward) -> Tensor:
        error = out.decoded_features - out.features
        latent = out.log("tdrl.latent", error.square().sum(-1).mean())
        delta = out.log("tdrl.delta", squared_error(error[:, 1:], error[:, :-1]))
        return super().term(out) + self.latent_weight * latent + self.delta_weight * delta
