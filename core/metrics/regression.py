"""R² of factors predicted from codes, always on samples that the fit did not see."""

from collections.abc import Callable

import numpy as np

from pairsmith.core.metrics.correlation import standardise, varies

# Maps (codes to fit on, their factors, new codes) to predicted factors.
Regressor = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
LANDMARKS = 400
RIDGES = np.logspace(-8, 1, 10)


def linear(codes: np.ndarray, factors: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Least squares with an intercept."""
    centre = factors.mean(0)
    # Directions below float32's precision are rounding error, not information.
    weights = np.linalg.lstsq(standardise(codes), factors - centre, rcond=1e-6)[0]
    return standardise(new, like=codes) @ weights + centre


def nonlinear(codes: np.ndarray, factors: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Ridge on the codes and on RBF features; each factor's penalty by generalised cross-validation."""
    known, new = standardise(codes), standardise(new, like=codes)
    landmarks = known[np.random.RandomState(0).permutation(len(known))[: min(LANDMARKS, len(known) // 4)]]

    def expand(rows: np.ndarray) -> np.ndarray:
        distances = (rows**2).sum(1)[:, None] + (landmarks**2).sum(1) - 2 * rows @ landmarks.T
        return np.hstack([rows, np.exp(-distances / rows.shape[1])])

    basis = expand(known)
    middle, centre = basis.mean(0), factors.mean(0)
    basis, targets, count = basis - middle, factors - centre, len(basis)
    energies, axes = np.linalg.eigh(basis.T @ basis / count)
    projected = axes.T @ (basis.T @ targets) / count
    inverse = 1 / (np.maximum(energies, 0) + RIDGES[:, None])
    error = targets.var(0) - (2 * inverse - energies * inverse**2) @ projected**2
    freedom = 1 - (1 + inverse @ energies) / count
    best = np.argmin(error / np.maximum(freedom[:, None], 1e-9) ** 2, axis=0)
    return (expand(new) - middle) @ (axes @ (projected * inverse[best].T)) + centre


def explained(predicted: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """R² of each column; 0 for a constant one."""
    varying = varies(factors)
    error = ((predicted - factors) ** 2).mean(0)
    return np.where(varying, 1 - error / np.where(varying, factors.var(0), 1.0), 0.0)


def held_out_r2(codes: np.ndarray, factors: np.ndarray, ids: np.ndarray, regressor: Regressor) -> np.ndarray:
    """R² per factor. Samples fall into two halves by id, and each half is predicted from the other."""
    samples, sample_of_row = np.unique(ids, return_inverse=True)
    first = (np.random.RandomState(0).permutation(len(samples)) % 2 == 0)[sample_of_row]
    factors = factors.astype(np.float64)
    predicted = np.empty_like(factors)
    for half in (first, ~first):
        predicted[half] = regressor(codes[~half], factors[~half], codes[half])
    return explained(predicted, factors)
