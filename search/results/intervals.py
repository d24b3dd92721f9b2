"""95% intervals, over seeds and over test samples."""

import statistics
from collections.abc import Sequence

CONFIDENCE = 0.95
Interval = tuple[float, float]


def _reach(values: Sequence[float]) -> float:
    from scipy.special import stdtrit  # a slow import, which a search need not wait for

    return float(stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2)) * statistics.stdev(values)


def _around(centre: float, reach: float, bounds: Interval) -> Interval:
    return max(bounds[0], centre - reach), min(bounds[1], centre + reach)


def of_mean(values: Sequence[float], bounds: Interval) -> Interval | None:
    """Student's interval, kept within `bounds`."""
    return _around(statistics.fmean(values), _reach(values) / len(values) ** 0.5, bounds) if values[1:] else None


def by_bootstrap(score: float, resampled: Sequence[Sequence[float]], bounds: Interval) -> Interval | None:
    """From the standard error of the seeds' mean score over draws of the test samples, `[seeds, draws]`."""
    means = [statistics.fmean(draw) for draw in zip(*resampled, strict=False)]
    return _around(score, _reach(means), bounds) if means[1:] else None
