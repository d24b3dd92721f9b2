"""The paper's video constraint."""

import torch
from torch import Tensor, nn

from pairsmith.core.formulas import negative_entropy, normal_kl, normal_log_density, squared_error
from pairsmith.core.forward import Forward
from pairsmith.core.networks import StackedMLP
from pairsmith.core.params import Param
from pairsmith.core.parts import Constraint
from pairsmith.core.ranges import loguniform
from pairsmith.core.shape import Shape

__all__ = ["TDRL"]

# Nothing makes the residual monotone in z_t, so its slope can cross 0.
SMALLEST_SLOPE = 1e-6
DOMAIN_EMBEDDING = 4


class TransitionPrior(nn.Module):
    """log p(z_t | history, domain), by a change of variables to Gaussian residuals (eqs. 64, 79, 80).

    Residual i is an MLP of the history and z_t,i alone, so the Jacobian is diagonal, and one tangent
    carried through the stacked MLPs gives all of it.
    """

    def __init__(self, shape: Shape, width: int, depth: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(shape.domains, DOMAIN_EMBEDDING) if shape.domains else None
        context = shape.lag * shape.code + (DOMAIN_EMBEDDING if shape.domains else 0)
        self.residuals = StackedMLP(shape.code, context + 1, *[width] * depth, 1)

    def forward(self, history: Tensor, z: Tensor, domains: Tensor | None = None) -> Tensor:
        """From `[rows, lag · code]`, `[rows, code]` and `[rows]` to `[rows]`."""
        if self.embedding is not None:
            history = torch.cat([history, self.embedding(domains)], dim=-1)
        inputs = torch.cat([history.expand(z.shape[1], -1, -1), z.T[..., None]], dim=-1)
        residuals, slopes = (each[..., 0].T for each in self.residuals.with_slope(inputs))
        return normal_log_density(residuals) + slopes.abs().clamp(min=SMALLEST_SLOPE).log().sum(-1)


class TDRL(Constraint):
    """A nonlinear transition prior, with the latent and delta losses (eqs. 77–85).

    Ω = (β/γ) · L_init + L_future, so λ = γ. The two feature losses stand outside λ, as in eq. 85.
    """

    needs = ("time",)
    reads = ("domains",)
    gives = ("prior",)
    steps = 12_000
    first_rung = 0.25
    weight = Param(0.03, loguniform(3e-3, 0.3), "λ, the γ of eq. 82")
    beta_over_gamma = Param(0.3, loguniform(0.03, 1.0), "β/γ: the first steps' KL beside the later ones'")
    latent_weight = Param(1e-3, loguniform(1e-4, 0.1), "λ_latent")
    delta_weight = Param(1e-3, loguniform(1e-4, 0.1), "λ_delta")
    width = Param(64, about="hidden units of each residual MLP", at_least=1)
    depth = Param(2, about="hidden layers of each residual MLP", at_least=1)

    def build(self, shape: Shape) -> None:
        self.prior = TransitionPrior(shape, self.width, self.depth)

    def penalty(self, out: Forward) -> Tensor:
        lag, code, domains = out.shape.lag, out.shape.code, out.batch.domains
        initial = normal_kl(out.mean[:, :lag], out.log_variance[:, :lag]).sum(1).mean()
        window = out.window[:, lag:].flatten(0, 1)
        later_domains = None if domains is None else domains[:, lag:].flatten()
        log_prior = self.prior(window[:, :-code], window[:, -code:], later_domains)
        future = negative_entropy(out.log_variance[:, lag:]).mean() - log_prior.mean()
        return self.beta_over_gamma * out.log("tdrl.initial", initial) + out.log("tdrl.future", future)

    def term(self, out: Forward) -> Tensor:
        latent = out.log("tdrl.latent", squared_error(out.decoded_features, out.features))
        delta = out.log("tdrl.delta", squared_error(out.decoded_features.diff(dim=1), out.features.diff(dim=1)))
        return super().term(out) + self.latent_weight * latent + self.delta_weight * delta
