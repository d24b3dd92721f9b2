"""Sparse mechanisms from auxiliary variables to the code, which need no time."""

import torch
from torch import Tensor, nn

from pairsmith.core.constraints.mechanisms import presence
from pairsmith.core.parts.base import Constraint
from pairsmith.core.parts.formulas import normal_kl, one_hot
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import loguniform
from pairsmith.core.parts.shape import Shape

__all__ = ["DomainSparsity", "LabelSparsity"]


class AuxiliarySparsity(Constraint):
    """KL(q ‖ p(z | u)) plus ‖Ê‖₁ over the edges from each auxiliary variable uₖ to each zⱼ (eqs. 61, 63).

    p(z | u) is a diagonal Gaussian whose mean and log-sd are affine in u. An edge's strength is the sds by which uₖ
    moves zⱼ's mean, plus what it adds to or takes from its log-sd, so no rescaling of the code can shrink it.
    ‖Ê‖₁ is divided by the number of auxiliary variables, as each explains that share of the KL.
    """

    gives = ("prior",)
    steps = 2000
    weight = Param(0.01, loguniform(1e-3, 1.0), "λ")
    sparsity_ratio = Param(0.3, loguniform(0.03, 3.0), "weight of the edges per auxiliary variable beside the KL")

    def count(self, shape: Shape) -> int:
        raise NotImplementedError

    def variables(self, out: Forward) -> Tensor:
        """u, as `[samples, slots, count]`. It is NaN where it is not known, and those rows are left out."""
        raise NotImplementedError

    def build(self, shape: Shape) -> None:
        self.base = nn.Parameter(torch.zeros(2 * shape.code))
        self.effects = nn.Parameter(torch.zeros(self.count(shape), 2 * shape.code))

    def edges(self) -> Tensor:
        """Ê, as `[auxiliary variable, code]`."""
        on_mean, on_log_sd = self.effects.abs().chunk(2, dim=-1)
        return presence(on_mean * (-self.base.chunk(2)[1]).exp() + on_log_sd)

    def penalty(self, out: Forward) -> Tensor:
        variables = self.variables(out).to(self.base.dtype)
        known = ~variables[..., 0].isnan()
        mean, log_sd = (self.base + variables.nan_to_num() @ self.effects).chunk(2, dim=-1)
        kl = normal_kl((out.mean - mean) * (-log_sd).exp(), out.log_variance - 2 * log_sd)
        kl = (kl * known).sum() / known.sum().clamp(min=1)
        edges = out.log(f"{self.name}.edges", self.edges().sum(-1).mean())
        return out.log(f"{self.name}.kl", kl) + self.sparsity_ratio * edges


class DomainSparsity(AuxiliarySparsity):
    """A Gaussian prior for each domain, and ‖Ê‖₁ so that each domain changes few dimensions (eqs. 61, 63)."""

    needs = ("domains",)

    def count(self, shape: Shape) -> int:
        return shape.domains

    def variables(self, out: Forward) -> Tensor:
        assert out.batch.domains is not None
        return one_hot(out.batch.domains, out.shape.domains)


class LabelSparsity(AuxiliarySparsity):
    """A Gaussian prior given the labels, and ‖Ê‖₁ so that each value or class moves few dimensions (eqs. 61, 63)."""

    needs = ("labels",)

    def count(self, shape: Shape) -> int:
        return shape.classes or shape.label_values

    def variables(self, out: Forward) -> Tensor:
        labels = out.batch.labels
        assert labels is not None
        if not out.shape.classes:
            return labels
        return torch.where(labels[..., None] < 0, torch.nan, one_hot(labels.clamp(min=0), out.shape.classes))
