"""Where the samples gather settles the rotation."""

import numpy as np

from pairsmith.core.parts.readout import Codes, Readout

ROUNDS = 15


class Clusters(Readout):
    """A code for each k-means centre, which points at it: for factors that are classes, or shares of a mixture."""

    def fit(self, codes: Codes) -> np.ndarray:
        rows = codes.rows.astype(np.float32)
        centres = rows[np.random.RandomState(0).permutation(len(rows))[: max(rows.shape[1], codes.latent, 2)]]
        for _ in range(ROUNDS):
            nearest = (rows @ centres.T - np.square(centres).sum(1) / 2).argmax(1)
            sizes = np.bincount(nearest)
            members = np.flatnonzero(sizes)[:, None] == nearest
            centres = members.astype(np.float32) @ rows / sizes[sizes > 0, None].astype(np.float32)
        return centres.T
