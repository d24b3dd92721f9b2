"""The prior of CITRIS, for sequences whose intervention targets are known."""

import torch
from torch import Tensor

from pairsmith.core.constraints.transitions import TransitionConstraint
from pairsmith.core.parts.formulas import normal_log_density
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import loguniform
from pairsmith.core.parts.shape import Shape

__all__ = ["CITRIS"]


class CITRIS(TransitionConstraint):
    """A transition prior p(zₜⱼ | z<ₜ, Iₜⱼ) that is told each step's intervention targets I (Lippe et al. 2022).

    Codes are dealt to the variables in turn, where the source learns that assignment. Each code's prior is Gaussian.
    """

    needs = ("time", "targets")
    steps = 2000
    weight = Param(0.012, loguniform(3e-3, 0.3), "λ")

    def build(self, shape: Shape) -> None:
        self.build_prior(shape, present=1, outputs=2)

    def penalty(self, out: Forward) -> Tensor:
        assert out.batch.unchanged is not None
        (context, z), shape = self.transitions(out), out.shape
        variables = torch.arange(shape.code, device=z.device) % shape.targets
        targeted = ~out.batch.unchanged[:, shape.lag :, variables].flatten(0, 1).T
        inputs = torch.cat([context.expand(shape.code, -1, -1), targeted[..., None].to(z.dtype)], dim=-1)
        mean, log_sd = self.networks(inputs).permute(2, 1, 0)
        # Left alone, a variable mostly stays near its last value.
        mean = mean + context[:, -shape.code :] * ~targeted.T
        return self.divergence(out, normal_log_density((z - mean) * (-log_sd).exp()) - log_sd.sum(-1))
