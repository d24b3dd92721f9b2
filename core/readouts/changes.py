"""How the codes change between the slots of a sample settles the rotation."""

import numpy as np

from pairsmith.core.parts.readout import Codes, Readout
from pairsmith.core.readouts.ica import independent_axes

#: In variances of a code. It keeps a direction that never changes from being blown up.
LEAST_CHANGE = 1e-6
RIDGE = 1e-2


class IndependentChanges(Readout):
    """FastICA of the changes from one step, or view, to the next. Factors that go together may still change apart."""

    needs = ("slots",)

    def fit(self, codes: Codes) -> np.ndarray:
        changes = np.diff(codes.z, axis=1).reshape(-1, codes.z.shape[-1])
        energies, axes = np.linalg.eigh(changes.T @ changes / len(changes))
        whitening = axes / np.sqrt(np.maximum(energies, LEAST_CHANGE))
        return whitening @ independent_axes(changes @ whitening)
