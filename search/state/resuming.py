"""Going on with a stored search.

What the call states must agree with the stored plan. What it leaves open comes from that plan, whatever today's
defaults are.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from shlex import quote
from typing import Any

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core._utils.options import given
from pairsmith.core.data.dataset import Data
from pairsmith.core.data.source import Source
from pairsmith.core.datasets.reading import read_source
from pairsmith.search.state.code import PREFIX
from pairsmith.search.state.history import History
from pairsmith.search.state.plan import Plan
from pairsmith.search.state.record import Record
from pairsmith.spaces import migration
from pairsmith.spaces.config import NO_CONSTRAINT, Config
from pairsmith.spaces.notation import parse_settings
from pairsmith.spaces.pair import Pair
from pairsmith.spaces.stored import DataCard, StoredConfig
from pairsmith.trials.rereading import as_data, data_for

MOST_NAMED = 6
BUILT_IN = "built in"


def _identity(plan: Plan, with_steps: bool) -> dict[str, object]:
    return {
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


def _listed_differently(stored: Plan, wanted: Plan) -> Iterator[str]:
    """A list of tasks or constraints that both calls leave to the same preset is the stored one."""
    for kind in ("task", "constraint"):
        left_open = f"{kind}s" not in (*stored.stated, *wanted.stated) and stored.preset in (None, wanted.preset)
        if left_open:
            continue
        then, now = ([getattr(pair, kind) for pair in (*plan.pairs, *plan.skipped)] for plan in (stored, wanted))
        yield from (f"the {kind} {name} is gone" for name in then if name not in now)
        yield from (f"the {kind} {name} is new" for name in now if name not in then)


def _set_differently(stored: Plan, wanted: Plan) -> Iterator[str]:
    wanted_pairs = {pair.label: pair for pair in wanted.pairs}
    stated_anywhere = {key: pair.settings[key] for pair in wanted.pairs for key in pair.stated if key in pair.settings}
    for then in stored.pairs:
        if now := wanted_pairs.get(then.label):
            asked = {key: now.settings.get(key) for key in (*then.stated, *now.stated)}
        else:
            asked = {key: setting for key, setting in stated_anywhere.items() if key in then.settings}
        for key, setting in asked.items():
            if then.settings.get(key) != setting:
                yield f"{key} was {then.settings.get(key, 'unused')}, now {setting or 'unused'}"


def _is_same_data(card: DataCard, data: Data) -> bool:
    """Return whether `data` holds the values that `card` describes, however they are now split, observed or pooled."""
    if data.images and card.backbone and data.images.card.fingerprint.startswith(card.backbone.fingerprint):
        data = replace(data, images=replace(data.images, card=card.backbone))
    if card.fingerprint in (data.fingerprint, replace(data, groups=None, split=None).fingerprint):
        return True
    if card.source is None or data.source is None or card.source.location != data.source.location:
        return False
    stated = given(asdict(data.source), Source)
    if any(value and value != getattr(card.source, name) for name, value in stated.items()):
        return False
    with suppress(InputError):
        return read_source(card.source).fingerprint == card.fingerprint
    return False


def read_as_searched(card: DataCard, data: object, options: Mapping[str, Any]) -> Data:
    """Return `data`. If it is a path, it is read as the search's own data was, but for the given `options`."""
    if isinstance(data, str | os.PathLike):
        return data_for(StoredConfig(task="", steps=1, data=card), data, options)
    if options:
        raise InputError(f"{listing(options)} can only be given with a path, not with a Data.")
    return as_data(data)


def require_same_search(record: Record, wanted: Plan, data: Data) -> None:
    """Refuse a call that states anything other than the stored search did."""
    stored = record.history.plan
    then, now = (_identity(plan, stored.steps_stated or wanted.steps_stated) for plan in (stored, wanted))
    differences = [f"{name} was {was}, now {now[name]}" for name, was in then.items() if was != now[name]]
    if wanted.data.protocol not in (None, stored.data.protocol):
        differences.append(f"the protocol was {stored.data.protocol or 'strict'}, now {wanted.data.protocol}")
    # Within one release, other values or another split can only come of another call.
    same_release = stored.versions["pairsmith"] == wanted.versions["pairsmith"]
    if stored.data.fingerprint != data.fingerprint and (same_release or not _is_same_data(stored.data, data)):
        differences.insert(0, f"the data's fingerprint was {stored.data.fingerprint}, now {data.fingerprint}")
    differences += [*_listed_differently(stored, wanted), *_set_differently(stored, wanted)]
    if differences := list(dict.fromkeys(differences)):
        raise InputError(
            f"'{record.path.parent}' holds a different search: {'; '.join(differences[:MOST_NAMED])}"
            f"{' and more' if differences[MOST_NAMED:] else ''}. "
            "Repeat its settings to resume it, or choose a new --out."
        )


def is_done(record: Record, data: Data, trials: int | None, confirm_seeds: int) -> bool:
    """Return whether the stored search is finished, and could not be extended under today's splits and scores.

    Raises:
        InputError: If such a search is unfinished, or the call asks for more of it.
    """
    history, folder = record.history, record.path.parent
    if history.plan.data.fingerprint != data.fingerprint:
        reason = "its data is now split or read otherwise"
    elif migration.scores_differ(history.plan.outdated, data):
        reason = f"in it {history.plan.outdated}"
    else:
        return False
    if history.covers(trials or 0, confirm_seeds):
        return True
    raise InputError(
        f"The search in '{folder}' was begun by pairsmith {history.plan.versions['pairsmith']} and cannot go on, as "
        f"{reason}. It is untouched: `pairsmith show {quote(str(folder))}` prints it. Run this with a new --out."
    )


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
    names = {**history.code, **wanted.code} if history.plan.preset else {}
    edited, mixed = {}, []
    for name in names:
        was, now = history.code.get(name, BUILT_IN), wanted.code.get(name, BUILT_IN)
        comparable = was.startswith(PREFIX) or BUILT_IN in (was, now)
        # A hash that cannot be compared is only replaced, and a finished search is left as it is.
        if was != now and (comparable or not history.finished):
            edited[name] = now
            if comparable and _has_results_of(history, name):
                mixed.append(name)
    if mixed and not allow_edits:
        raise InputError(
            f"The code of {listing(mixed)} has changed since it gave the results in '{record.path.parent}'. "
            "Choose a new --out; or, if the edit changes no result, insist with allow_edits=True (--allow-edits)."
        )
    if edited:
        record.append("edited", code=edited, mixed=mixed)


def resumed_pairs(stored: Plan, wanted: list[Pair], data: Data) -> list[Pair]:
    """Return the stored search's pairs, with its ranges. A user's own parts come from the `wanted` ones."""
    by_label = {pair.label: pair for pair in wanted}
    own = [part for pair in wanted for part in pair.parts()]
    pairs = []
    for planned in stored.pairs:
        pair = by_label.get(planned.label)
        if pair is None:
            task, *names = planned.parts
            constraints = tuple(name for name in names if name != NO_CONSTRAINT)
            labels = (planned.task, planned.constraint) if planned.named else None
            config = Config(task=task, constraints=constraints, encoder=planned.encoder, steps=1, labels=labels)
            pair = Pair.named_in(config, own)
        pairs.append(pair.with_settings(pair.defaults(data) | parse_settings(planned.settings)))
    return pairs
