"""How much MCC is lost by choosing without the true factors? Prints the table of benchmarks/README.md.

    python benchmarks/selection.py [NAME ...]

Configs of `stability`'s default space are trained on three seeds, once. Every rule then picks one, and its readout.
"""

import argparse
from itertools import combinations
from pathlib import Path
from statistics import fmean

import numpy as np
from recording import in_parallel, training_of
from selection_trials import Candidate, candidates, configs, kept_samples
from suite_data import PIXELS, SUITE
from timing import heading, row

from pairsmith.core.data.statistics import correlations, mean_filled
from pairsmith.core.data.truth import truth_of
from pairsmith.core.metrics import scores
from pairsmith.core.metrics.agreement import Agreement, mcc_between, udr
from pairsmith.core.metrics.resampling import subsample
from pairsmith.core.metrics.scored import Scored

DATA = ("sim:multiview", "sim:domains", "sim:interventions", *SUITE, *PIXELS)
#: Of 100 labelled rows, this many choose.
FEW = 40
DRAWS = 20
CENTRALITY_ROWS = 600


def centrality(found: list[Candidate]) -> np.ndarray:
    """Return each candidate's mean MCC with the nearest readout of every other config (after Lin et al., 2020)."""
    codes = [each.codes[0][subsample(each.codes.shape[1], CENTRALITY_ROWS)] for each in found]
    table = np.array([[mcc_between(first, second) for second in codes] for first in codes])
    seeds = np.array([each.config.seed for each in found])
    return np.array(
        [
            fmean(line[seeds == other].max() for other in {*seeds} - {own})
            for line, own in zip(table, seeds, strict=True)
        ]
    )


def independence(codes: np.ndarray) -> float:
    """Return 1 less the mean rank correlation between different codes, and between their distances from the median."""
    others = ~np.eye(codes.shape[1], dtype=bool)
    return 1 - fmean(correlations(x, x, ranks=True)[others].mean() for x in (codes, abs(codes - np.median(codes, 0))))


def rules(name: str, found: list[Candidate]) -> dict[str, np.ndarray]:
    """Return every candidate's score under each rule that needs no factors."""
    data = training_of(name).data
    agreement = Agreement(mean_filled(data.x[kept_samples(data)].reshape(-1, data.features).astype(np.float32)))
    plain = np.array([fmean(udr(*two) for two in combinations(each.codes, 2)) for each in found])
    return {
        "`stability`": np.array([agreement(list(each.codes)) for each in found]),
        "UDR": plain,
        "UDR × centrality": plain * centrality(found),
        "UDR × independence": plain * [independence(each.codes[0]) for each in found],
    }


def chosen_by_few_labels(name: str, found: list[Candidate], draw: int) -> Candidate:
    data = training_of(name).data
    samples = kept_samples(data)
    truth, rows = truth_of(data, samples), np.flatnonzero(data.scorable[samples])
    few = np.random.RandomState(draw).permutation(len(rows))[:FEW]
    return max(found, key=lambda each: scores.mcc(Scored(each.codes[0][rows[few]], truth.taking(few))) or 0.0)


def losses(out: Path, name: str) -> tuple[float, dict[str, float], list[float]]:
    """Return the test MCC of the pick by MCC, what each rule loses, and what few labels and a random pick lose."""
    found = [each for config in configs(name) for each in candidates(out, name, config)]
    best = max(found, key=lambda each: each.validation).test
    by_rule = {rule: best - found[values.argmax()].test for rule, values in rules(name, found).items()}
    few = fmean(chosen_by_few_labels(name, found, draw).test for draw in range(DRAWS))
    return best, by_rule, [best - few, best - fmean(each.test for each in found)]


def record(out: Path, name: str, number: int) -> None:
    candidates(out, name, configs(name)[number])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=DATA)
    parser.add_argument("--out", type=Path, default=Path("runs/selection"))
    options = parser.parse_args()
    in_parallel(record, [(options.out, name, n) for name in options.names for n in range(len(configs(name)))])
    best, by_rule, others = zip(*in_parallel(losses, [(options.out, name) for name in options.names]), strict=True)
    table = np.column_stack([best, [list(each.values()) for each in by_rule], others])
    heading("Data", "MCC, chosen by MCC", *by_rule[0], "100 labelled rows", "At random")
    for name, line in zip([*(f"`{name}`" for name in options.names), "Mean"], [*table, table.mean(0)], strict=True):
        row(name, *(f"{each:.3f}" for each in line))


if __name__ == "__main__":
    main()
