"""Independence settles the rotation."""

import warnings

import numpy as np

from pairsmith.core.parts.readout import Codes, Readout

ROUNDS = 60


def independent_axes(white: np.ndarray) -> np.ndarray:
    from sklearn.decomposition import fastica  # a slow import, which a search need not wait for
    from sklearn.exceptions import ConvergenceWarning

    start = np.eye(white.shape[1], dtype=np.float32)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return fastica(white.astype(np.float32), whiten=False, w_init=start, max_iter=ROUNDS, compute_sources=False)[
            1
        ].T


class ICA(Readout):
    """The rotation whose codes are least Gaussian: FastICA (Hyvärinen, 1999)."""

    def fit(self, codes: Codes) -> np.ndarray:
        return independent_axes(codes.rows)


class LeadingICA(Readout):
    """FastICA of the strongest directions alone, as many as are scored. Spare ones may hold noise that misleads it."""

    name = "leading-ica"

    def fit(self, codes: Codes) -> np.ndarray:
        leading = np.eye(codes.z.shape[-1])[:, : codes.latent]
        return leading @ independent_axes(codes.rows @ leading)
