"""Is pruning safe? Replays pairsmith's ASHA on unpruned curves, for each first rung and reduction factor.

    python benchmarks/pruning.py [--configs 36]

The curves are of random configs of the preset as-trained, on three seeds; on sim:temporal, of half as many on one.
"""

import argparse
import random
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from recording import drawn_values, in_parallel, recorded, training_of
from scipy.stats import spearmanr
from timing import heading, row

import pairsmith as ps
from pairsmith.search.scheduling.pruning import Pruner
from pairsmith.search.state.history import Point
from pairsmith.search.state.plan import Plan
from pairsmith.search.state.planning import default_trials, make_plan
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.training.trainer import Trainer

DATA = ("sim:multiview", "sim:domains", "sim:interventions", "light_tunnel", "sim:temporal")
SPACE = ps.Space(preset="as-trained")
LOOKS = 20
FIRST_RUNGS = (0.05, 0.1, 0.15, 0.2, 0.3)
REDUCTION_FACTORS = (2, 3, 4)
REPLAYS = 100


@dataclass(frozen=True)
class Entry:
    config: ps.Config
    #: MCC as `[seeds, looks]`.
    validation: np.ndarray
    test: np.ndarray


def trained(out: Path, name: str, number: int, seeds: int) -> Entry:
    training = training_of(name)
    (plan, pairs), evaluator = make_plan(training.data, SPACE), Evaluator(training.data)
    pair = pairs[number % len(pairs)]
    config = pair.config(drawn_values(pair, training.data, random.Random(number)), number, plan.steps)

    def curves() -> object:
        found = np.zeros((2, seeds, LOOKS))
        for seed in range(seeds):
            trainer = Trainer(config.model_copy(update={"seed": 100 * number + seed}), training)
            with suppress(ps.SearchError):
                for look in range(LOOKS):
                    trainer.advance(plan.steps * (look + 1) // LOOKS)
                    found[:, seed, look] = [
                        evaluator.score(trainer.coders(), split) for split in ("validation", "test")
                    ]
        return found.tolist()

    return Entry(config, *np.array(recorded(out, name, config.model_dump_json(), curves)))


def last_look(curve: np.ndarray) -> int:
    """A curve is 0 from where it diverged."""
    return min(np.count_nonzero(curve) + 1, LOOKS)


def looks_reached(plan: Plan, curves: list[np.ndarray]) -> list[int]:
    """How many looks each of these trials gets, when they come in this order."""
    pruner, reached = Pruner(plan, 0), []
    steps = [plan.steps * (look + 1) // LOOKS for look in range(LOOKS)]
    rungs = [steps.index(rung) + 1 for rung in plan.rungs(0)]
    for number, curve in enumerate(curves):
        points = [Point(step, score, {}) for step, score in zip(steps, curve.tolist(), strict=True)]
        judged = [rung for rung in rungs if curve[rung - 1]]
        reached.append(
            next((rung for rung in judged if not pruner.keeps(str(number), points[:rung])), last_look(curve))
        )
    return reached


def pick_on_other_seeds(trials: list[tuple[Entry, int]], reached: list[int]) -> float:
    """The test MCC of the best trial at its best step, on the seeds that the replay did not see, if there are any."""
    seen = [entry.validation[seed, :looks] for (entry, seed), looks in zip(trials, reached, strict=True)]
    # A trial that diverged cannot win.
    best = int(np.argmax([curve.max() if curve.all() else 0.0 for curve in seen]))
    entry, seed = trials[best]
    scores = entry.test[:, seen[best].argmax()]
    return float(np.delete(scores, seed).mean() if len(scores) > 1 else scores[0])


def replay(plan: Plan, entries: list[Entry]) -> tuple[float, float]:
    """The share of steps saved and the MCC lost, as means over searches of random configs and seeds."""
    outcomes = []
    for draw in range(REPLAYS):
        draws = np.random.RandomState(draw)
        order = draws.permutation(len(entries))[: default_trials(plan)]
        trials = [(entries[number], draws.randint(len(entries[number].test))) for number in order]
        reached = looks_reached(plan, [entry.validation[seed] for entry, seed in trials])
        unpruned = [last_look(entry.validation[seed]) for entry, seed in trials]
        lost = pick_on_other_seeds(trials, unpruned) - pick_on_other_seeds(trials, reached)
        outcomes.append((1 - sum(reached) / sum(unpruned), lost))
    saved, lost = np.mean(outcomes, axis=0)
    return saved, lost


def print_replays(banks: dict[str, tuple[Plan, list[Entry]]]) -> None:
    heading("First rung", "Factor", *(f"{name}: saved, lost" for name in banks))
    for share, factor in product(FIRST_RUNGS, REDUCTION_FACTORS):
        cells = []
        for plan, entries in banks.values():
            tried = plan.model_copy(update={"first_rungs": [round(share * plan.steps)], "reduction_factor": factor})
            mark = "**" * (tried.rungs(0) == plan.rungs(0) and factor == plan.reduction_factor)
            cells.append(mark + "{:.0%}, {:.3f}".format(*replay(tried, entries)) + mark)
        row(f"{share:.0%}", factor, *cells)


def print_rank_correlations(banks: dict[str, tuple[Plan, list[Entry]]]) -> None:
    heading("Constraint", "Data", "Curves", *(f"At {share:.0%}" for share in FIRST_RUNGS))
    groups = defaultdict(list)
    for name, (_, entries) in banks.items():
        for entry in entries:
            groups[entry.config.constraint, name].extend(np.maximum.accumulate(entry.validation, axis=1))
    for (constraint, name), curves in sorted(groups.items()):
        best = np.array(curves)
        alike = [spearmanr(best[:, round(share * LOOKS) - 1], best[:, -1])[0] for share in FIRST_RUNGS]
        row(f"`{constraint}`", name, len(best), *(f"{each:.2f}" for each in alike))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configs", type=int, default=36)
    parser.add_argument("--out", type=Path, default=Path("runs/pruning"))
    options, banks = parser.parse_args(), {}
    for name in DATA:
        configs, seeds = (options.configs // 2, 1) if name == "sim:temporal" else (options.configs, 3)
        entries = in_parallel(trained, [(options.out, name, number, seeds) for number in range(configs)])
        banks[name] = make_plan(training_of(name).data, SPACE)[0], entries
    print_replays(banks)
    print_rank_correlations(banks)


if __name__ == "__main__":
    main()
