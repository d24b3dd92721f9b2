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


class InterventionTargets(Readout):
    """For each variable, the directions that change most where it is the target, beside where it is not."""

    needs = ("interventions",)

    def fit(self, codes: Codes) -> np.ndarray:
        assert codes.intervened is not None
        changes, ranked = codes.z[:, 1] - codes.z[:, 0], []
        for targeted in codes.intervened.T:
            own, others = (rows.T @ rows / max(len(rows), 1) for rows in (changes[targeted], changes[~targeted]))
            whitening = np.linalg.inv(np.linalg.cholesky(others + RIDGE * np.eye(len(others)))).T
            ranked.append(whitening @ np.linalg.eigh(whitening.T @ own @ whitening)[1][:, ::-1])
        # Each variable's best direction comes before any variable's second.
        return np.stack(ranked, axis=2).reshape(changes.shape[1], -1)
