"""Student's interval."""

from collections.abc import Sequence

from pairsmith.search.results.estimate import Estimate, Interval


def of_mean(values: Sequence[float], bounds: Interval) -> Interval | None:
    return Estimate(dict(enumerate(values)), bounds=bounds).interval
