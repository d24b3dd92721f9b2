"""How much MCC is lost by choosing without all the true factors? Prints the table of benchmarks/README.md.

    python benchmarks/selection.py [--configs 36]

Every rule chooses from one bank of configs and seeds for each data set, which `pruning.py` shares.
"""

import numpy as np
from bank import Entry, bank, bank_options, feed_of, labelled_rows, locations, mcc
from timing import heading, row

import pairsmith as ps
from pairsmith.core.data.splits import HELD_OUT_SHARE_OF_LABELLED
from pairsmith.core.metrics.agreement import PlainAgreement
from pairsmith.trials.judge import Judge

LABELLED = 100
DRAWS = 200


def on_few_labels(entries: list[Entry], truth: ps.Truth, count: int) -> np.ndarray:
    """Each config's validation MCC on `count` rows, for many draws of those rows: `[draws, configs]`."""
    scores = []
    for draw in range(DRAWS):
        few = np.random.RandomState(draw).permutation(len(truth.ids))[:count]
        some = ps.Truth(truth.factors[few], truth.names, truth.ids[few])
        scores.append([np.mean([mcc(codes[few], some) for codes in entry.labelled]) for entry in entries])
    return np.array(scores)


def report(name: str, location: str, entries: list[Entry]) -> None:
    feed = feed_of(location)
    rows, agreement = Judge(feed.data).agreement("validation")
    truth = labelled_rows(feed.data, feed.data.splits.validation)[1]
    test = np.array([entry.test[:, -1].mean() for entry in entries])
    by_mcc = np.array([entry.validation[:, -1].mean() for entry in entries])
    stability, plain = (
        np.array([score(list(entry.informative)) for entry in entries]) for score in (agreement, PlainAgreement(rows))
    )
    halves = [np.random.RandomState(draw).permutation(len(entries))[: len(entries) // 2] for draw in range(DRAWS)]
    in_halves = np.mean([test[half][by_mcc[half].argmax()] - test[half][stability[half].argmax()] for half in halves])
    counts = round(LABELLED * HELD_OUT_SHARE_OF_LABELLED), LABELLED
    others = [test[plain.argmax()], *(test[on_few_labels(entries, truth, n).argmax(1)].mean() for n in counts)]
    best = test[by_mcc.argmax()]
    lost = [best - test[stability.argmax()], in_halves, *(best - each for each in (*others, test.mean()))]
    row(name, f"{best:.3f}", *(f"{each:.3f}" for each in lost))


def main() -> None:
    options = bank_options(__doc__)
    heading(
        "Data",
        "MCC, chosen by MCC",
        "Lost with `stability`",
        "The same, in half-banks",
        "Without breadth and overlap",
        "100 labelled rows, of which 40 choose",
        "100 that all choose",
        "At random",
    )
    for name, location in locations(options.tunnel).items():
        report(name, location, bank(location, options.configs, options.out))


if __name__ == "__main__":
    main()
