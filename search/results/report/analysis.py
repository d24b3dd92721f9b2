"""What a summary says beyond its ranking. None of it chooses anything."""

import math
from dataclasses import dataclass

import numpy as np

from pairsmith.core.parts.ranges import Interval
from pairsmith.search.results.summary import Summary
from pairsmith.search.state.history import History
from pairsmith.spaces.notation import parse_setting

EDGE = 0.05
FEWEST_RANKED = 5
WEAK_AGREEMENT = 0.3


@dataclass(frozen=True)
class Variation:
    tasks: list[str]
    constraints: list[str]
    shares: dict[str, float]


def variation(summary: Summary) -> Variation | None:
    """Return a two-way analysis of variance, on the tasks and constraints whose pairs are all confirmed.

    Each effect is given as ω²: what seed noise alone would put in it has been taken out.
    """
    seeds = summary.confirm_seeds
    ranked = [row for row in summary.pairs if row.rank]
    cells = {(row.task, row.constraint): [*row.estimate.by_seed.values()] for row in ranked if row.estimate}
    cells = {key: scores for key, scores in cells.items() if len(scores) == seeds}
    axes = [list(dict.fromkeys(key[axis] for key in cells)) for axis in (0, 1)]
    while holes := [(task, each) for task in axes[0] for each in axes[1] if (task, each) not in cells]:
        lines = [(axis, name) for axis in (0, 1) for name in sorted(axes[axis])]
        axis, name = max(lines, key=lambda line: sum(h[line[0]] == line[1] for h in holes) / len(axes[1 - line[0]]))
        axes[axis].remove(name)
    if summary.plan.allocation != "equal" or seeds < 2 or min(map(len, axes)) < 2:
        return None
    scores = np.array([[cells[task, each] for each in axes[1]] for task in axes[0]])
    scores -= scores.mean()
    tasks, constraints, pairs = (scores.mean(over, keepdims=True) for over in ((1, 2), (0, 2), 2))
    noise, (rows, columns) = scores.var(2, ddof=1).mean(), (len(axis) - 1 for axis in axes)
    total = np.square(scores).sum() + noise
    if not total:
        return None
    effects = {
        "task": (tasks, rows),
        "constraint": (constraints, columns),
        "interaction": (pairs - tasks - constraints, rows * columns),
    }
    shares = {
        name: max(float((np.square(effect).mean() * scores.size - freedom * noise) / total), 0.0)
        for name, (effect, freedom) in effects.items()
    }
    return Variation(axes[0], axes[1], shares | {"seeds": max(1 - sum(shares.values()), 0.0)})


def ranges(history: History, pair: str) -> dict[str, Interval]:
    texts = next(each.settings for each in history.plan.pairs if each.label == pair)
    settings = {key: parse_setting(key, text) for key, text in texts.items()}
    return {key: setting for key, setting in settings.items() if isinstance(setting, Interval)}


@dataclass(frozen=True)
class Edge:
    """A value of the winner's that lies at an end of its range."""

    key: str
    value: float
    searched: Interval
    upper: bool

    def __str__(self) -> str:
        end = "upper" if self.upper else "lower"
        return f"The best {self.key}, {self.value:.3g}, is at the {end} end of {self.searched}."


def edges(history: History, summary: Summary) -> list[Edge]:
    best, found = summary.best, []
    for key, searched in (ranges(history, best.label) if best else {}).items():
        assert best is not None
        values = searched.low, float(best.params[key]), searched.high
        low, value, high = map(math.log, values) if searched.log else values
        share = (value - low) / (high - low)
        # There is nothing below 0 to try.
        if share >= 1 - EDGE or (share <= EDGE and searched.low != 0):
            found.append(Edge(key, values[1], searched, share > 0.5))
    return found


def early_agreement(history: History) -> tuple[float, int] | None:
    """Return the rank correlation of early scores with final ones, and the number of trials that it rests on."""
    from scipy.stats import spearmanr

    plan, found = history.plan, []
    for group, rung in enumerate(plan.first_rungs):
        labels = {pair.label for pair in plan.pairs if pair.group == group}
        runs = [run for run in history.trials if run.state == "complete" and run.config.label in labels]
        early = [max(point.score for point in run.curve if point.step <= rung) for run in runs]
        final = [run.score for run in runs]
        if rung < plan.steps and min(len({*early}), len({*final})) > 2:
            found.append((float(spearmanr(early, final)[0]), len(runs)))
    count = sum(size for _, size in found)
    return (sum(value * size for value, size in found) / count, count) if count >= FEWEST_RANKED else None


def warnings(history: History, summary: Summary) -> list[str]:
    found, agreement = [*map(str, edges(history, summary))], early_agreement(history)
    if agreement and agreement[0] < WEAK_AGREEMENT and any(run.state == "pruned" for run in history.trials):
        found.append(
            "Early ranks disagreed with late ones (rank correlation {:.2f} among the {} trials that ran to the end), "
            "so pruning may have dropped a slow starter. Raise --steps to judge trials later.".format(*agreement)
        )
    return found
