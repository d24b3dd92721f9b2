"""From a space and data to a plan."""

import math
import uuid

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core.data.cautions import data_cautions
from pairsmith.core.data.dataset import Data
from pairsmith.search.state.plan import Plan, PlannedPair, SkippedPair
from pairsmith.search.state.record import Record
from pairsmith.spaces.notation import parse_settings
from pairsmith.spaces.pair import Pair
from pairsmith.spaces.space import Space
from pairsmith.spaces.stored import DataCard, versions

ALLOCATIONS = ("joint", "equal")


def default_trials(plan: Plan) -> int:
    pairs = len(plan.pairs)
    return 8 * pairs if plan.allocation == "equal" else 12 + 2 * pairs


def _with_earlier_defaults(stored: Plan, wanted: Plan, pairs: list[Pair], data: Data) -> tuple[Plan, list[Pair]]:
    """Let a search that another release began go on with that release's defaults, where the user chose none.

    A parameter that did not exist then stays at the value that changes nothing.
    """
    if stored.versions["pairsmith"] == wanted.versions["pairsmith"]:
        return wanted, pairs
    earlier = {pair.label: pair for pair in stored.pairs}
    planned, adjusted = [], []
    for entry, pair in zip(wanted.pairs, pairs, strict=True):
        if before := earlier.get(pair.label):
            chosen = {*before.stated, *entry.stated}
            kept = {key: text for key, text in before.settings.items() if key not in chosen}
            added = {
                key: value
                for key, value in (pair.defaults(data) | pair.as_before()).items()
                if key not in {*before.settings, *chosen}
            }
            pair = pair.with_settings(parse_settings(kept) | added)
            settings = kept | {key: text for key, text in entry.settings.items() if key in chosen}
            entry = entry.model_copy(update={"settings": settings})
        planned.append(entry)
        adjusted.append(pair)
    steps = wanted.steps if wanted.steps_stated or stored.steps_stated else stored.steps
    return wanted.model_copy(update={"pairs": planned, "steps": steps}), adjusted


def resumed_pairs(record: Record, wanted: Plan, pairs: list[Pair], data: Data) -> list[Pair]:
    """The pairs to go on with, if `record` is of the search that is `wanted`."""
    wanted, pairs = _with_earlier_defaults(record.history.plan, wanted, pairs, data)
    if differences := record.history.plan.differences(wanted):
        raise InputError(
            f"'{record.path.parent}' holds a different search: {'; '.join(differences[:6])}"
            f"{' and more' if len(differences) > 6 else ''}. Repeat its settings to resume it, or choose a new --out."
        )
    return pairs


def make_plan(
    data: Data, space: Space, *, allocation: str | None, metric: str, seed: int, steps: int | None
) -> tuple[Plan, list[Pair]]:
    allocation = allocation or space.allocation
    if allocation not in ALLOCATIONS:
        raise unknown("allocation", allocation, ALLOCATIONS)
    pairs, skipped = space.pairs(data)
    steps_stated = steps is not None
    steps = steps or max(part.steps for pair in pairs for part in pair.parts(data))
    supervised = [pair.supervised(data) for pair in pairs]
    # Supervised pairs stand apart, or they would set the bar for pruning and draw every proposal.
    keys = list(range(len(pairs))) if allocation == "equal" else [int(each) for each in supervised]
    groups = [sorted(set(keys)).index(key) for key in keys]
    shares = [max(part.first_rung for part in pair.parts(data)) for pair in pairs]
    first_rungs = [
        max(math.ceil(steps * share) for share, own in zip(shares, groups, strict=True) if own == group)
        for group in range(max(groups) + 1)
    ]
    plan = Plan(
        id=uuid.uuid4().hex,
        data=DataCard.of(data),
        pairs=[
            PlannedPair(
                task=pair.task.name,
                constraint=pair.constraint,
                settings={key: str(setting) for key, setting in pair.settings(data).items()},
                stated=pair.stated,
                encoder=pair.encoder.name,
                supervised=marked,
                group=group,
            )
            for pair, marked, group in zip(pairs, supervised, groups, strict=True)
        ],
        skipped=[SkippedPair(task=pair.task.name, constraint=pair.constraint, reason=why) for pair, why in skipped],
        allocation="equal" if allocation == "equal" else "joint",
        shared_setting=space.shared_setting,
        metric=metric,
        seed=seed,
        steps=steps,
        steps_stated=steps_stated,
        first_rungs=[max(1, step) for step in first_rungs],
        cautions=data_cautions(data),
        versions=versions("ray", "optuna"),
    )
    return plan, pairs
