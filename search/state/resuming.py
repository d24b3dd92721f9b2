"""The one rule for going on with a search: what the call states must agree with the stored plan, and what it leaves
open comes from that plan, whatever this release's defaults are."""

from collections.abc import Iterator
from pathlib import Path

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data.dataset import Data
from pairsmith.core.metrics.measure import Measure
from pairsmith.search.state.code import PYTHON
from pairsmith.search.state.history import History
from pairsmith.search.state.plan import Plan
from pairsmith.search.state.record import RECORD, Record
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


def space_for(folder: Path, space: Space, data: Data, metric: Measure) -> Space:
    """`space`, with the tasks and constraints that its preset had when the search in `folder`, if any, began."""
    space = space.judged_by(metric)
    stored = Record(folder).history.plan if (folder / RECORD).is_file() else None
    if not stored or stored.preset not in (None, space.preset):
        return space
    if stored.data.fingerprint != data.fingerprint:
        return space
    named = [*stored.pairs, *stored.skipped]
    lists = {"tasks": [pair.task for pair in named], "constraints": [pair.constraint for pair in named]}
    return space.filled_in({name: each for name, each in lists.items() if name not in stored.stated})


def _has_results_of(history: History, name: str) -> bool:
    """Failed runs are tried again, so mending the part that failed them mixes nothing."""
    runs = [run for run in history.runs.values() if run.state != "failed" and (run.curve or run.state != "running")]
    paired = {each for pair in history.plan.pairs for each in pair.parts}
    trained = {each for run in runs if run.kind != "baselines" for each in (run.config.task, *run.config.constraints)}
    return name in trained if name in paired else bool(runs)


def check_code(record: Record, wanted: Plan, allow_edits: bool) -> None:
    """Refuse to go on with a part or metric that was edited since it gave results, unless the user insists."""
    history = record.history
    # A plan from before there were hashes says nothing of its code.
    known = {
        name: history.code.get(name, "built in") for name in {**history.code, **wanted.code} if history.plan.preset
    }
    edited = {
        name: wanted.code.get(name, "built in")
        for name, was in known.items()
        if was != wanted.code.get(name, "built in")
    }
    mixed = [name for name in edited if _has_results_of(history, name)]
    if mixed and not allow_edits:
        same_python = all(known[name].startswith((PYTHON, "built in")) for name in mixed)
        changed = "has changed" if same_python else "may have changed, as the version of Python has,"
        raise InputError(
            f"The code of {listing(mixed)} {changed} since it gave the results in "
            f"'{record.path.parent}'. Choose a new --out; or, if the edit changes no result, "
            "insist with allow_edits=True (--allow-edits)."
        )
    if edited:
        record.append("edited", code=edited, mixed=mixed)


def resumed_pairs(record: Record, wanted: Plan, wanted_pairs: list[Pair], data: Data) -> list[Pair]:
    """The pairs to go on with, if `record` is of the search that is `wanted`."""
    stored = record.history.plan
    pairs = {pair.label: pair for pair in wanted_pairs}
    if differences := list(dict.fromkeys(_differences(stored, wanted, pairs, data))):
        raise InputError(
            f"'{record.path.parent}' holds a different search: {'; '.join(differences[:MOST_NAMED])}"
            f"{' and more' * (len(differences) > MOST_NAMED)}. Repeat its settings to resume it, or choose a new --out."
        )
    return [pairs[each.label].stored(data, parse_settings(each.settings)) for each in stored.pairs]
