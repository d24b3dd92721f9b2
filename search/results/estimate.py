"""A mean test score, with a 95% interval that covers both the seeds and the test sample."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

CONFIDENCE = 0.95
Interval = tuple[float, float]


def _student(freedom: int) -> float:
    from scipy.special import stdtrit  # a slow import, which a search need not wait for

    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))


@dataclass(frozen=True)
class Estimate:
    """The test scores of one config on fresh seeds, or the differences between those of two configs."""

    by_seed: dict[int, float]
    #: For each seed, its score on the bootstrap draws of the test sample. All models get the same draws.
    draws: dict[int, Sequence[float]] = field(default_factory=dict)
    #: How many independent samples or groups a draw is made from, if the record says.
    groups: int | None = None
    bounds: Interval = (-math.inf, math.inf)

    @property
    def mean(self) -> float:
        return statistics.fmean(self.by_seed.values())

    @property
    def _seed_margin(self) -> float | None:
        values = list(self.by_seed.values())
        if len(values) < 2:
            return None
        return _student(len(values) - 1) * statistics.stdev(values) / len(values) ** 0.5

    @property
    def _sample_margin(self) -> float | None:
        means = [statistics.fmean(draw) for draw in zip(*self.draws.values(), strict=False)]
        if len(means) < 2 or self.groups == 1:
            return None
        if self.groups is None:
            return _student(len(means) - 1) * statistics.stdev(means)
        # A bootstrap of few groups understates their spread, and knows it no better than their number allows.
        error = statistics.stdev(means) * math.sqrt(self.groups / (self.groups - 1))
        return _student(min(len(means), self.groups) - 1) * error

    def _around_mean(self, margin: float | None) -> Interval | None:
        if margin is None:
            return None
        return max(self.bounds[0], self.mean - margin), min(self.bounds[1], self.mean + margin)

    @property
    def covers_samples(self) -> bool:
        return self._sample_margin is not None

    @property
    def sample_interval(self) -> Interval | None:
        """The interval over draws of the test sample alone, for these very models."""
        return self._around_mean(self._sample_margin)

    @property
    def interval(self) -> Interval | None:
        """The two margins add in quadrature (Banerjee, 1961). One seed gives no interval."""
        if self._seed_margin is None:
            return None
        return self._around_mean(math.hypot(self._seed_margin, self._sample_margin or 0.0))

    @property
    def is_clearly_positive(self) -> bool:
        return self.interval is not None and self.interval[0] > 0

    def minus(self, other: "Estimate") -> "Estimate":
        """Return the differences from `other`, paired by seed and by draw."""
        by_seed = {seed: score - other.by_seed[seed] for seed, score in self.by_seed.items() if seed in other.by_seed}
        draws: dict[int, Sequence[float]] = {}
        for seed in self.draws.keys() & other.draws.keys():
            draws[seed] = [ours - theirs for ours, theirs in zip(self.draws[seed], other.draws[seed], strict=False)]
        return Estimate(by_seed, draws, self.groups)
