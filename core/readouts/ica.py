"""Independence settles the rotation."""

from functools import lru_cache

import numpy as np

from pairsmith.core.parts.readout import Codes, Readout

ROUNDS = 40
TOLERANCE = 1e-4


def _nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def independent_axes(white: np.ndarray) -> np.ndarray:
    """Return the rotation of whitened rows that symmetric FastICA finds, with the log-cosh contrast.

    This runs at every evaluation. scikit-learn's version takes several times as long, and two seconds to import.
    """
    columns = np.ascontiguousarray(white.T, np.float32)
    unmixing = np.eye(len(columns), dtype=np.float32)
    for _ in range(ROUNDS):
        squashed = np.tanh(unmixing @ columns)
        slopes = len(white) - np.einsum("ij,ij->i", squashed, squashed)
        before, unmixing = unmixing, _nearest_rotation(squashed @ columns.T - slopes[:, None] * unmixing)
        if np.abs((before * unmixing).sum(1)).min() > 1 - TOLERANCE:
            break
    return unmixing.T


@lru_cache(maxsize=1)
def _of_leading(codes: Codes, count: int) -> np.ndarray:
    """Return FastICA's axes among the `count` strongest directions. Without spare ones, both readouts share them."""
    return np.eye(codes.z.shape[-1], count) @ independent_axes(codes.rows[:, :count])


class ICA(Readout):
    """The rotation whose codes are least Gaussian: FastICA (Hyvärinen, 1999)."""

    def fit(self, codes: Codes) -> np.ndarray:
        return _of_leading(codes, codes.z.shape[-1])


class LeadingICA(Readout):
    """FastICA of the strongest directions alone, as many as are scored. Spare ones may hold noise that misleads it."""

    name = "leading-ica"

    def fit(self, codes: Codes) -> np.ndarray:
        return _of_leading(codes, min(codes.latent, codes.z.shape[-1]))
