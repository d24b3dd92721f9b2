"""R² of factors predicted from codes, always on samples that the fit did not see."""

from collections.abc import Callable

import numpy as np

from pairsmith.core.data.statistics import standardise, varies

# Maps (codes to fit on, their factors, their sample ids, new codes) to predicted factors.
Regressor = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
LANDMARKS = 400
MOST_FITTED_ROWS = 5000
RIDGES = np.logspace(-8, 1, 10)


def _one_in(share: int, ids: np.ndarray) -> np.ndarray:
    """The rows of a fixed random 1/`share` of the samples."""
    samples, sample_of_row = np.unique(ids, return_inverse=True)
    return (np.random.RandomState(0).permutation(len(samples)) % share == 0)[sample_of_row]


def linear(codes: np.ndarray, factors: np.ndarray, ids: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Least squares with an intercept."""
    centre = factors.mean(0)
    # Directions below float32's precision are rounding error, not information.
    weights = np.linalg.lstsq(standardise(codes), factors - centre, rcond=1e-6)[0]
    return standardise(new, like=codes) @ weights + centre


def _ridge_path(basis: np.ndarray, targets: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Predictions for `new` under every penalty, `[penalties, rows, factors]`."""
    middle, centre = basis.mean(0), targets.mean(0)
    basis = basis - middle
    energies, axes = np.linalg.eigh(basis.T @ basis / len(basis))
    projected = axes.T @ (basis.T @ (targets - centre)) / len(basis)
    return (new - middle) @ (axes @ (projected / (np.maximum(energies, 0) + RIDGES[:, None])[..., None])) + centre


def nonlinear(codes: np.ndarray, factors: np.ndarray, ids: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Ridge on the codes and on RBF features. Each factor's penalty is chosen on a quarter of the samples."""
    fitted = np.random.RandomState(0).permutation(len(codes))[:MOST_FITTED_ROWS]
    # With one group to fit on, its rows must choose the penalty.
    held = _one_in(4, ids[fitted] if np.ptp(ids[fitted]) else fitted)
    known, factors = standardise(codes)[fitted], factors[fitted]
    landmarks = known[~held][: min(LANDMARKS, len(known) // 4)]

    def expand(rows: np.ndarray) -> np.ndarray:
        distances = (rows**2).sum(1)[:, None] + (landmarks**2).sum(1) - 2 * rows @ landmarks.T
        return np.hstack([rows, np.exp(-distances / (2 * rows.shape[1]))])

    basis = expand(known)
    errors = ((_ridge_path(basis[~held], factors[~held], basis[held]) - factors[held]) ** 2).mean(1)
    predictions = _ridge_path(basis, factors, expand(standardise(new, like=codes)))
    return np.take_along_axis(predictions, errors.argmin(0)[None, None], axis=0)[0]


def explained(predicted: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """R² of each column; 0 for a constant one."""
    varying = varies(factors)
    error = ((predicted - factors) ** 2).mean(0)
    return np.where(varying, 1 - error / np.where(varying, factors.var(0), 1.0), 0.0)


def held_out_r2(codes: np.ndarray, factors: np.ndarray, ids: np.ndarray, regressor: Regressor) -> np.ndarray:
    """R² per factor. Samples fall into two halves by id, and each half is predicted from the other."""
    first, factors = _one_in(2, ids), factors.astype(np.float64)
    predicted = np.empty_like(factors)
    for half in (first, ~first):
        predicted[half] = regressor(codes[~half], factors[~half], ids[~half], codes[half])
    return explained(predicted, factors)
