"""The paper's image constraint."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from zuko.transforms import MonotonicRQSTransform

from pairsmith.core.constraints.priors import CapacityConstraint
from pairsmith.core.constraints.style import StyleConstraint
from pairsmith.core.parts.formulas import negative_entropy, normal_kl, normal_log_density, one_hot
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import choice, loguniform
from pairsmith.core.parts.shape import Shape

__all__ = ["IMSDA"]

BINS = 8


class DomainFlow(nn.Module):
    """For each domain and dimension, an affine map and then a monotone spline. It starts as the identity."""

    def __init__(self, domains: int, dimensions: int, spline: bool = True) -> None:
        super().__init__()
        self._sizes = [1, 1, BINS, BINS, BINS - 1] if spline else [1, 1]
        self.embedding = nn.Parameter(torch.zeros(domains, dimensions * sum(self._sizes)))

    def forward(self, style: Tensor, domains: Tensor) -> tuple[Tensor, Tensor]:
        """f_u(style) and the exact log|det J|."""
        coefficients = F.embedding(domains, self.embedding).unflatten(-1, (style.shape[-1], -1))
        shift, log_scale, *knots = coefficients.split(self._sizes, dim=-1)
        flowed, log_slope = (style - shift[..., 0]) * log_scale[..., 0].exp(), log_scale[..., 0]
        if knots:
            flowed, bend = MonotonicRQSTransform(*knots).call_and_ladj(flowed)
            log_slope = log_slope + bend
        return flowed, log_slope.sum(-1)


class IMSDA(StyleConstraint, CapacityConstraint):
    """Content and style, with a domain-conditioned flow on the style (eqs. 98–104).

    Ω = |KL − C(t)| − style_ratio · log p(z̃_s), with the KL of eq. 101 estimated in each domain.
    This is eq. 104 divided by λ_vae: λ = β and style_ratio = λ_gauss / (λ_vae · β).
    """

    needs = ("domains",)
    steps = 2000
    style_ratio = Param(0.1, loguniform(1e-3, 1.0), "weight of the style term beside the KL")
    flow_kind = Param(
        "spline",
        choice("spline", "affine"),
        "a spline also absorbs any warp of a style, which costs Pearson MCC",
        options=("spline", "affine"),
    )
    starts = Param(1, about="initialisations tried; the one with the lowest early loss goes on", at_least=1)
    style_dim = Param(2, about="style dimensions; half the scored width, rounded up", at_least=1)

    def build(self, shape: Shape) -> None:
        self.flow = DomainFlow(shape.domains, shape.style, self.flow_kind == "spline")

    def penalty(self, out: Forward) -> Tensor:
        split, domains = out.shape.content, out.batch.domains
        assert domains is not None
        style, log_det = self.flow(out.sample[..., split:], domains)
        log_prior = normal_log_density(style)
        kl = (
            normal_kl(out.mean[..., :split], out.log_variance[..., :split])
            + negative_entropy(out.log_variance[..., split:])
            - log_prior
            - log_det
        )
        out.log("imsda.kl", kl.mean())
        members = one_hot(domains.flatten(), out.shape.domains).to(kl.dtype)
        sizes = members.sum(0)
        gaps = self.beyond_capacity(kl.flatten() @ members / sizes.clamp(min=1), out)
        return gaps @ sizes / kl.numel() + self.style_ratio * out.log("imsda.style", -log_prior.mean())
