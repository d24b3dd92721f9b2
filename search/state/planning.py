"""From a space and data to a plan."""

import math
import uuid

from pairsmith.core._utils.errors import unknown
from pairsmith.core.data.dataset import Data
from pairsmith.core.data.warnings import data_warnings
from pairsmith.core.metrics import scores
from pairsmith.core.metrics.dimension import dimension_of
from pairsmith.core.metrics.measure import Measure
from pairsmith.core.parts.base import Part
from pairsmith.search.state.code import hashes
from pairsmith.search.state.plan import METRIC_CODE, Plan, PlannedPair, SkippedPair
from pairsmith.spaces import portfolio
from pairsmith.spaces.pair import Pair
from pairsmith.spaces.space import Space
from pairsmith.spaces.stored import DataCard, versions

ALLOCATIONS = ("joint", "equal")
MOST_PASSES = 100
LATENT = "model.latent_dim"


def default_steps(pair: Pair, data: Data) -> int:
    """Return what the slowest part needs; less on small data, of which further passes teach nothing new."""
    needed = max(part.steps for part in pair.parts(data))
    if data.pixels:
        # A step on pixels sees many images' worth of signal, and costs as much more.
        needed = max(needed // 2, Part.steps)
    passes = MOST_PASSES * len(data.splits.train) / int(pair.defaults(data)["optimizer.batch_size"])
    return min(needed, max(Part.steps, int(round(passes, -2))))


def default_trials(plan: Plan, inherited: int = 0) -> int:
    """Return the number of trials. Beside those from an earlier search, at least half as many as usual are new."""
    pairs = len(plan.pairs)
    if plan.allocation == "equal":
        return pairs * max(8, math.ceil(inherited / pairs) + 4)
    return max(12 + 2 * pairs, inherited + 6 + pairs)


def _at_width(pairs: list[Pair], data: Data, least: int) -> list[Pair]:
    """Return the pairs with `least` codes, or with as few more as all of them can train with."""
    for width in range(least, max(least, int(pairs[0].defaults(data)[LATENT])) + 1):
        narrowed = [pair.with_settings({LATENT: width}) for pair in pairs]
        if not any(pair.invalid(data) for pair in narrowed):
            return narrowed
    return pairs


def make_plan(
    data: Data,
    space: Space,
    *,
    metric: Measure = scores.mcc,
    allocation: str | None = None,
    seed: int = 0,
    steps: int | None = None,
    sampler: str | None = None,
    prune: bool = True,
) -> tuple[Plan, list[Pair]]:
    allocation = allocation or space.allocation
    if allocation not in ALLOCATIONS:
        raise unknown("allocation", allocation, ALLOCATIONS)
    pairs, skipped = space.pairs(data)
    stated, dimension = {pair.label: pair.stated for pair in pairs}, None
    if metric.key == scores.stability.key and not data.factor_names and LATENT not in pairs[0].stated:
        dimension = dimension_of(data)
        pairs = _at_width(pairs, data, dimension.median)
    steps_stated = steps is not None
    steps = steps or max(default_steps(pair, data) for pair in pairs)
    supervised = [pair.supervised(data, by_labels=metric.scores_labels(data.has_factors.any())) for pair in pairs]
    # Supervised pairs stand apart, or they would set the bar for pruning and draw every proposal.
    keys = list(range(len(pairs))) if allocation == "equal" else [int(each) for each in supervised]
    groups = [sorted(set(keys)).index(key) for key in keys]
    shares = [max(part.first_rung for part in pair.parts(data)) for pair in pairs]
    first_rungs = [
        max(math.ceil(steps * share) for share, own in zip(shares, groups, strict=True) if own == group)
        for group in range(max(groups) + 1)
    ]
    named_code: list[tuple[str, object]] = [(part.name, part) for pair in pairs for part in pair.parts()]
    if metric.own:
        named_code.append((METRIC_CODE, metric.own))
    plan = Plan(
        id=uuid.uuid4().hex,
        data=DataCard.of(data),
        pairs=[
            PlannedPair(
                **pair.names,
                named=(pair.task.name, pair.constraint) if pair.labels else None,
                settings={key: str(setting) for key, setting in pair.settings(data).items()},
                stated=stated[pair.label],
                defaults=pair.defaults(data),
                encoder=pair.encoder.name,
                supervised=marked,
                group=group,
            )
            for pair, marked, group in zip(pairs, supervised, groups, strict=True)
        ],
        skipped=[SkippedPair(**pair.names, reason=why) for pair, why in skipped],
        allocation="equal" if allocation == "equal" else "joint",
        shared_setting=space.shared_setting,
        metric=str(metric.name),
        seed=seed,
        steps=steps,
        steps_stated=steps_stated,
        first_rungs=[max(1, step) for step in first_rungs],
        warnings=data_warnings(data),
        versions=versions("ray", "optuna"),
        preset=space.preset,
        stated=space.stated,
        sampler=sampler,
        prune=prune,
        portfolio=portfolio.first_trials(pairs, data) if space.uses_portfolio and allocation == "joint" else [],
        code=hashes(named_code),
        dimension=dimension,
    )
    return plan, pairs
