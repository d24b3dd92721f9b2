"""R² of factors predicted from codes, always on samples that the fit did not see."""

from collections.abc import Callable
from dataclasses import dataclass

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
    width = rows.shape[1]
    # One product gives −|row − landmark|² / (2 · width), and passes the row itself through.
    left = np.column_stack([rows, np.square(rows).sum(1) / -2, np.ones(len(rows))])
    right = np.vstack([landmarks.T, np.ones(len(landmarks)), np.square(landmarks).sum(1) / -2]) / width
    features = left @ np.hstack([np.eye(width + 2, width), right])
    np.exp(features[:, width:], out=features[:, width:])
    return features


@dataclass(frozen=True)
class _Sums:
    """All that a ridge regression needs of its rows."""

    count: int
    inputs: np.ndarray
    targets: np.ndarray
    gram: np.ndarray
    cross: np.ndarray

    @classmethod
    def of(cls, inputs: np.ndarray, targets: np.ndarray) -> "_Sums":
        return cls(len(inputs), inputs.sum(0), targets.sum(0), inputs.T @ inputs, inputs.T @ targets)

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(*(own + vars(other)[name] for name, own in vars(self).items()))

    def predictions(self, new: np.ndarray, ridges: np.ndarray) -> np.ndarray:
        """Return the targets of `new` inputs under each penalty, `[rows, penalties, targets]`."""
        from scipy.linalg import cho_factor, cho_solve  # a slow import, which a search need not wait for

        middle, centre = self.inputs / self.count, self.targets / self.count
        covariance = self.gram / self.count - np.outer(middle, middle)
        cross = self.cross / self.count - np.outer(middle, centre)
        variances, solutions = covariance.diagonal().copy(), []
        for ridge in ridges:
            np.fill_diagonal(covariance, variances + ridge)
            solutions.append(cho_solve(cho_factor(covariance.T, check_finite=False), cross, check_finite=False))
        weights = np.hstack(solutions)
        return (new @ weights - middle @ weights).reshape(len(new), len(ridges), -1) + centre


def nonlinear(codes: np.ndarray, factors: np.ndarray, ids: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Predict by ridge on the codes and RBF features. Each factor's penalty is chosen on a quarter of the samples."""
    fitted = np.random.RandomState(0).permutation(len(codes))[:MOST_FITTED_ROWS]
    # With one group to fit on, its rows must choose the penalty.
    held = _one_in(4, ids[fitted] if np.ptp(ids[fitted]) else fitted)
    known, factors = standardise(codes)[fitted], factors[fitted]
    landmarks = known[~held][: min(LANDMARKS, len(known) // 4)]
    sums = _Sums.of(_with_rbf_features(known[~held], landmarks), factors[~held])
    held_inputs = _with_rbf_features(known[held], landmarks)
    errors = np.square(sums.predictions(held_inputs, RIDGES) - factors[held, None]).mean(0)
    ridges, own_ridge = np.unique(RIDGES[errors.argmin(0)], return_inverse=True)
    sums += _Sums.of(held_inputs, factors[held])
    predicted = sums.predictions(_with_rbf_features(standardise(new, like=codes), landmarks), ridges)
    return predicted[:, own_ridge, np.arange(len(own_ridge))]


def explained(predicted: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return the R² of each column, which is 0 for a constant one."""
    varying = varies(factors)
    error = ((predicted - factors) ** 2).mean(0)
    return np.where(varying, 1 - error / np.where(varying, factors.var(0), 1.0), 0.0)


def held_out_r2(codes: np.ndarray, factors: np.ndarray, ids: np.ndarray, regressor: Regressor) -> np.ndarray:
    """Return the R² of each factor. Samples fall into two halves by id, and each half is predicted from the other."""
    first, factors = _one_in(2, ids), np.asfortranarray(factors, np.float64)
    predicted = np.empty_like(factors)
    for half in (first, ~first):
        known, new = np.asfortranarray(codes[~half]), np.asfortranarray(codes[half])
        predicted[half] = regressor(known, factors[~half], ids[~half], new)
    return explained(predicted, factors)
