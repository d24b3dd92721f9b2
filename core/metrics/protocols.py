"""The R² of CausalVerse's two evaluators, for comparison with published tables."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist

from pairsmith.core.metrics import regression
from pairsmith.core.metrics.correlation import standardise, varies

ALPHAS = (1.0, 0.1, 0.01, 0.001)
GAMMAS = np.logspace(-2, 2, 4)


def _kernel_ridge(kernel: np.ndarray, targets: np.ndarray, alpha: float) -> np.ndarray:
    return cho_solve(cho_factor(kernel + alpha * np.eye(len(kernel)), check_finite=False), targets)


def _rbf(rows: np.ndarray, columns: np.ndarray, gamma: float) -> np.ndarray:
    # Values this small change nothing, and their products are denormal, which is very slow.
    exponent = gamma * cdist(rows, columns, "sqeuclidean")
    return np.where(exponent < 50, np.exp(-np.minimum(exponent, 50)), 0.0)


def image_r2(codes: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """R² per factor: RBF kernel ridge, tuned by 3 folds on the first half of the rows, on the second."""
    half = len(codes) // 2
    codes, factors = standardise(codes, like=codes[:half]), standardise(factors, like=factors[:half])
    known, targets = codes[:half], factors[:half]
    fit = np.zeros((len(ALPHAS), len(GAMMAS)))
    for column, gamma in enumerate(GAMMAS):
        kernel = _rbf(known, known, gamma)
        for held in np.array_split(np.arange(half), 3):
            rest = np.setdiff1d(np.arange(half), held)
            within, across = kernel[np.ix_(rest, rest)], kernel[np.ix_(held, rest)]
            for row, alpha in enumerate(ALPHAS):
                predicted = across @ _kernel_ridge(within, targets[rest], alpha)
                fit[row, column] += regression.explained(predicted, targets[held]).mean()
    best_alpha, best_gamma = np.unravel_index(fit.argmax(), fit.shape)
    gamma = GAMMAS[best_gamma]
    weights = _kernel_ridge(_rbf(known, known, gamma), targets, ALPHAS[best_alpha])
    return regression.explained(_rbf(codes[half:], known, gamma) @ weights, factors[half:])


def video_r2(codes: np.ndarray, factors: np.ndarray) -> float:
    """One R² over all min-max scaled columns, from a linear fit on a random 80% of the rows.

    Flattening credits a model with the differences between the columns' means, so noise can score high.
    The original stops an iterative fit at its best test epoch; this is the converged fit.
    """
    order = np.random.RandomState(42).permutation(len(codes))
    test, train = np.split(order, [int(np.ceil(0.2 * len(codes)))])
    known = factors[train].astype(np.float64)
    scaled = (factors - known.min(0)) / np.where(varies(known), np.ptp(known, axis=0), 1.0)
    predicted = regression.linear(codes[train], scaled[train], train, codes[test])
    return float(regression.explained(predicted.reshape(-1, 1), scaled[test].reshape(-1, 1))[0])
