"""Constraints with a critic that learns to tell codes from Gaussian noise."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pairsmith.core.model.networks import MLP
from pairsmith.core.parts.base import Constraint
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import loguniform
from pairsmith.core.parts.shape import Shape

__all__ = ["Adversarial", "Energy"]

CRITIC_WIDTH = 64


class CriticConstraint(Constraint):
    """The critic's output is the logit of "this is a draw from the reference", so it learns log r(z) − log q(z)."""

    def build(self, shape: Shape) -> None:
        self.critic = MLP(shape.code, CRITIC_WIDTH, CRITIC_WIDTH, 1)

    def reference(self, codes: Tensor) -> Tensor:
        """As many draws from r as there are `codes`."""
        return torch.randn_like(codes)

    def critic_loss(self, out: Forward) -> Tensor:
        codes = out.sample.detach()
        on_reference, on_codes = self.critic(torch.stack([self.reference(codes), codes]))
        return (F.softplus(-on_reference) + F.softplus(on_codes)).mean()


class Adversarial(CriticConstraint):
    """Make codes pass for draws from N(0, I) (eq. 42).

    The encoder minimises −log D(z). This has the fixed point of log(1 − D(z)) and keeps its gradient
    when the critic is winning.
    """

    def penalty(self, out: Forward) -> Tensor:
        return F.softplus(-self.critic(out.sample)).mean()


class Energy(CriticConstraint):
    """A learned energy E(z) = critic(z) + ‖z‖²/2 (eqs. 47–50).

    Fitted to the codes alone, an energy would sink without bound. It is fitted by noise-contrastive
    estimation instead, with draws from N(0, I) as negatives, which also fixes its normaliser.
    """

    weight = Param(0.01, loguniform(1e-4, 0.3), "λ")

    def penalty(self, out: Forward) -> Tensor:
        return (self.critic(out.sample)[..., 0] + out.sample.square().sum(-1) / 2).mean()
