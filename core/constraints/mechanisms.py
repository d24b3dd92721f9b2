"""Sparse latent mechanisms."""

import torch
from torch import Tensor

from pairsmith.core.constraints.transitions import TransitionConstraint, flow_log_density
from pairsmith.core.forward import Forward
from pairsmith.core.params import Param
from pairsmith.core.ranges import loguniform
from pairsmith.core.shape import Shape

__all__ = ["MechanismSparsity"]


class MechanismSparsity(TransitionConstraint):
    """A transition prior with lagged and instantaneous edges, and ‖Ê‖₁ on their strengths (eqs. 11, 61).

    Residual i reads the history and z_t,≤i, so edges within a step cannot form a cycle. The strength of
    j → i is how many sds of z_i one sd of z_j is worth to residual i, which no rescaling can shrink.
    """

    sparsity_ratio = Param(0.1, loguniform(0.01, 1.0), "weight of ‖Ê‖₁ beside the KL")
    instantaneous = Param(True, about="allow edges within a step")

    def build(self, shape: Shape) -> None:
        self.build_prior(shape, present=shape.code)

    def _prior_and_edges(self, out: Forward) -> tuple[Tensor, Tensor]:
        context, z = self.transitions(out)
        code, own = out.shape.code, torch.eye(out.shape.code, device=z.device)
        inputs = torch.cat([context, z], dim=-1)
        visible = torch.cat([own.new_ones(code, context.shape[1]), own.cumsum(0) if self.instantaneous else own], 1)
        residuals, gradients = self.residuals.with_gradient(inputs * visible[:, None])
        log_prior = flow_log_density(residuals[..., 0], gradients[..., -code:].diagonal(dim1=0, dim2=2).T)

        effects = (gradients.abs().mean(1) * visible * inputs.std(0))[:, -out.shape.window :]
        edges = effects / effects[:, -code:].diagonal().clamp(min=1e-6)[:, None]
        by_lag = edges.unflatten(1, (-1, code)).permute(1, 2, 0).flip(0)
        return log_prior, torch.cat([by_lag[:1] * (1 - own), by_lag[1:]])

    def penalty(self, out: Forward) -> Tensor:
        log_prior, edges = self._prior_and_edges(out)
        return self.divergence(out, log_prior) + self.sparsity_ratio * out.log(f"{self.name}.edges", edges.sum())

    def graph(self, out: Forward) -> Tensor:
        return self._prior_and_edges(out)[1]
