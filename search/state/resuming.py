"""The one rule for going on with a search: what the call states must agree with the stored plan, and what it leaves
open comes from that plan, whatever this release's defaults are."""

from collections.abc import Iterator

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.dataset import Data
from pairsmith.search.state.plan import Plan
from pairsmith.search.state.record import Record
from pairsmith.spaces.notation import parse_settings
from pairsmith.spaces.pair import Pair
from pairsmith.spaces.space import Space

MOST_NAMED = 6


def _identity(plan: Plan, with_steps: bool) -> dict[str, object]:
    return {
        "the data's fingerprint": plan.data.fingerprint,
        "the scored factors": [plan.data.factors.index(name) for name in plan.data.scored],
        "allocation": plan.allocation,
        "the shared-setting column": plan.shared_setting,
        "metric": plan.metric,
        "seed": plan.seed,
        "steps": with_steps and plan.steps,
        "the encoder": plan.pairs[0].encoder,
        "the sampler": plan.sampler or "pairsmith's own",
        "pruning": "on" if plan.prune else "off",
    }


def _differences(stored: Plan, wanted: Plan, pairs: dict[str, Pair], data: Data) -> Iterator[str]:
    then, now = (_identity(plan, stored.steps_stated or wanted.steps_stated) for plan in (stored, wanted))
    yield from (f"{name} was {was}, now {now[name]}" for name, was in then.items() if was != now[name])
    planned = {pair.label: pair for pair in stored.pairs}
    yield from (f"{label} is gone" for label in planned if label not in pairs)
    yield from (f"{label} is new" for label in pairs if label not in planned)
    for label in (label for label in planned if label in pairs):
        pair, before = pairs[label], planned[label]
        meant = {key: str(value) for key, value in pair.stored(data, {}).defaults(data).items()} | before.settings
        asked = {key: str(setting) for key, setting in pair.settings(data).items()}
        for key in dict.fromkeys([*before.stated, *pair.stated]):
            if (key in asked or key in before.settings) and meant.get(key) != asked.get(key):
                yield f"{key} was {meant.get(key, 'unused')}, now {asked.get(key, 'unused')}"


def resumed_pairs(record: Record, wanted: Plan, space: Space, data: Data) -> list[Pair]:
    """The pairs to go on with, if `record` is of the search that is `wanted`."""
    stored = record.history.plan
    if stored.preset in (None, wanted.preset) and stored.data.fingerprint == wanted.data.fingerprint:
        named = [*stored.pairs, *stored.skipped]
        lists = {"tasks": [pair.task for pair in named], "constraints": [pair.constraint for pair in named]}
        space = space.filled_in({name: each for name, each in lists.items() if name not in stored.stated})
    pairs = {pair.label: pair for pair in space.pairs(data)[0]}
    if differences := list(dict.fromkeys(_differences(stored, wanted, pairs, data))):
        raise InputError(
            f"'{record.path.parent}' holds a different search: {'; '.join(differences[:MOST_NAMED])}"
            f"{' and more' * (len(differences) > MOST_NAMED)}. Repeat its settings to resume it, or choose a new --out."
        )
    return [pairs[each.label].stored(data, parse_settings(each.settings)) for each in stored.pairs]
