"""How well the codes of several seeds agree: a score that needs no true factors."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from pairsmith.core.data.statistics import standardise
from pairsmith.core.metrics.factors import Strengths, correlations

#: A code with less sd than this share of the widest one's has collapsed.
NARROW = 0.01
#: The KL to its own average, in nats, below which a noisy code carries nothing. UDR's threshold.
LEAST_INFORMATION = 0.01
#: Codes that explain less than this share of what PCA does are marked down in proportion.
LEAST_EXPLAINED = 0.1
#: Seeds whose codes have this MCC with each other count as having the same codes.
SAME_CODES = 0.995


def informative(codes: np.ndarray, noise_variance: np.ndarray | None = None) -> np.ndarray:
    """Return `codes` with each collapsed dimension set to 0. `noise_variance` is the posterior's, if there is one."""
    spread = codes.std(0, dtype=np.float64)
    kept = spread > NARROW * spread.max()
    if noise_variance is not None:
        kept &= 0.5 * np.log1p(spread**2 / noise_variance) > LEAST_INFORMATION
    return codes * kept


def udr(first: np.ndarray, second: np.ndarray) -> float:
    """Return the UDR (Duan et al., 2020), which is 1 if each code follows just one of the other's in rank.

    UDR averages over the informative codes, so one stable code of ten would score 1. Here the others count as 0.
    """
    table = correlations(first, second, ranks=True)
    return float(np.mean([table.max(axis) ** 2 / np.maximum(table.sum(axis), 1e-12) for axis in (0, 1)]))


def mcc_between(first: np.ndarray, second: np.ndarray) -> float:
    """Return the mean absolute correlation of two models' codes, matched one to one."""
    return float(Strengths(correlations(first, second), np.arange(second.shape[1])).of_matched.mean())


def closeness(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> float:
    """Return Fisher's z of the mean MCC between the two codes of each pair, scaled to run from 0 to 1.

    UDR prefers uncorrelated codes to ones that recur exactly. On this scale, 0.99 counts nearly twice as much as 0.9.
    """
    mcc = float(np.mean([mcc_between(*pair) for pair in pairs]))
    return float(np.arctanh(min(mcc, SAME_CODES)) / np.arctanh(SAME_CODES))


class Agreement:
    """Scores the codes that several models give to the same observations, `[rows, features]`.

    The score is UDR, marked down for codes that say little, or that recur only roughly.
    """

    def __init__(self, rows: np.ndarray) -> None:
        self._rows = standardise(rows).astype(np.float32)
        small = self._rows.T if len(rows) < rows.shape[1] else self._rows
        self._energies = np.linalg.eigvalsh(small.T @ small)[::-1]

    def _substance(self, codes: np.ndarray) -> float:
        """Return 1, or down to 0 for codes that say nothing of the observations, however stable they are."""
        axes, sizes, _ = np.linalg.svd(standardise(codes), full_matrices=False)
        axes = axes[:, sizes > 1e-6 * max(sizes[0], 1e-30)]
        by_chance = axes.shape[1] / (len(codes) - 1) * self._energies.sum()
        explained = (np.square(axes.T @ self._rows).sum() - by_chance) / self._energies[: codes.shape[1]].sum()
        return float(np.clip(explained / LEAST_EXPLAINED, 0, 1))

    def __call__(self, codes: Sequence[np.ndarray], drawn: np.ndarray | None = None) -> float:
        """Return the score of all rows, or of the `drawn` ones."""
        from scipy.stats import rankdata  # a slow import that most trials never need

        substance = min(map(self._substance, codes))
        if drawn is not None:
            codes = [each[drawn] for each in codes]
        ranks = [np.asfortranarray(rankdata(each, axis=0)) for each in codes]
        matching = np.mean([udr(*two) for two in combinations(ranks, 2)])
        return float(matching * substance * closeness(combinations(codes, 2)))
