"""Starting a search with those trials of an earlier one that it could have run itself."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pairsmith.core._utils.errors import InputError
from pairsmith.core._utils.files import write_whole
from pairsmith.core.data.dataset import Data
from pairsmith.core.parts.ranges import Range
from pairsmith.search.state.folder import require_self_contained, search_folder, weights_path
from pairsmith.search.state.history import Event, History, Run, confirmation_name, trial_name
from pairsmith.search.state.plan import METRIC_CODE, Plan
from pairsmith.search.state.record import RECORD, Record
from pairsmith.spaces.config import READOUT
from pairsmith.spaces.pair import Pair


def earlier_search(location: str | os.PathLike[str] | None, folder: Path) -> Record | None:
    """The search to take trials from, unless the one in `folder` has taken them already."""
    if location is None:
        return None
    if not isinstance(location, str | os.PathLike):
        raise InputError(f"start_from must be a search folder, or a Result, not {type(location).__name__}.")
    own = Record(folder).history if (folder / RECORD).is_file() else None
    if own and ((own.inherited is None and own.runs) or Path(location).expanduser().resolve() == folder.resolve()):
        raise InputError(f"--start-from begins a new search, but '{folder}' already holds one. Choose a new --out.")
    if own and own.inherited is not None:
        return None
    require_self_contained(found := search_folder(location))
    return Record(found)


def _terms(plan: Plan, code: dict[str, str]) -> dict[str, object]:
    """What must agree for two searches' scores to be comparable."""
    return {
        "the fingerprint of the data and its split": plan.data.fingerprint,
        "the scored factors": [plan.data.factors.index(name) for name in plan.data.scored],
        "the metric": plan.metric,
        "the code of your metric": code.get(METRIC_CODE, "built in"),
        "steps": plan.steps,
    }


def require_same_terms(earlier: Record, plan: Plan) -> None:
    if outdated := earlier.history.plan.outdated:
        raise InputError(
            f"The trials in '{earlier.path.parent}' cannot be compared with new ones, as {outdated}. "
            "Leave out --start-from."
        )
    then, now = _terms(earlier.history.plan, earlier.history.code), _terms(plan, plan.code)
    if differences := [f"{name} was {was}, now {now[name]}" for name, was in then.items() if was != now[name]]:
        raise InputError(
            f"The trials in '{earlier.path.parent}' cannot be compared with this search's: {'; '.join(differences)}. "
            "Repeat its settings, or leave out --start-from."
        )


def _candidates(earlier: History, plan: Plan, pair: Pair, data: Data) -> Iterator[Run]:
    """The earlier trials that lie in `pair`'s ranges."""
    own = [name for name in (METRIC_CODE, *(part.name for part in pair.parts())) if name in earlier.code | plan.code]
    if (own and earlier.edits) or any(earlier.code.get(name) != plan.code.get(name) for name in own):
        return
    settings, like = pair.settings(data), pair.config({}, 0, 1)
    readouts = str(settings.pop(READOUT))
    same_readouts = {each.label for each in earlier.plan.pairs if each.settings.get(READOUT) == readouts}
    first_rung = plan.first_rungs[next(each.group for each in plan.pairs if each.label == pair.label)]
    for run in earlier.trials:
        config, params = run.config, run.config.params
        if (
            (run.state == "diverged" or (run.usable and (plan.prune or run.step == plan.steps)))
            and (config.task, config.constraints, config.encoder) == (like.task, like.constraints, like.encoder)
            and config.label in same_readouts
            and params.keys() - {READOUT} == settings.keys()
            and all(params[k] in each if isinstance(each, Range) else params[k] == each for k, each in settings.items())
            and all(point.step <= first_rung for point in run.curve[:1])
        ):
            yield run


def _is_default(run: Run, pair: Pair, data: Data) -> bool:
    defaults = pair.defaults(data)
    ran_to_its_end = run.state == "diverged" or run.step == run.config.last_step
    return ran_to_its_end and all(defaults[key] == value for key, value in run.config.params.items())


def _fitting(earlier: History, plan: Plan, pairs: Sequence[Pair], data: Data) -> list[tuple[Run, Pair]]:
    found: dict[int, tuple[Run, Pair]] = {}
    for pair in pairs:
        runs = [run for run in _candidates(earlier, plan, pair, data) if run.number not in found]
        # A pair that has trials no longer begins with its defaults, which the shared-setting column needs.
        if not plan.shared_setting or any(_is_default(run, pair, data) for run in runs):
            found |= {run.number: (run, pair) for run in runs}
    return [found[number] for number in sorted(found)]


def _events(run: Run, name: str, number: int, pair: Pair, is_default: bool, state: str) -> list[Event]:
    config = run.config.model_copy(update={"labels": pair.labels}).model_dump(mode="json")
    points = [point.stored() for point in run.curve]
    return [
        {
            "event": "proposed",
            "run": name,
            "kind": run.kind,
            "number": number,
            "is_default": is_default,
            "config": config,
        },
        {"event": "reported", "run": name, "state": state, "points": points, "seconds": run.seconds}
        | {"error": run.error, "test": run.test, "codes": run.codes, "worker": {"device": run.device}},
    ]


def inherit(record: Record, earlier: Record, pairs: Sequence[Pair], data: Data, confirms: bool) -> None:
    """Copy the trials that fit, with their models and their runs on fresh seeds. One event holds them all."""
    plan, before = record.history.plan, earlier.history

    def copied(old: str, new: str) -> bool:
        if found := (path := weights_path(earlier.path.parent, old)).is_file():
            write_whole(weights_path(record.path.parent, new), path.read_bytes())
        return found

    fitting, events = _fitting(before, plan, pairs, data), []
    leaders = {
        pair.label: run for run, pair in sorted(fitting, key=lambda each: each[0].order, reverse=True) if run.usable
    }
    for number, (trial, pair) in enumerate(fitting):
        is_default, name = _is_default(trial, pair, data), trial_name(number)
        # Only leaders keep their weights. Without fresh seeds a new leader's are the result, so it runs again.
        lacks_weights = leaders.get(pair.label) is trial and not copied(trial.name, name)
        events += _events(
            trial, name, number, pair, is_default, "running" if lacks_weights and not confirms else trial.state
        )
        seeds = before.rounds[-1].seeds if before.rounds and before.plan.seed == plan.seed else 0
        for index in range(seeds if trial.state == "complete" else 0):
            old, new = confirmation_name(trial.number, index), confirmation_name(number, index)
            run = before.runs.get(old)
            if run and run.state == "complete" and run.config.stop_step == trial.at_best.stop_step and copied(old, new):
                events += _events(run, new, number, pair, is_default, run.state)
    record.append("inherited", search=before.plan.id, events=events)
