"""The R² of CausalVerse's two evaluators, for comparison with published tables."""

from collections.abc import Iterable, Sequence
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist

from pairsmith.core.data.statistics import standardise, varies
from pairsmith.core.metrics import regression

ALPHAS = (1.0, 0.1, 0.01, 0.001)
GAMMAS = np.logspace(-2, 2, 4)
FOLDS = 3
Blocks = dict[tuple[int, int], np.ndarray]


def _rbf(distances: np.ndarray, gamma: float) -> np.ndarray:
    # Values this small change nothing, and their products are denormal, which is very slow.
    kernel = np.multiply(distances, -gamma)
    np.exp(np.maximum(kernel, -50, out=kernel), out=kernel)
    kernel[distances >= 50 / gamma] = 0
    return kernel


def _predict(blocks: Iterable[np.ndarray], weights: list[np.ndarray]) -> np.ndarray:
    return np.sum([block @ each for block, each in zip(blocks, weights, strict=True)], axis=0)


class _KernelRidge:
    """RBF kernel ridge on any of the folds. The kernel is symmetric, so it is kept as one block per pair of folds."""

    def __init__(self, distances: Blocks, targets: list[np.ndarray], gamma: float) -> None:
        self.blocks = {folds: _rbf(block, gamma) for folds, block in distances.items()}
        self.targets = targets

    def weights(self, folds: Sequence[int], alpha: float) -> list[np.ndarray]:
        ends = np.cumsum([len(self.targets[fold]) for fold in folds])
        spans = {fold: slice(end - len(self.targets[fold]), end) for fold, end in zip(folds, ends, strict=True)}
        upper = np.empty((ends[-1], ends[-1]))
        for first, second in combinations_with_replacement(folds, 2):
            upper[spans[first], spans[second]] = self.blocks[first, second]
        upper[np.diag_indices(len(upper))] += alpha
        # LAPACK reads one triangle, and factors the transpose in place.
        factor = cho_factor(upper.T, lower=True, overwrite_a=True, check_finite=False)
        targets = np.vstack([self.targets[fold] for fold in folds])
        return np.split(cho_solve(factor, targets, check_finite=False), ends[:-1])

    def held_out_r2(self, held: int, alpha: float) -> float:
        rest = [fold for fold in range(FOLDS) if fold != held]
        across = [self.blocks[held, fold] if held < fold else self.blocks[fold, held].T for fold in rest]
        predicted = _predict(across, self.weights(rest, alpha))
        return float(regression.explained(predicted, self.targets[held]).mean())

    def total_r2(self, alpha: float, to_beat: float) -> float:
        """Return the sum of the folds' R², or -inf once even perfect folds would leave it below `to_beat`."""
        total = 0.0
        for held in range(FOLDS):
            if total + FOLDS - held < to_beat:
                return -np.inf
            total += self.held_out_r2(held, alpha)
        return total


def image_r2(codes: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return each factor's R² on the second half of the rows, by kernel ridge tuned with 3 folds of the first."""
    half = len(codes) // 2
    codes, factors = standardise(codes, like=codes[:half]), standardise(factors, like=factors[:half])
    known, targets = np.array_split(codes[:half], FOLDS), np.array_split(factors[:half], FOLDS)
    pairs = combinations_with_replacement(range(FOLDS), 2)
    distances = {(first, second): cdist(known[first], known[second], "sqeuclidean") for first, second in pairs}
    fit = np.full((len(ALPHAS), len(GAMMAS)), -np.inf)
    for column, gamma in enumerate(GAMMAS):
        ridge = _KernelRidge(distances, targets, gamma)
        for row, alpha in reversed(list(enumerate(ALPHAS))):
            fit[row, column] = ridge.total_r2(alpha, to_beat=fit.max())
    best_alpha, best_gamma = np.unravel_index(fit.argmax(), fit.shape)
    gamma = GAMMAS[best_gamma]
    weights = _KernelRidge(distances, targets, gamma).weights(range(FOLDS), ALPHAS[best_alpha])
    across = (_rbf(cdist(codes[half:], rows, "sqeuclidean"), gamma) for rows in known)
    return regression.explained(_predict(across, weights), factors[half:])


def video_r2(codes: np.ndarray, factors: np.ndarray) -> float:
    """Return one R² over all min-max scaled columns, from a linear fit on a random 80% of the rows.

    Flattening credits a model with the differences between the columns' means, so noise can score high.
    The original stops an iterative fit at its best test epoch; this is the converged fit.
    """
    order = np.random.RandomState(42).permutation(len(codes))
    test, train = np.split(order, [int(np.ceil(0.2 * len(codes)))])
    known = factors[train].astype(np.float64)
    scaled = (factors - known.min(0)) / np.where(varies(known), np.ptp(known, axis=0), 1.0)
    predicted = regression.linear(codes[train], scaled[train], train, codes[test])
    return float(regression.explained(predicted.reshape(-1, 1), scaled[test].reshape(-1, 1))[0])
