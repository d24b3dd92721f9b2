"""Scores for what theory identifies beyond single factors: blocks and graphs."""

import numpy as np

from pairsmith.core.data.truth import Truth
from pairsmith.core.metrics import factors, regression
from pairsmith.core.metrics.factors import match


def block_r2(codes: np.ndarray, truth: Truth) -> np.ndarray:
    """Return the nonlinear held-out R² of each block of factors (rows) from each of codes (columns) (eq. 8).

    A code belongs to the block of the factor that MCC matches it with. Without blocks, all is one block.
    """
    numbers = np.zeros(len(truth.names)) if truth.blocks is None else truth.blocks
    members = [numbers == block for block in np.unique(numbers)]
    strengths = factors.strengths(codes, truth)
    table = np.zeros((len(members), len(members)))
    for column, block in enumerate(members):
        own = strengths.matched[block[strengths.owners] & (strengths.matched >= 0)]
        if len(own):
            r2 = factors.factor_r2(codes[:, own], truth, regression.nonlinear)
            table[:, column] = [r2[other].mean() for other in members]
    return table


def within_and_across(table: np.ndarray) -> tuple[float, float]:
    """Return the means of `block_r2` on and off the diagonal."""
    across = table[~np.eye(len(table), dtype=bool)]
    return float(table.diagonal().mean()), float(across.mean()) if across.size else 0.0


def graph_auroc(strengths: np.ndarray, codes: np.ndarray, truth: Truth) -> float | None:
    """Return how well learned edge strengths rank true edges above absent ones, after MCC's matching.

    Edges within a step count in either direction. It is None where there is nothing to tell apart.
    """
    matched = match(factors.strengths(codes, truth).table)
    if truth.graph is None or (matched < 0).any():
        return None
    lags = max(len(strengths), len(truth.graph))
    learned, true = (
        np.pad(edges, ((0, lags - len(edges)), (0, 0), (0, 0)))
        for edges in (strengths[:, matched][:, :, matched], truth.graph)
    )
    upper = np.triu_indices(len(matched), 1)
    scores, present = (
        np.concatenate([np.maximum(edges[0], edges[0].T)[upper], edges[1:].ravel()]) for edges in (learned, true)
    )
    wins = np.sign(scores[present][:, None] - scores[~present])
    return float(wins.mean() + 1) / 2 if wins.size else None
