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
    """Return the rows of a fixed random 1/`share` of the samples."""
    samples, sample_of_row = np.unique(ids, return_inverse=True)
    return (np.random.RandomState(0).permutation(len(samples)) % share == 0)[sample_of_row]


def linear(codes: np.ndarray, factors: np.ndarray, ids: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Predict by least squares with an intercept."""
    centre = factors.mean(0)
    # Directions below float32's precision are rounding error, not information.
    weights = np.linalg.lstsq(standardise(codes), factors - centre, rcond=1e-6)[0]
    return standardise(new, like=codes) @ weights + centre


def _with_rbf_features(rows: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Return each row, followed by its Gaussian similarity to each landmark."""
    exponents = rows @ (landmarks.T / rows.shape[1])
    exponents -= np.square(rows).sum(1, keepdims=True) / (2 * rows.shape[1])
    exponents -= np.square(landmarks).sum(1) / (2 * rows.shape[1])
    return np.hstack([rows, np.exp(exponents, out=exponents)])


def _best_ridges(basis: np.ndarray, targets: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Return for each target the penalty under which the other rows predict the `held` ones best."""
    middle, centre = basis[~held].mean(0), targets[~held].mean(0)
    known = basis[~held] - middle
    energies, axes = np.linalg.eigh(known.T @ known / len(known))
    projected = axes.T @ (known.T @ (targets[~held] - centre)) / len(known)
    weights = axes @ (projected / (np.maximum(energies, 0) + RIDGES[:, None])[..., None])
    predicted = np.tensordot(basis[held] - middle, weights, (1, 1)) + centre
    return RIDGES[np.square(predicted - targets[held, None]).mean(0).argmin(0)]


def nonlinear(codes: np.ndarray, factors: np.ndarray, ids: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Predict by ridge on the codes and RBF features. Each factor's penalty is chosen on a quarter of the samples."""
    from scipy.linalg import cho_factor, cho_solve  # a slow import, which a search need not wait for

    fitted = np.random.RandomState(0).permutation(len(codes))[:MOST_FITTED_ROWS]
    # With one group to fit on, its rows must choose the penalty.
    held = _one_in(4, ids[fitted] if np.ptp(ids[fitted]) else fitted)
    known, factors = standardise(codes)[fitted], factors[fitted]
    landmarks = known[~held][: min(LANDMARKS, len(known) // 4)]
    basis = _with_rbf_features(known, landmarks)
    ridges = _best_ridges(basis, factors, held)

    middle, centre = basis.mean(0), factors.mean(0)
    basis -= middle
    gram, weights = basis.T @ basis / len(basis), basis.T @ (factors - centre) / len(basis)
    for ridge in np.unique(ridges):
        factorised = cho_factor(gram + ridge * np.eye(len(gram)), check_finite=False)
        weights[:, ridges == ridge] = cho_solve(factorised, weights[:, ridges == ridge], check_finite=False)
    return _with_rbf_features(standardise(new, like=codes), landmarks) @ weights - middle @ weights + centre


def explained(predicted: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return the R² of each column, which is 0 for a constant one."""
    varying = varies(factors)
    error = ((predicted - factors) ** 2).mean(0)
    return np.where(varying, 1 - error / np.where(varying, factors.var(0), 1.0), 0.0)


def held_out_r2(codes: np.ndarray, factors: np.ndarray, ids: np.ndarray, regressor: Regressor) -> np.ndarray:
    """Return the R² of each factor. Samples fall into two halves by id, and each half is predicted from the other."""
    first, factors = _one_in(2, ids), factors.astype(np.float64)
    predicted = np.empty_like(factors)
    for half in (first, ~first):
        predicted[half] = regressor(codes[~half], factors[~half], ids[~half], codes[half])
    return explained(predicted, factors)
