"""What changes least settles the rotation."""

import numpy as np

from pairsmith.core.parts.readout import Codes, Readout
from pairsmith.core.readouts.promax import promax


class SlowFeatures(Readout):
    """The directions that change least from one step, or view, to the next (Wiskott and Sejnowski, 2002).

    Factors are often about equally slow, which leaves their mixture open. So promax then turns the scored ones.
    """

    needs = ("slots",)

    def fit(self, codes: Codes) -> np.ndarray:
        changes = np.diff(codes.z, axis=1).reshape(-1, codes.z.shape[-1])
        slowest = np.linalg.eigh(changes.T @ changes)[1][:, : codes.latent]
        return slowest @ promax(codes.loadings @ slowest)
