"""What a search's scores are measured against."""

import statistics
from collections.abc import Sequence
from typing import Any

from pairsmith.spaces.pair import Pair
from pairsmith.trials.scoring.baselines import Baselines
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.scoring.upper_bound import upper_bound
from pairsmith.trials.training.batches import TrainingData


def measure(
    pairs: Sequence[Pair], steps: int, training: TrainingData, evaluator: Evaluator
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The record's entry for the baselines and the supervised upper bound; and each baseline's weights."""
    baselines = Baselines(pairs, training, evaluator)
    floors, choices, weights = {}, {}, {}
    for name, seeds in baselines.chosen().items():
        tests = [evaluator.on_test(each.reading.coders) for each in seeds]
        keys = [key for key, value in tests[0].items() if isinstance(value, float)]
        floors[name] = {key: statistics.fmean(test[key] for test in tests) for key in keys}
        best = max(seeds, key=lambda each: each.reading.score)
        choices[name] = {
            "validation": statistics.fmean(each.reading.score for each in seeds),
            "encoder": best.model.encoder.name,
            "params": best.params,
        }
        weights[name] = best.weights()
    bound = upper_bound(pairs[0], baselines.terms.scalings, steps, training, evaluator)
    return {"floors": floors, "choices": choices, "ceiling": bound.get("mcc"), "ceiling_scores": bound}, weights
