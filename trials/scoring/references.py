"""What a search's scores are measured against: chance, the baselines and the supervised upper bound."""

import statistics
from collections.abc import Sequence
from typing import Any

from pairsmith.spaces.pair import Pair
from pairsmith.trials.scoring.baselines import Baseline, Baselines
from pairsmith.trials.scoring.choices import SearchChoices
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.scoring.upper_bound import upper_bound
from pairsmith.trials.training.batches import TrainingData


def _mean_test_scores(seeds: Sequence[Baseline], evaluator: Evaluator) -> dict[str, float]:
    tests = [evaluator.on_test(each.scored) | evaluator.published(each.scored[0], each.unpicked) for each in seeds]
    keys = [key for key, value in tests[0].items() if isinstance(value, float)]
    return {key: statistics.fmean(test[key] for test in tests) for key in keys}


def measure(
    pairs: Sequence[Pair], steps: int, training: TrainingData, evaluator: Evaluator
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Return the record's entry for chance, the baselines and the upper bound, and each baseline's weights."""
    choices = SearchChoices.of(pairs, training.data)
    bound = upper_bound(choices, steps, training, evaluator)
    test_scores, chosen, weights = {}, {}, {}
    leader: Baseline | None = None
    for name, seeds in Baselines(choices, training, evaluator).chosen():
        best = max(seeds, key=lambda each: each.validation)
        test_scores[name] = _mean_test_scores(seeds, evaluator)
        chosen[name] = {
            "validation": statistics.fmean(each.validation for each in seeds),
            "encoder": best.model.encoder.name,
            "params": best.params,
        }
        weights[name] = best.weights()
        if leader is None or best.validation > leader.validation:
            leader = best
    # Chance depends on how the codes are distributed, so it is taken on codes that were chosen as a winner's are.
    entry = {
        "chance": None if leader is None else evaluator.chance(leader.scored),
        "floors": test_scores,
        "choices": chosen,
        "ceiling": bound.get("mcc"),
        "ceiling_scores": bound,
    }
    return entry, weights
