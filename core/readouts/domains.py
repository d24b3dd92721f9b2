"""What changes between domains settles the rotation."""

import numpy as np

from pairsmith.core.parts.readout import Codes, Readout

ROUNDS = 30
# Keeps a domain of a few rows from having a direction of no variance.
SHRINKAGE = 1e-3


def _by_domain(codes: Codes) -> tuple[list[np.ndarray], np.ndarray]:
    """Return each domain's rows, and its share of all rows."""
    assert codes.domains is not None
    sizes = np.unique(codes.domains, return_counts=True)[1]
    return np.split(codes.rows[codes.domains.ravel().argsort(kind="stable")], sizes.cumsum()[:-1]), sizes / sizes.sum()


class DomainMeans(Readout):
    """Discriminant axes: those along which the domains' means differ most, then the rest."""

    needs = ("domains",)

    def fit(self, codes: Codes) -> np.ndarray:
        domains, shares = _by_domain(codes)
        means = np.array([rows.mean(0) for rows in domains])
        return np.linalg.eigh((means.T * shares) @ means)[1][:, ::-1]


class DomainMoments(Readout):
    """Codes that are uncorrelated in every domain: joint diagonalisation of the domains' second moments.

    It minimises the criterion of Pham (2001) by the quasi-Newton steps of Ablin, Cardoso and Gramfort (2019).
    """

    needs = ("domains",)

    def fit(self, codes: Codes) -> np.ndarray:
        domains, shares = _by_domain(codes)
        basis = identity = np.eye(codes.z.shape[-1])
        moments = np.array([rows.T @ rows / len(rows) for rows in domains]) + SHRINKAGE * identity

        def criterion(step: np.ndarray) -> float:
            diagonals = ((step @ moments) * step).sum(-1)
            return float(shares @ np.log(diagonals).sum(1) / 2 - np.linalg.slogdet(step)[1])

        for _ in range(ROUNDS):
            diagonals, now = moments.diagonal(axis1=1, axis2=2), criterion(identity)
            gradient = np.tensordot(shares, moments / diagonals[..., None], 1) - identity
            curvature = (shares[:, None] / diagonals).T @ diagonals
            direction = (gradient.T - gradient * curvature.T) / np.maximum(curvature * curvature.T - 1, 1e-4)
            steps = (identity + direction / 2**halvings for halvings in range(10))
            step = next((each for each in steps if criterion(each) < now), None)
            if step is None or np.abs(gradient).max() < 1e-3:
                break
            basis, moments = step @ basis, step @ moments @ step.T
        return basis.T
