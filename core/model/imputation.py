"""Filling missing cells with what the rest of their row predicts, also across recordings with different channels."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

RANK = 16
#: Conjugate gradients are exact after `RANK` steps, and close much sooner.
STEPS = 10
EM_STEPS = 15
#: No feature is taken to be more exact than this share of its variance, which keeps the equations well conditioned.
LEAST_NOISE = 0.003
LEVELS = np.linspace(0.02, 0.98, 49)
#: A source counts as skewed from this many standard errors on.
SIGNIFICANT = 4


class Imputer(nn.Module):
    """The conditional mean of missing cells under factor analysis: x = W·s + noise, with s ~ N(0, I).

    It uses only matrix products, so that every export can hold it.
    """

    #: W, `[features, RANK]`.
    loadings: Tensor
    #: One over each feature's noise variance.
    precisions: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("loadings", torch.zeros(features, RANK))
        self.register_buffer("precisions", torch.zeros(features))

    def forward(self, x: Tensor, known: Tensor) -> Tensor:
        """Return W·E[s], where (I + Wᵀ·P·W)·E[s] = Wᵀ·P·x and P holds the precisions of the `known` cells."""
        loadings, weights = self.loadings, known * self.precisions
        diagonal = 1 + weights @ loadings.square()
        residual = (weights * x) @ loadings
        mean, direction = torch.zeros_like(residual), residual / diagonal
        size = (residual * direction).sum(-1, keepdim=True)
        for _ in range(STEPS):
            product = direction + (weights * (direction @ loadings.T)) @ loadings
            step = size / (direction * product).sum(-1, keepdim=True).clamp(min=1e-12)
            mean, residual = mean + step * direction, residual - step * product
            size, before = (residual.square() / diagonal).sum(-1, keepdim=True), size
            direction = residual / diagonal + size / before.clamp(min=1e-12) * direction
        return mean @ loadings.T

    def take(self, loadings: Tensor, noise: Tensor, variance: Tensor) -> None:
        """Keep `loadings` of any rank up to `RANK`, turned so that a complete row's equations are diagonal."""
        precisions = torch.where(variance > 0, 1 / torch.maximum(noise, LEAST_NOISE * variance), 0.0)
        axes = torch.linalg.eigh(loadings.T @ (precisions[:, None] * loadings))[1]
        self.loadings[:, : len(axes)] = loadings @ axes
        self.precisions.copy_(precisions)

    def fit(self, rows: Tensor) -> None:
        """Fit centred rows that hold NaN, by expectation maximisation (Rubin and Thayer, 1982)."""
        from sklearn.utils.extmath import randomized_svd  # a slow import, which complete data need not wait for

        known, x = (~rows.isnan()).double(), rows.nan_to_num().double()
        counts = known.sum(0).clamp(min=1)
        variance = x.square().sum(0) / counts
        sd = torch.where(variance > 0, variance.sqrt(), 1.0)
        x, rank = x / sd, max(1, min(RANK, x.shape[1] - 1, len(x) // 10))
        _, sizes, axes = randomized_svd(x.numpy(), rank, random_state=0)
        loadings = torch.tensor(axes.T * sizes) / counts.sqrt()[:, None]
        noise, identity = torch.full_like(sd, 0.1), torch.eye(rank, dtype=x.dtype)
        for _ in range(EM_STEPS):
            weighted = loadings / noise[:, None]
            information = known @ (weighted[:, :, None] * loadings[:, None]).flatten(1)
            covariances = torch.linalg.inv(identity + information.view(-1, rank, rank))
            means = (covariances @ (x @ weighted)[..., None])[..., 0]
            moments = known.T @ (covariances + means[:, :, None] * means[:, None]).flatten(1)
            products = x.T @ means
            loadings = torch.linalg.solve(moments.view(-1, rank, rank) + identity * noise[:, None, None], products)
            noise = (1 - (loadings * products).sum(1) / counts).clamp(min=LEAST_NOISE)
        self.take(loadings * sd[:, None], noise * sd**2, variance)


def _sources(rows: np.ndarray, count: int) -> np.ndarray:
    from sklearn.decomposition import FastICA  # a slow import, which complete data need not wait for

    with warnings.catch_warnings(action="ignore"):
        return np.nan_to_num(FastICA(count, whiten="unit-variance", random_state=0).fit_transform(rows))


def _are_mostly_skewed(sources: np.ndarray, rows: np.ndarray) -> bool:
    """Return whether most of what `sources` explain of `rows` comes from those whose sign can be told."""
    is_skewed = np.abs((sources**3).mean(0)) > SIGNIFICANT * (sources**3 - 3 * sources).std(0) / len(rows) ** 0.5
    explained = ((rows.T @ sources) ** 2).sum(0)
    return bool(explained[is_skewed].sum() > explained.sum() / 2)


def _matched(sources: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return `sources` in the order, and with the signs, in which they are distributed as `reference` is."""
    from scipy.optimize import linear_sum_assignment

    own, wanted = (np.quantile(each, LEVELS, axis=0) for each in (np.hstack([sources, -sources]), reference))
    # The axes are the reference, the sign and the source.
    distances = np.linalg.norm(wanted[:, :, None] - own[:, None], axis=0).reshape(reference.shape[1], 2, -1)
    places, chosen = linear_sum_assignment(distances.min(1))
    return np.asarray(sources[:, chosen] * (1 - 2 * distances[places, :, chosen].argmin(1)))


def shared_sources(recordings: Sequence[np.ndarray], count: int) -> list[np.ndarray] | None:
    """Return up to `count` matched sources of sd 1 for each recording's rows, or None if a match would be a guess.

    The recordings share neither a channel nor a sample. Each one's independent components are matched with the first
    one's by their distributions (Sturma et al., 2023), which works only if those differ and are not symmetric.
    """
    count = min(count, *(np.linalg.matrix_rank(rows - rows[0]) if len(rows) else 0 for rows in recordings))
    if not count:
        return None
    found = [_sources(rows, count) for rows in recordings]
    if not all(map(_are_mostly_skewed, found, recordings)):
        return None
    return [_matched(sources, found[0]) for sources in found]
