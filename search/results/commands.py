"""The `pairsmith run` command that describes a stored search."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from pairsmith.core._utils.options import options_of
from pairsmith.core.data.source import Source
from pairsmith.search.results.summary import Summary
from pairsmith.search.state.plan import Plan, PlannedPair
from pairsmith.spaces.config import NO_CONSTRAINT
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


def _space_flags(plan: Plan, changed: Changes, with_none: bool) -> Iterator[tuple[str, object]]:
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
    if with_none:
        constraints = {NO_CONSTRAINT: NO_CONSTRAINT} | constraints
    if plan.preset not in (None, "default"):
        yield "preset", plan.preset
    for name, entries in (("tasks", tasks), ("constraints", constraints)):
        if name in plan.stated or plan.preset is None or (with_none and name == "constraints"):
            yield name, ",".join(entries.values())
    yield from (("set", f"{key}={each}") for key, each in common.items() if each != str(preset.params.get(key)))


def _can_be_typed(plan: Plan, source: Source) -> bool:
    labels = [name for pair in plan.pairs for name in (pair.task, pair.constraint)]
    plain = not any(re.search(r"[,()=]|^\s|\s$", PARENTHESES.sub("_", label)) for label in labels)
    columns = [name for names in vars(source).values() if isinstance(names, tuple) for name in names]
    built_in = not plan.code and not plan.sampler and (plan.preset or "default") in PRESETS
    return plain and built_in and "," not in "".join(columns)


def run_command(plan: Plan, changed: Changes, with_none: bool = False, **more: object) -> str | None:
    """Return the command with `changed` ranges and `more` options, or None if only Python can describe the search."""
    if not (source := plan.data.source) or not source.location or not _can_be_typed(plan, source):
        return None
    flags = [
        *((each.name, getattr(source, each.name)) for each in options_of(Source)),
        *_space_flags(plan, changed, with_none),
    ]
    if plan.allocation != PRESETS[plan.preset or "default"].allocation and "allocation" not in more:
        flags.append(("allocation", plan.allocation))
    flags += [("metric", None if plan.metric == "mcc" else plan.metric), ("seed", plan.seed or None)]
    flags += [("steps", plan.steps if plan.steps_stated else None), ("no_prune", not plan.prune), *more.items()]
    return shlex.join(["pairsmith", "run", source.location, *(word for flag in flags for word in _words(*flag))])


def rerun_command(
    summary: Summary, changed: Changes | None = None, beside: str = "", with_none: bool = False, **options: object
) -> str:
    """Return the command, or else the Python, that runs the search with other `options`.

    Args:
        beside: The ending of a new folder's name. The search there keeps this one's trials where it can.
        with_none: Add each task without a constraint.
    """
    plan, folder, changed = summary.plan, summary.folder, changed or {}
    where = {"out": folder}
    if beside:
        name = Path(folder) if Path(folder).name.strip(".") else Path(folder).resolve()
        where = {"out": f"{name}-{beside}"} if plan.outdated else {"start_from": folder, "out": f"{name}-{beside}"}
    options = where | options
    if command := run_command(plan, changed, with_none, **options):
        return command
    lines = ["# with None among the space's constraints"] if with_none else []
    if ranges := {key: new for key, (_, new) in changed.items()}:
        lines.append(f"# with these in the space's params: {ranges!r}")
    keywords = ", ".join(f"{name}={value!r}" for name, value in options.items())
    return "\n".join([*lines, f"ps.tune(..., {keywords})  # the rest as before"])
