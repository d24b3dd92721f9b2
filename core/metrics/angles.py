"""The two forms in which codes can hold a periodic factor. Either may start at any angle."""

import numpy as np

from pairsmith.core.data.statistics import standardise

# A cut through a cluster of angles would leave little but two values, and a code of one bit would pass for it.
MOST_EXCESS_VARIANCE = 1.5
PHASES = np.radians(np.arange(180))


def as_line(codes: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Return `[rows, 1]`, the circle cut open where it suits some code best. `turns` lie from 0 to 1."""
    order = np.argsort(turns)
    rising, codes = turns[order] - turns.mean(), standardise(codes)[order]
    # Cut number k adds a turn to the k smallest angles.
    share = np.arange(len(turns)) / len(turns)
    variances = rising.var() + 2 * (rising.cumsum() - rising) / len(turns) + share * (1 - share)
    covariances = (rising @ codes + codes.cumsum(0) - codes) / len(turns)
    possible = np.diff(rising, prepend=-np.inf) > 0
    allowed = possible & (variances <= MOST_EXCESS_VARIANCE * variances[possible].min())
    cut = np.where(allowed, np.square(covariances).max(1) / np.maximum(variances, 1e-30), -1).argmax()
    return (turns + (turns < turns[order[cut]]))[:, None]


def as_circle(codes: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Return `[rows, 2]`, the cosine and sine from the phase that suits some two codes best."""
    circle = np.column_stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])
    circle, axes = circle - circle.mean(0), np.column_stack([np.cos(PHASES), np.sin(PHASES)])
    spreads = np.sqrt(((axes @ (circle.T @ circle)) * axes).sum(1).clip(1e-30))
    best = (np.abs(axes @ (circle.T @ standardise(codes))).max(1) / spreads).reshape(2, -1)
    phase = best.sum(0).argmax()
    return circle @ axes[[phase, phase + best.shape[1]]].T
