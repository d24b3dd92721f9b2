"""Statistics of columns, which warnings and scores share."""

import numpy as np

NEAR_COPY = 0.95
#: An absolute correlation from which two columns count as the same quantity.
SAME_QUANTITY = 0.999
#: A share of the largest variance below which float32's rounding would be a visible part of a direction.
DEAD_DIRECTION = 1e-7
COLUMNS_PER_PIECE = 1024


def varies(columns: np.ndarray) -> np.ndarray:
    """Return which columns hold two different values. NaN is no value."""
    return np.fmax.reduce(columns) > np.fmin.reduce(columns)


def column_pieces(rows: np.ndarray) -> list[slice]:
    """Return slices of the columns, so that wide data is never copied whole into float64."""
    return [slice(start, start + COLUMNS_PER_PIECE) for start in range(0, rows.shape[1], COLUMNS_PER_PIECE)]


def has_nan(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and bool(np.isnan(values.max(initial=0)))


def mean_filled(columns: np.ndarray) -> np.ndarray:
    """Return `[rows, columns]` with each NaN replaced by its column's mean, for a rough look. No model sees this."""
    if not has_nan(columns):
        return columns
    known = ~np.isnan(columns)
    # Sums are taken from the least value, so that a constant column stays constant.
    least = np.nan_to_num(np.fmin.reduce(columns))
    return np.where(known, columns, least + np.nansum(columns - least, 0) / known.sum(0, columns.dtype).clip(1))


def standardise(columns: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """Centre and scale by the statistics of `like`. A constant column is only centred."""
    like = (columns if like is None else like).astype(np.float64)
    varying = varies(like)
    return (columns - np.where(varying, like.mean(0), like[0])) / np.where(varying, like.std(0), 1.0)


def correlations(codes: np.ndarray, factors: np.ndarray, *, ranks: bool = False) -> np.ndarray:
    """Return absolute Pearson or Spearman correlations, `[factors, codes]`. A constant column gives 0."""
    if ranks:
        from scipy.stats import rankdata  # a slow import that most trials never need

        codes, factors = rankdata(codes, axis=0), rankdata(factors, axis=0)
    return np.minimum(np.abs(standardise(factors).T @ standardise(codes)) / len(codes), 1.0)


def observed_correlations(x: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return signed correlations `[factors, columns]`, each over the rows in which that column of `x` is not NaN."""
    if not has_nan(x):
        return standardise(factors).T @ standardise(x) / len(x)
    known, factors = (~np.isnan(x)).astype(np.float64), standardise(factors)
    centred = standardise(mean_filled(x.astype(np.float64))) * known
    squares = (factors**2).T @ known - (factors.T @ known) ** 2 / known.sum(0).clip(1)
    return factors.T @ centred / np.sqrt(squares.clip(0) * (centred**2).sum(0)).clip(1e-9)


def near_copies(factors: np.ndarray) -> dict[int, int]:
    """Return each factor that nearly repeats an earlier one, mapped to that one."""
    alike = correlations(factors, factors) >= NEAR_COPY
    copies: dict[int, int] = {}
    for later in range(len(alike)):
        originals = [first for first in range(later) if alike[later, first] and first not in copies]
        if originals:
            copies[later] = originals[0]
    return copies


def whitening(centred: np.ndarray) -> np.ndarray:
    """Return `[columns, directions]`, which gives uncorrelated columns of sd 1, the strongest first and none dead."""
    energies, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    alive = np.flatnonzero(energies > DEAD_DIRECTION * energies[-1])[::-1]
    return axes[:, alive] / np.sqrt(energies[alive])


def _ranks(column: np.ndarray) -> np.ndarray:
    return np.unique(column, return_inverse=True)[1]


def gives_away(values: np.ndarray, factors: np.ndarray) -> bool:
    """Return whether classes fix the value of a varying factor, or a value column is a monotone map of one."""
    varying = factors[:, np.ptp(factors, axis=0) > 0].astype(np.float64)
    if values.ndim == 2:
        with np.errstate(invalid="ignore", divide="ignore"):
            alike = np.corrcoef([_ranks(column) for column in (*values.T, *varying.T)])
        return bool((np.abs(alike[: values.shape[1], values.shape[1] :]) >= SAME_QUANTITY).any())
    sizes = np.maximum(np.bincount(values), 1)
    return any(
        (np.bincount(values, factor) / sizes)[values].var() >= SAME_QUANTITY**2 * factor.var() for factor in varying.T
    )
