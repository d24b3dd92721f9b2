"""Constraints that hold the content's mechanism still between domains."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pairsmith.core.constraints.invariance import unit_variance
from pairsmith.core.constraints.style import StyleConstraint
from pairsmith.core.parts.formulas import normal_kl, one_hot
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import loguniform
from pairsmith.core.parts.shape import Shape

__all__ = ["ScoreInvariance", "TransitionInvariance"]

# Added to the variances of standardised codes, so that collinear ones still have a density.
RIDGE = 1e-2


def _gaussians(rows: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
    """For each domain and, last, the whole batch: `rows` less its mean, and its covariance.

    A domain may have few rows in a batch, so it also counts the whole batch, as one row for each column.
    """
    size, columns = rows.shape
    weights = F.pad(members.T, (0, 0, 0, 1)) + columns / size
    weights = weights / weights.sum(1, keepdim=True)
    centred = rows - (weights @ rows)[:, None]
    ridge = RIDGE * torch.eye(columns, dtype=rows.dtype, device=rows.device)
    return centred, (weights[..., None] * centred).mT @ centred + ridge


class DomainInvariance(StyleConstraint):
    """Eq. 65, with the content as A, between each domain and the whole batch. The style is free to change."""

    weight = Param(0.03, loguniform(1e-3, 1.0), "λ")

    def gaps(self, centred: Tensor, covariances: Tensor, shape: Shape) -> Tensor:
        """d between each domain's statistic and the whole batch's, at each row: `[domains, rows]`."""
        raise NotImplementedError

    def discrepancy(self, rows: Tensor, out: Forward, first_slot: int = 0) -> Tensor:
        """The mean of d over `rows`, each under its own domain."""
        assert out.batch.domains is not None
        members = one_hot(out.batch.domains[:, first_slot:].flatten(), out.shape.domains).to(rows.dtype)
        gaps = self.gaps(*_gaussians(rows[:, first_slot:].flatten(0, 1), members), out.shape)
        return (gaps * members.T).sum(0).mean()


class ScoreInvariance(DomainInvariance):
    """‖∇_A log p(z | u) − ∇_A log p(z)‖², along the content A, is small in every domain u (eq. 65).

    It is 0 when the content's distribution given the style is the same everywhere, though its marginal may
    change. The densities are Gaussians fitted to the batch's standardised codes.
    """

    needs = ("domains",)

    def gaps(self, centred: Tensor, covariances: Tensor, shape: Shape) -> Tensor:
        scores = -centred @ torch.linalg.inv_ex(covariances).inverse[..., : shape.content]
        return (scores[:-1] - scores[-1]).square().sum(-1)

    def penalty(self, out: Forward) -> Tensor:
        return self.discrepancy(unit_variance(out.mean), out)


class TransitionInvariance(DomainInvariance):
    """Σⱼ KL(p(zₜⱼ | z<ₜ, u) ‖ p(zₜⱼ | z<ₜ)), over the content's dimensions j, is small in every domain u (eq. 65).

    The transitions are linear and Gaussian in the `model.lag` codes before, fitted to the batch's standardised codes.
    """

    needs = ("time", "domains")

    def gaps(self, centred: Tensor, covariances: Tensor, shape: Shape) -> Tensor:
        past, now = slice(shape.lag * shape.code), slice(shape.lag * shape.code, None)
        slopes = torch.linalg.inv_ex(covariances[:, past, past]).inverse @ covariances[:, past, now]
        residuals = centred[..., now] - centred[..., past] @ slopes
        variances = covariances[:, now, now].diagonal(dim1=1, dim2=2) - (covariances[:, past, now] * slopes).sum(1)
        log_variances = variances.log()[:, None]
        shifts = (residuals[:-1] - residuals[-1]) * variances[-1].rsqrt()
        return normal_kl(shifts, log_variances[:-1] - log_variances[-1])

    def penalty(self, out: Forward) -> Tensor:
        windows = out.with_history(unit_variance(out.mean))
        return self.discrepancy(windows[..., : out.shape.window - out.shape.style], out, first_slot=out.shape.lag)
