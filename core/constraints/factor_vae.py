"""The constraint of FactorVAE."""

import torch
from torch import Tensor

from pairsmith.core.constraints.critics import CriticConstraint
from pairsmith.core.parts.formulas import normal_kl
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import loguniform

__all__ = ["FactorVAE"]


class FactorVAE(CriticConstraint):
    """KL(q ‖ N(0, I)) + γ · TC, with the total correlation estimated by a critic (Kim and Mnih 2018).

    The critic tells codes from the same codes with each dimension shuffled on its own, so its logit
    estimates log Πⱼ q(zⱼ) − log q(z), whose mean is −TC.
    """

    gives = ("prior",)
    steps = 2000
    weight = Param(0.01, loguniform(1e-3, 1.0), "λ")
    gamma = Param(10.0, loguniform(1.0, 50.0), "γ, the weight of TC beside the KL")

    def reference(self, codes: Tensor) -> Tensor:
        rows = codes.flatten(0, 1)
        return rows.gather(0, torch.rand_like(rows).argsort(0)).view_as(codes)

    def penalty(self, out: Forward) -> Tensor:
        kl = out.log(f"{self.name}.kl", normal_kl(out.mean, out.log_variance).mean())
        return kl + self.gamma * out.log(f"{self.name}.tc", -self.critic(out.sample).mean())
