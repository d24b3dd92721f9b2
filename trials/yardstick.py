"""What a search's scores are measured against."""

import statistics
from collections.abc import Sequence
from typing import Any

from pairsmith.spaces.pair import Pair
from pairsmith.trials.baselines import Baselines
from pairsmith.trials.feed import Feed
from pairsmith.trials.judge import Judge
from pairsmith.trials.upper_bound import upper_bound


def measure(pairs: Sequence[Pair], steps: int, feed: Feed, judge: Judge) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The record's entry for the baselines and the supervised upper bound; and each baseline's weights."""
    baselines = Baselines(pairs, feed, judge)
    floors, choices, weights = {}, {}, {}
    for name, seeds in baselines.chosen().items():
        tests = [judge.on_test(each.reading.coders) for each in seeds]
        keys = [key for key, value in tests[0].items() if isinstance(value, float)]
        floors[name] = {key: statistics.fmean(test[key] for test in tests) for key in keys}
        best = max(seeds, key=lambda each: each.reading.score)
        choices[name] = {
            "validation": statistics.fmean(each.reading.score for each in seeds),
            "encoder": best.model.encoder.name,
            "params": best.params,
        }
        weights[name] = best.weights()
    bound = upper_bound(pairs[0], baselines.terms.scalings, steps, feed, judge)
    return {"floors": floors, "choices": choices, "ceiling": bound.get("mcc"), "ceiling_scores": bound}, weights
