"""The constraint of β-TCVAE."""

import math

import torch
from torch import Tensor

from pairsmith.core.parts.base import Constraint
from pairsmith.core.parts.formulas import LOG_TWO_PI, normal_kl
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import loguniform

__all__ = ["TotalCorrelation"]


class TotalCorrelation(Constraint):
    """KL(q ‖ N(0, I)) + (β − 1) · TC, where TC = KL(q(z) ‖ Πⱼ q(zⱼ)): β-TCVAE (Chen et al. 2018).

    q(z) is the mean posterior over the N training samples, estimated by stratified sampling: a code's own
    posterior counts 1/N, and the rest of the batch shares what is left. Each slot has its own estimate,
    since the slots of one sample are not independent draws.
    """

    gives = ("prior",)
    steps = 2000
    weight = Param(0.01, loguniform(1e-3, 1.0), "λ")
    beta = Param(6.0, loguniform(1.5, 16.0), "β; 1 gives the plain KL", at_least=1)

    def total_correlation(self, out: Forward) -> Tensor:
        size, population = len(out.sample), out.shape.samples
        others = (population - 1) / population / max(size - 1, 1)
        log_weights = out.sample.new_full((size, size), math.log(others))
        log_weights = log_weights.masked_fill(torch.eye(size, device=out.sample.device).bool(), -math.log(population))
        # [slot, dimension, code, posterior]: the long axes come last, where kernels are fastest.
        z, mean, log_variance = (
            each.permute(1, 2, 0).contiguous() for each in (out.sample, out.mean, out.log_variance)
        )
        mean, log_variance = mean[..., None, :], log_variance[..., None, :]
        squares = (z[..., None] - mean).square()
        densities = torch.addcmul(-0.5 * (log_variance + LOG_TWO_PI), squares, -0.5 * (-log_variance).exp())
        joint = (densities.sum(1) + log_weights).logsumexp(-1)
        return (joint - (densities + log_weights).logsumexp(-1).sum(1)).mean()

    def penalty(self, out: Forward) -> Tensor:
        kl = out.log(f"{self.name}.kl", normal_kl(out.mean, out.log_variance).mean())
        return kl + (self.beta - 1) * out.log(f"{self.name}.tc", self.total_correlation(out))
