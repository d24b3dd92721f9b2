"""Where the samples gather settles the rotation."""

import numpy as np

from pairsmith.core.parts.readout import Codes, Readout

ROUNDS = 15


class Clusters(Readout):
    """A code for each k-means centre, which points at it: for factors that are classes, or shares of a mixture."""

    def fit(self, codes: Codes) -> np.ndarray:
        rows = codes.rows
        centres = rows[np.random.RandomState(0).permutation(len(rows))[: max(rows.shape[1], codes.latent, 2)]]
        for _ in range(ROUNDS):
            members = np.eye(len(centres))[(rows @ centres.T - np.square(centres).sum(1) / 2).argmax(1)]
            members = members[:, members.any(0)]
            centres = members.T @ rows / members.sum(0)[:, None]
        return centres.T
