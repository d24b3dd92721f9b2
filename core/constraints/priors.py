"""KL terms against Gaussian priors."""

import torch
from torch import Tensor, nn

from pairsmith.core.parts.base import Constraint
from pairsmith.core.parts.formulas import normal_kl
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import loguniform, uniform
from pairsmith.core.parts.shape import Shape

__all__ = ["KL", "ConditionalPrior"]


class CapacityConstraint(Constraint):
    """A KL term that is held to the capacity C(t) = C_max · min(1, t / T_stop) (eq. 102)."""

    gives = ("prior",)
    weight = Param(0.01, loguniform(1e-3, 1.0), "λ, the β of eq. 102")
    capacity_max = Param(0.0, uniform(0.0, 20.0), "C_max, in nats; 0 gives the plain KL")
    capacity_stop = Param(
        0.5, uniform(0.1, 1.0), "T_stop, as a share of the step budget", above=0, only_if="capacity_max"
    )

    def beyond_capacity(self, kl: Tensor, out: Forward) -> Tensor:
        share = out.progress / self.capacity_stop
        capacity = self.capacity_max * (share.clamp(max=1) if isinstance(share, Tensor) else min(1.0, share))
        return (kl - out.log(f"{self.name}.capacity", capacity * kl.new_ones(()))).abs()


class KL(CapacityConstraint):
    """|KL(q ‖ N(0, I)) − C(t)|: the VAE term with a capacity schedule (eqs. 38, 41, 102)."""

    def penalty(self, out: Forward) -> Tensor:
        return self.beyond_capacity(out.log("kl.kl", normal_kl(out.mean, out.log_variance).mean()), out)


class ConditionalPrior(Constraint):
    """KL(q ‖ p(z | u)), with a learned diagonal Gaussian for each domain u (eq. 63)."""

    needs = ("domains",)
    gives = ("prior",)
    steps = 2000
    weight = Param(0.01, loguniform(1e-3, 1.0), "λ")

    def build(self, shape: Shape) -> None:
        self.prior = nn.Embedding.from_pretrained(torch.zeros(shape.domains, 2 * shape.code), freeze=False)

    def penalty(self, out: Forward) -> Tensor:
        mean, log_variance = self.prior(out.batch.domains).chunk(2, dim=-1)
        standardised = (out.mean - mean) * (-0.5 * log_variance).exp()
        return normal_kl(standardised, out.log_variance - log_variance).mean()
