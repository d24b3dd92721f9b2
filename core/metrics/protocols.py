"""The R² of CausalVerse's two evaluators, for comparison with published tables."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist

from pairsmith.core.metrics import regression
from pairsmith.core.metrics.correlation import standardise, varies

ALPHAS = (1.0, 0.1, 0.01, 0.001)
GAMMAS = np.logspace(-2, 2, 4)
FOLDS = 3


def _kernel_ridge(kernel: np.ndarray, targets: np.ndarray, alpha: float) -> np.ndarray:
    # The kernel is symmetric, and its transpose is in the order that LAPACK can factor in place.
    ridged = kernel.copy().T
    ridged[np.diag_indices(len(ridged))] += alpha
    factor = cho_factor(ridged, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve(factor, targets, check_finite=False)


def _rbf(distances: np.ndarray, gamma: float) -> np.ndarray:
    # Values this small change nothing, and their products are denormal, which is very slow.
    return np.exp(-gamma * distances, out=np.zeros_like(distances), where=distances < 50 / gamma)


def _fold_fits(kernel: np.ndarray, targets: np.ndarray, to_beat: float) -> np.ndarray:
    """For each alpha, the sum of the folds' R²; or -inf once even perfect folds would leave it below `to_beat`."""
    fits = np.zeros(len(ALPHAS))
    for done, held in enumerate(np.array_split(np.arange(len(kernel)), FOLDS)):
        fits[fits + FOLDS - done < to_beat] = -np.inf
        if not np.isfinite(fits).any():
            break
        rest = np.setdiff1d(np.arange(len(kernel)), held)
        columns = kernel.take(rest, axis=1)
        within, across = columns[rest], columns[held]
        for row in np.flatnonzero(np.isfinite(fits)):
            predicted = across @ _kernel_ridge(within, targets[rest], ALPHAS[row])
            fits[row] += regression.explained(predicted, targets[held]).mean()
    return fits


def image_r2(codes: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """R² per factor: RBF kernel ridge, tuned by 3 folds on the first half of the rows, on the second."""
    half = len(codes) // 2
    codes, factors = standardise(codes, like=codes[:half]), standardise(factors, like=factors[:half])
    known, targets = codes[:half], factors[:half]
    distances = cdist(known, known, "sqeuclidean")
    fit = np.full((len(ALPHAS), len(GAMMAS)), -np.inf)
    for column, gamma in enumerate(GAMMAS):
        fit[:, column] = _fold_fits(_rbf(distances, gamma), targets, to_beat=fit.max())
    best_alpha, best_gamma = np.unravel_index(fit.argmax(), fit.shape)
    gamma = GAMMAS[best_gamma]
    weights = _kernel_ridge(_rbf(distances, gamma), targets, ALPHAS[best_alpha])
    return regression.explained(_rbf(cdist(codes[half:], known, "sqeuclidean"), gamma) @ weights, factors[half:])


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
