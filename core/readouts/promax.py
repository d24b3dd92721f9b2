"""Simple structure settles the rotation."""

import numpy as np

from pairsmith.core.parts.readout import Codes, Readout

ROUNDS = 40
TOLERANCE = 1e-4
#: Of more features than this, those that the code explains best settle the rotation.
MOST_FEATURES = 2000


def varimax(loadings: np.ndarray) -> np.ndarray:
    """Return the rotation that maximises the variance of each column's squared loadings (Kaiser, 1958)."""
    turn, criterion = np.eye(loadings.shape[1]), 0.0
    for _ in range(ROUNDS):
        turned = turn.T @ loadings.T
        squares = turned * turned
        gradient = turned * (squares - squares.mean(1, keepdims=True)) @ loadings
        left, sizes, right = np.linalg.svd(gradient.T)
        turn, before, criterion = left @ right, criterion, sizes.sum()
        if abs(criterion - before) <= TOLERANCE * criterion:
            break
    return turn


def promax(loadings: np.ndarray) -> np.ndarray:
    """Return the map of the codes whose loadings come closest to the cubes of their varimax loadings."""
    loadings = np.asfortranarray(loadings[np.argsort(-np.square(loadings).sum(1))[:MOST_FEATURES]])
    turn = varimax(loadings)
    turned = loadings @ turn
    return turn @ np.linalg.pinv(np.linalg.lstsq(turned, turned * turned * turned)[0]).T


class Promax(Readout):
    """Codes that each drive few features: varimax, then a step to the cubed loadings that lets them correlate.

    This is factor analysis's usual rotation (Hendrickson and White, 1964).
    """

    def fit(self, codes: Codes) -> np.ndarray:
        return promax(codes.loadings)
