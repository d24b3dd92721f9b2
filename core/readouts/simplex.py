"""The purest samples of a mixture settle the rotation."""

import numpy as np
from scipy.linalg import qr

from pairsmith.core.parts.readout import Codes, Readout

ROUNDS = 5
#: A corner is the mean of this share of the rows, as a single row may be noise.
PUREST_SHARE = 0.05


class Simplex(Readout):
    """Each code is a sample's share of one pure source, for mixtures whose shares sum to one, such as spectra.

    Mixtures of k sources fill a simplex in the k − 1 strongest directions. Its corners start at the rows that span
    the most (Araújo et al., 2001), and move to the mean of their purest rows (Nadisic, Gillis and Kervazo, 2023).
    """

    def fit(self, codes: Codes) -> np.ndarray:
        rows = codes.rows
        sources = min(max(codes.latent, 2), rows.shape[1] + 1)
        points = np.column_stack([rows[:, : sources - 1], np.ones(len(rows))])
        corners = points[qr(points.T, mode="r", pivoting=True)[1][:sources]]
        count = max(int(PUREST_SHARE * len(rows)), 1)
        for _ in range(ROUNDS):
            shares = np.linalg.pinv(corners).T @ points.T
            corners = points[np.argpartition(-shares, count - 1)[:, :count]].mean(1)
        shares = (points @ np.linalg.pinv(corners)).clip(1e-12)
        # The rows are white, so this is the least-squares map to the shares, which other directions may improve.
        return rows.T @ (shares / shares.sum(1, keepdims=True))
