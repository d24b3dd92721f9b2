"""Constraints that hold part of the code still between views, or across an intervention."""

from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor

from pairsmith.core.data.dataset import Data
from pairsmith.core.parts.base import Constraint
from pairsmith.core.parts.formulas import one_hot
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import Value, choice, loguniform
from pairsmith.core.parts.shape import Shape

__all__ = ["Intervention", "Invariance"]


def unit_variance(codes: Tensor) -> Tensor:
    """Standardised over the batch; otherwise shrinking the code would satisfy any invariance."""
    variance, mean = torch.var_mean(codes, dim=(0, 1), correction=0)
    return (codes - mean) * (variance + 1e-8).rsqrt()


class Invariance(Constraint):
    """The content agrees between views; added style dimensions are free to differ (eq. 65).

    The "sample" statistic is the content itself: Ω is its mean squared difference between two views of a
    sample. The "distribution" statistic is its mean and second moments, compared between each domain and
    the whole batch. Without domains, each view is one.
    """

    needs = ("views",)
    reads = ("domains",)
    weight = Param(1.0, loguniform(0.03, 10.0), "λ")
    statistic = Param("sample", choice("sample", "distribution"), options=("sample", "distribution"))
    style_dim = Param(2, about="free dimensions; half the scored width, rounded up")

    def defaults_for(self, data: Data) -> Mapping[str, Value | None]:
        return {"style_dim": (len(data.factor_names) + 1) // 2} if data.factor_names else {}

    def reshape(self, shape: Shape) -> Shape:
        return replace(shape, style=max(shape.style, self.style_dim))

    def penalty(self, out: Forward) -> Tensor:
        content = unit_variance(out.mean[..., : out.shape.content])
        if self.statistic == "sample":
            # The mean of (a − b)² over all pairs of views is twice their sample variance.
            return 2 * content.var(dim=1).sum(-1).mean()
        groups, count = out.batch.domains, out.shape.domains
        if groups is None or count < 2:
            count = content.shape[1]
            groups = torch.arange(count, device=content.device).expand(content.shape[:2])
        rows = content.flatten(0, 1)
        moments = torch.cat([rows, (rows[:, :, None] * rows[:, None]).flatten(1)], dim=1)
        members = one_hot(groups.flatten(), count).to(rows.dtype)
        sizes = members.sum(0)
        gaps = members.T @ moments / sizes.clamp(min=1)[:, None] - moments.mean(0)
        return gaps.square().sum(-1) @ sizes / len(rows)


class Intervention(Constraint):
    """Code j stays the same across an intervention that leaves variable j alone (eqs. 65, 66).

    With a graph in the data, the descendants of a target may change too.
    """

    needs = ("interventions",)
    weight = Param(1.0, loguniform(0.03, 10.0), "λ")

    def misfit(self, shape: Shape) -> str | None:
        if shape.code < shape.targets:
            return f"intervention needs a code for each of the {shape.targets} variables; raise model.latent_dim"
        return None

    def penalty(self, out: Forward) -> Tensor:
        assert out.batch.unchanged is not None
        before, after = unit_variance(out.mean[..., : out.shape.targets]).unbind(1)
        return ((before - after).square() * out.batch.unchanged).sum(-1).mean()
