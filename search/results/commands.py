"""The `pairsmith run` command that describes a stored search."""

import re
import shlex
from collections.abc import Iterator, Mapping

from pairsmith.core._utils.options import options_of
from pairsmith.core.data.source import Source
from pairsmith.search.state.plan import Plan, PlannedPair
from pairsmith.spaces.notation import spelled
from pairsmith.spaces.presets import PRESETS

PARENTHESES = re.compile(r"\((?:[^()]|\([^()]*\))*\)")
#: By parameter, the range that it had and the one that it is to have.
Changes = Mapping[str, tuple[str, str]]


def _words(name: str, value: object) -> list[str]:
    flag = f"--{name.replace('_', '-')}"
    if value in (None, (), "") or isinstance(value, bool):
        return [flag] if value is True else []
    return [flag, ",".join(value) if isinstance(value, tuple) else str(value)]


def _stated(pair: PlannedPair, changed: Changes) -> dict[str, str]:
    """Return the settings that the user gave a pair, with `changed` ranges. One that sets it apart stays as it is."""
    stated = {key: pair.settings[key] for key in pair.stated if key in pair.settings}
    return stated | {
        key: new for key, (old, new) in changed.items() if key in pair.settings and stated.get(key, old) == old
    }


def _entry(label: str, names: list[str], settings: Mapping[str, str]) -> str:
    def own(name: str) -> dict[str, str]:
        return {
            key.rpartition(".")[2]: each for key, each in sorted(settings.items()) if key.rpartition(".")[0] == name
        }

    text = "+".join(spelled(name, own(name)) for name in names)
    return text if label == "+".join(names) else f"{label}={text}"


def _space_flags(plan: Plan, changed: Changes) -> Iterator[tuple[str, object]]:
    preset, stated = PRESETS[plan.preset or "default"], [_stated(pair, changed) for pair in plan.pairs]
    values: dict[str, set[str | None]] = {}
    for pair, own in zip(plan.pairs, stated, strict=True):
        for key in pair.settings:
            values.setdefault(key, set()).add(own.get(key))
    common = {key: each for key, (each, *others) in values.items() if each is not None and not others}
    tasks, constraints = {}, {}
    for pair, own in zip(plan.pairs, stated, strict=True):
        rest = {key: each for key, each in own.items() if key not in common}
        tasks[pair.task] = _entry(pair.task, pair.parts[:1], rest)
        constraints[pair.constraint] = _entry(pair.constraint, pair.parts[1:], rest)
    if plan.preset not in (None, "default"):
        yield "preset", plan.preset
    for name, entries in (("tasks", tasks), ("constraints", constraints)):
        if name in plan.stated or plan.preset is None:
            yield name, ",".join(entries.values())
    yield from (("set", f"{key}={each}") for key, each in common.items() if each != str(preset.params.get(key)))
    if plan.allocation != preset.allocation:
        yield "allocation", plan.allocation


def _can_be_typed(plan: Plan, source: Source) -> bool:
    labels = [name for pair in plan.pairs for name in (pair.task, pair.constraint)]
    plain = not any(re.search(r"[,()=]|^\s|\s$", PARENTHESES.sub("_", label)) for label in labels)
    columns = [name for names in vars(source).values() if isinstance(names, tuple) for name in names]
    built_in = not plan.code and not plan.sampler and (plan.preset or "default") in PRESETS
    return plain and built_in and "," not in "".join(columns)


def run_command(plan: Plan, changed: Changes, **more: object) -> str | None:
    """Return the command with `changed` ranges and `more` options, or None if only Python can describe the search."""
    if not (source := plan.data.source) or not source.location or not _can_be_typed(plan, source):
        return None
    flags = [*((each.name, getattr(source, each.name)) for each in options_of(Source)), *_space_flags(plan, changed)]
    flags += [("metric", None if plan.metric == "mcc" else plan.metric), ("seed", plan.seed or None)]
    flags += [("steps", plan.steps if plan.steps_stated else None), ("no_prune", not plan.prune), *more.items()]
    return shlex.join(["pairsmith", "run", source.location, *(word for flag in flags for word in _words(*flag))])
