"""Sparse latent mechanisms."""

import torch
from torch import Tensor, nn

from pairsmith.core.constraints.transitions import TransitionConstraint
from pairsmith.core.parts.formulas import normal_log_density
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import loguniform
from pairsmith.core.parts.shape import Shape

__all__ = ["MechanismSparsity"]

# The strength at which an edge counts as half present.
HALF_EDGE = 0.3


def presence(strengths: Tensor) -> Tensor:
    """Ê of eq. 61: from 0 for no edge towards 1 for a strong one."""
    return strengths / (strengths + HALF_EDGE)


class MechanismSparsity(TransitionConstraint):
    """A transition prior with lagged and instantaneous edges, and ‖Ê‖₁ on them (eqs. 11, 61).

    z_t = z_t·B + μ(history) + σ(history)·ε. B is free off its diagonal: a fixed causal order traps the code
    in whichever order it starts with. An edge's strength s is the sds of the effect's mean that one sd of
    the cause moves, which no rescaling can shrink. Ê = s / (s + 0.3), so that ‖Ê‖₁ counts edges, and
    many weak ones do not come cheaper than a few strong ones.
    """

    steps = 6000
    weight = Param(0.015, loguniform(4e-3, 0.05), "λ, the γ of eq. 82")
    width = Param(8, about="hidden units of each of the prior's MLPs", at_least=1)
    sparsity_ratio = Param(0.04, loguniform(0.01, 0.2), "weight of ‖Ê‖₁ beside the KL")
    starts = Param(4, about="initialisations tried; the one with the lowest early loss goes on", at_least=1)
    instantaneous = Param(True, about="allow edges within a step")

    def build(self, shape: Shape) -> None:
        self.build_prior(shape, present=0, outputs=2)
        self.within = nn.Parameter(torch.zeros(shape.code**2))

    def _prior_and_edges(self, out: Forward) -> tuple[Tensor, Tensor]:
        context, z = self.transitions(out)
        code, lagged = out.shape.code, out.shape.lag * out.shape.code
        identity = torch.eye(code, device=z.device)
        within = self.within.view(code, code) * (1 - identity) * self.instantaneous
        outputs, gradients = self.networks.with_gradient(context.expand(code, -1, -1))
        mean, log_sd = outputs.permute(2, 1, 0)
        noise = (z - z @ within - mean) * (-log_sd).exp()
        log_prior = normal_log_density(noise) - log_sd.sum(-1) + (identity - within).slogdet().logabsdet

        slopes = torch.cat([gradients.abs().mean(1).T[-lagged:], within.abs()])
        spread = torch.cat([context[:, -lagged:], z], dim=1).std(0)
        strengths = (slopes * spread[:, None] / spread[-code:]).unflatten(0, (-1, code)).flip(0)
        return log_prior, presence(strengths)

    def penalty(self, out: Forward) -> Tensor:
        log_prior, edges = self._prior_and_edges(out)
        return self.divergence(out, log_prior) + self.sparsity_ratio * out.log(f"{self.name}.edges", edges.sum())

    def graph(self, out: Forward) -> Tensor:
        return self._prior_and_edges(out)[1]
