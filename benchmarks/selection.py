"""How much MCC is lost by choosing without all the true factors? Prints the table of benchmarks/README.md.

    python benchmarks/selection.py [NAME ...] [--configs 18]

Random configs of `stability`'s default space are trained on three seeds. Every rule picks one, and its readout.
"""

import argparse
import random
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from recording import drawn_values, in_parallel, recorded, training_of
from suite_data import FILES
from timing import heading, row

import pairsmith as ps
from pairsmith.core.data.statistics import correlations
from pairsmith.core.metrics import scores
from pairsmith.core.metrics.scored import Scored
from pairsmith.search.state.planning import make_plan
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.scoring.readouts import score_readouts
from pairsmith.trials.training.trainer import Ensemble

DATA = ("sim:multiview", "sim:domains", "sim:interventions", "light_tunnel", *FILES)
KEPT_ROWS = 1000
#: Of 100 labelled rows, this many choose.
FEW = 40
DRAWS = 50

#: One config under one readout.
Candidate = dict[str, Any]


def _kept(evaluator: Evaluator) -> tuple[np.ndarray, ps.Truth]:
    rows, truth = evaluator.rows.validation
    some = np.random.RandomState(0).permutation(len(rows))[:KEPT_ROWS]
    return rows[some], truth.taking(some)


def candidates(out: Path, name: str, number: int) -> list[Candidate]:
    training = training_of(name)
    plan, pairs = make_plan(training.data, ps.Space().judged_by(scores.stability))
    pair, evaluator = pairs[number % len(pairs)], Evaluator(training.data)
    config = pair.config(drawn_values(pair, training.data, random.Random(number)), number, plan.steps)

    def train() -> list[Candidate]:
        trainer = Ensemble(config, training)
        readouts, latent = (
            {kind: pair.readouts[kind] for kind in pair.readout_kinds(training.data)},
            trainer.model.shape.latent,
        )
        try:
            trainer.advance(config.steps)
            return [
                {
                    "number": number,
                    "readout": each.kind,
                    "stability": each.score,
                    **{
                        split: fmean(evaluator.score([model], split) for model in each.models)
                        for split in ("validation", "test")
                    },
                    "codes": each.models[0](_kept(evaluator)[0]).astype(float).round(3).tolist(),
                }
                for each in score_readouts(
                    trainer.code_caches(), readouts, evaluator.by(scores.stability), latent, latent
                )
            ]
        except ps.SearchError:
            return []

    return list(recorded(out, name, config.model_dump_json(), train))


def independence(candidate: Candidate) -> float:
    """1 less the mean rank correlation between different codes, and between their distances from the median."""
    codes = np.array(candidate["codes"])
    others = ~np.eye(codes.shape[1], dtype=bool)
    return 1 - fmean(correlations(x, x, ranks=True)[others].mean() for x in (codes, abs(codes - np.median(codes, 0))))


def on_few_labels(truth: ps.Truth, draw: int) -> Callable[[Candidate], float]:
    few = np.random.RandomState(draw).permutation(len(truth.ids))[:FEW]
    return lambda each: scores.mcc(Scored(np.array([each["codes"][row] for row in few]), truth.taking(few))) or 0.0


def losses(out: Path, name: str, configs: int) -> list[float]:
    found = [each for number in range(configs) for each in candidates(out, name, number)]
    truth = _kept(Evaluator(training_of(name).data))[1]

    def pick(rule: Callable[[Candidate], float]) -> float:
        return float(max(found, key=rule)["test"])

    best = pick(lambda each: each["validation"])
    others = [
        pick(lambda each: each["stability"]),
        pick(lambda each: each["stability"] * (each["readout"] == "none")),
        pick(lambda each: each["stability"] * independence(each)),
        fmean(pick(on_few_labels(truth, draw)) for draw in range(DRAWS)),
        fmean(each["test"] for each in found),
    ]
    return [best, *(best - each for each in others)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=DATA)
    parser.add_argument("--configs", type=int, default=18)
    parser.add_argument("--out", type=Path, default=Path("runs/selection"))
    options = parser.parse_args()
    heading(
        "Data",
        "Chosen by MCC",
        "Lost by `stability`",
        "Without readouts",
        "With independence",
        "100 labels",
        "At random",
    )
    for name in options.names:
        in_parallel(candidates, [(options.out, name, number) for number in range(options.configs)])
        row(f"`{name}`", *(f"{each:.3f}" for each in losses(options.out, name, options.configs)))


if __name__ == "__main__":
    main()
