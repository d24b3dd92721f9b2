"""Simple structure settles the rotation."""

import numpy as np

from pairsmith.core.parts.readout import Codes, Readout

ROUNDS = 40


def varimax(loadings: np.ndarray) -> np.ndarray:
    """The rotation that maximises the variance of each column's squared loadings (Kaiser, 1958)."""
    turn = np.eye(loadings.shape[1])
    for _ in range(ROUNDS):
        turned = loadings @ turn
        squares = turned * turned
        left, _, right = np.linalg.svd(loadings.T @ (turned * (squares - squares.mean(0))))
        turn, before = left @ right, turn
        if np.abs(turn - before).max() < 1e-3:
            break
    return turn


def promax(loadings: np.ndarray) -> np.ndarray:
    turn = varimax(loadings)
    turned = loadings @ turn
    return turn @ np.linalg.pinv(np.linalg.lstsq(turned, turned * turned * turned)[0]).T


class Promax(Readout):
    """Codes that each drive few features: varimax, then a step to the cubed loadings that lets them correlate.

    This is factor analysis's usual rotation (Hendrickson and White, 1964).
    """

    def fit(self, codes: Codes) -> np.ndarray:
        return promax(codes.loadings)
