"""The constraint of Ada-GVAE, for pairs whose changed factors are not known."""

import torch
from torch import Tensor

from pairsmith.core.parts.base import Constraint
from pairsmith.core.parts.formulas import normal_kl
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import loguniform

__all__ = ["AdaGVAE"]


class AdaGVAE(Constraint):
    """KL(q̃ ‖ N(0, I)), where q̃ averages a pair's posteriors wherever they differ least (Locatello et al. 2020).

    A dimension counts as shared where the symmetric KL between the two posteriors lies below the middle of its least
    and greatest value. Of more slots than two, the first and second are a pair, the third and fourth, and so on.
    """

    name = "ada-gvae"
    needs = ("slots",)
    gives = ("prior",)
    weight = Param(0.01, loguniform(1e-3, 1.0), "λ")

    def posterior(self, mean: Tensor, log_variance: Tensor) -> tuple[Tensor, Tensor]:
        paired = mean.shape[1] // 2 * 2
        means, variances = (each[:, :paired].unflatten(1, (-1, 2)) for each in (mean, log_variance.exp()))
        with torch.no_grad():
            ratios = (variances + means.diff(dim=2).square()) / variances.flip(2)
            gaps = ratios.sum(2, keepdim=True)
            shared = gaps < (gaps.amin(-1, keepdim=True) + gaps.amax(-1, keepdim=True)) / 2
        means, variances = (torch.where(shared, each.mean(2, keepdim=True), each) for each in (means, variances))
        return (
            torch.cat([means.flatten(1, 2), mean[:, paired:]], dim=1),
            torch.cat([variances.log().flatten(1, 2), log_variance[:, paired:]], dim=1),
        )

    def penalty(self, out: Forward) -> Tensor:
        return normal_kl(out.mean, out.log_variance).mean()
