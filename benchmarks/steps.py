"""The compiled step against the eager one: how much faster it is, and whether every part computes the same.

python benchmarks/steps.py [ROW ...]
python benchmarks/steps.py --parts
"""

import argparse
import os

import numpy as np
from suite_data import FOLDER, read
from timing import heading, in_turn, row, spread

import pairsmith as ps
from pairsmith.trials.checks.conformance import small_data
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.trainer import Trainer

STEPS = 100_000
ROWS = {
    "sim:temporal": ps.Config(task="reconstruction", constraints=["tdrl"], steps=STEPS),
    "light_tunnel": ps.Config(
        task="reconstruction",
        constraints=["conditional-prior", "domain-classifier"],
        params={"model.spare": 10},
        steps=STEPS,
    ),
    "sim:multiview": ps.Config(task="proximity", params={"model.spare": 5}, steps=STEPS),
}


def both_ways(config: ps.Config, training: TrainingData) -> list[Trainer]:
    return [Trainer(config.model_copy(update={"compiled": each}), training) for each in (False, True)]


def speed(name: str) -> None:
    eager, compiled = both_ways(ROWS[name], TrainingData(read(name, FOLDER)))
    began = sum(os.times()[:4])
    compiled.continue_to(2)
    waited = sum(os.times()[:4]) - began
    assert compiled.compiled, compiled.why_eager
    eager.continue_to(2)
    ways = [lambda each=each: each.continue_to(each.step + 40) for each in (eager, compiled)]
    slow, fast = in_turn(ways, 7, [1, 1]) / 40
    times = (f"{1000 * np.median(each):.2f}" for each in (slow, fast))
    row(name, ROWS[name].label, *times, spread(slow / fast, ".1f"), f"{waited:.0f}")


def agreement() -> None:
    """Each part once, in the first pair that has it."""
    heading("Pair", "Largest relative difference of a loss term")
    seen: set[str] = set()
    for data in small_data():
        for pair in ps.Space(preset="all").pairs(data)[0]:
            if not (names := {part.name for part in (pair.task, *pair.constraints)}) <= seen:
                seen |= names
                eager, compiled = both_ways(pair.config({"optimizer.kind": "adamw"}, 0, 10), TrainingData(data))
                wanted, found = eager.continue_to(5), compiled.continue_to(5)
                worst = max(abs(found[name] - value) / max(abs(value), 1) for name, value in wanted.items())
                row(pair.label, compiled.why_eager or f"{worst:.0e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", default=ROWS)
    parser.add_argument("--parts", action="store_true")
    arguments = parser.parse_args()
    if arguments.parts:
        return agreement()
    heading("Data", "Pair", "Eager, ms", "Compiled, ms", "Times faster", "Core-seconds to compile")
    for name in arguments.rows:
        speed(name)


if __name__ == "__main__":
    main()
