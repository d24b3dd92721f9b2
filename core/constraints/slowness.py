"""The constraint of SlowVAE."""

import math

from torch import Tensor

from pairsmith.core.parts.base import Constraint
from pairsmith.core.parts.formulas import negative_entropy, normal_kl
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import loguniform

__all__ = ["Slowness"]


def _mean_absolute(mean: Tensor, variance: Tensor) -> Tensor:
    """E|d| for d ~ N(mean, variance)."""
    scale = (2 * variance).sqrt()
    ratio = mean / scale
    return scale / math.sqrt(math.pi) * (-ratio.square()).exp() + mean * ratio.erf()


class Slowness(Constraint):
    """KL(q(zₜ₋₁) ‖ N(0, I)) + γ · E KL(q(zₜ) ‖ Laplace(zₜ₋₁, 1/rate)): SlowVAE (Klindt et al. 2021).

    Most factors barely move in most steps. Ω is the mean over neighbouring steps, and the expectation
    over zₜ₋₁ is taken in closed form.
    """

    needs = ("time",)
    gives = ("prior",)
    steps = 2000
    weight = Param(0.001, loguniform(1e-4, 0.1), "λ")
    gamma = Param(10.0, loguniform(1.0, 16.0), "γ, the weight of the transition beside the KL")
    rate = Param(6.0, loguniform(1.0, 10.0), "the Laplace prior's rate: 1 over the mean size of a step", above=0)

    def penalty(self, out: Forward) -> Tensor:
        mean, log_variance, variance = out.mean, out.log_variance, out.log_variance.exp()
        step = _mean_absolute(mean[:, 1:] - mean[:, :-1], variance[:, 1:] + variance[:, :-1])
        transition = negative_entropy(log_variance[:, 1:]) + (self.rate * step - math.log(self.rate / 2)).sum(-1)
        kl = out.log(f"{self.name}.kl", normal_kl(mean[:, :-1], log_variance[:, :-1]).mean())
        return kl + self.gamma * out.log(f"{self.name}.transition", transition.mean())
