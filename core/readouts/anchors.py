"""Features that each follow one factor settle the rotation."""

import numpy as np
from scipy.linalg import qr

from pairsmith.core.parts.readout import Codes, Readout


class Anchors(Readout):
    """Each code predicts one feature. The features are those whose loadings span the most: a pivoted QR's first.

    It suits data in which some features depend on one factor each, as in separable matrix factorisation.
    """

    def fit(self, codes: Codes) -> np.ndarray:
        order = qr(codes.loadings.T, mode="r", pivoting=True)[1]
        return codes.loadings[order[: codes.z.shape[-1]]].T
