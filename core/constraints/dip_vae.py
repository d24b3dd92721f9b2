"""The constraint of DIP-VAE."""

import torch
from torch import Tensor

from pairsmith.core.parts.base import Constraint
from pairsmith.core.parts.formulas import normal_kl
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import choice, loguniform

__all__ = ["DIPVAE"]


class DIPVAE(Constraint):
    """KL(q ‖ N(0, I)) + λ_od · Σᵢ≠ⱼ Cᵢⱼ² + λ_d · Σᵢ (Cᵢᵢ − 1)²: DIP-VAE (Kumar et al. 2018).

    In DIP-VAE-I, C is the batch's covariance of the posterior means. DIP-VAE-II adds the mean posterior
    variance, which makes C the covariance of z and lets a spare dimension stay unused.
    """

    name = "dip-vae"
    gives = ("prior",)
    steps = 2000
    weight = Param(0.01, loguniform(1e-3, 1.0), "λ")
    kind = Param("ii", choice("i", "ii"), "DIP-VAE-I or DIP-VAE-II", options=("i", "ii"))
    off_diagonal = Param(10.0, loguniform(1.0, 50.0), "λ_od")
    diagonal_ratio = Param(1.0, loguniform(1.0, 10.0), "λ_d / λ_od; usually 10 for DIP-VAE-I and 1 for DIP-VAE-II")

    def penalty(self, out: Forward) -> Tensor:
        centred = (out.mean - out.mean.mean((0, 1))).flatten(0, 1)
        covariance = centred.T @ centred / len(centred)
        spreads = covariance.diagonal()
        between = (covariance - torch.diag_embed(spreads)).square().sum()
        if self.kind == "ii":
            spreads = spreads + out.log_variance.exp().mean((0, 1))
        moments = out.log(f"{self.name}.moments", between + self.diagonal_ratio * (spreads - 1).square().sum())
        return out.log(f"{self.name}.kl", normal_kl(out.mean, out.log_variance).mean()) + self.off_diagonal * moments
