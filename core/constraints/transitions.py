"""What the constraints with a learned transition prior share."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from pairsmith.core._utils.limits import MOST_LAYERS
from pairsmith.core.model.networks import StackedMLP
from pairsmith.core.parts.base import Constraint
from pairsmith.core.parts.formulas import negative_entropy, normal_kl
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import loguniform
from pairsmith.core.parts.shape import Shape

DOMAIN_EMBEDDING = 4


class TransitionConstraint(Constraint):
    """Ω = (β/γ) · L_init + L_future (eqs. 77–82), so λ = γ. The prior has one small MLP per dimension."""

    needs: ClassVar[tuple[str, ...]] = ("time",)
    reads = ("domains",)
    gives = ("prior",)
    steps = 8000
    first_rung = 0.3
    weight = Param(0.012, loguniform(5e-3, 0.03), "λ, the γ of eq. 82")
    beta_over_gamma = Param(0.1, loguniform(0.02, 0.3), "β/γ: the first steps' KL beside the later ones'")
    width = Param(16, about="hidden units of each of the prior's MLPs", at_least=1)
    depth = Param(2, about="hidden layers of each of the prior's MLPs", at_least=1, at_most=MOST_LAYERS)

    def build_prior(self, shape: Shape, present: int, outputs: int) -> None:
        """`present` is the number of inputs that each MLP takes from z_t."""
        self.embedding = nn.Embedding(shape.domains, DOMAIN_EMBEDDING) if shape.domains > 1 else None
        context = shape.lag * shape.code + (DOMAIN_EMBEDDING if shape.domains > 1 else 0)
        self.networks = StackedMLP(shape.code, context + present, *[self.width] * self.depth, outputs)

    def transitions(self, out: Forward) -> tuple[Tensor, Tensor]:
        """For each step after the first `lag`: its domain (U_t of eq. 64) and history, and z_t."""
        lag, code = out.shape.lag, out.shape.code
        window = out.with_history(out.sample)[:, lag:].flatten(0, 1)
        context, z = window[:, :-code], window[:, -code:]
        if self.embedding is not None and out.batch.domains is not None:
            context = torch.cat([self.embedding(out.batch.domains[:, lag:].flatten()), context], dim=-1)
        return context, z

    def divergence(self, out: Forward, log_prior: Tensor) -> Tensor:
        lag = out.shape.lag
        initial = out.log(f"{self.name}.initial", normal_kl(out.mean[:, :lag], out.log_variance[:, :lag]).sum(1).mean())
        future = out.log(f"{self.name}.future", negative_entropy(out.log_variance[:, lag:]).mean() - log_prior.mean())
        return self.beta_over_gamma * initial + future
