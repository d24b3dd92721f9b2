"""Values and ranges as people type them: `0.1`, `soap`, `loguniform(1e-3, 1)`, `choice(16, 32)`."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core.parts.ranges import Value, choice, loguniform, uniform

RANGES: dict[str, Any] = {"uniform": uniform, "loguniform": loguniform, "choice": choice}
CALL = re.compile(r"(?:ps\.)?(\w+)\s*\((.*)\)")


def _value(text: str) -> Value:
    text = text.strip().strip("'\"")
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def parse_setting(key: str, setting: object) -> object:
    """Text as the value or range that it spells. Anything else is left for the parameter to check."""
    if not isinstance(setting, str):
        return setting
    call = CALL.fullmatch(setting.strip())
    if not call:
        return _value(setting)
    name, arguments = call[1].lower(), [_value(each) for each in call[2].split(",") if each.strip()]
    if name not in RANGES:
        raise unknown("range", name, RANGES, f"for {key}")
    if name != "choice" and len(arguments) != 2:
        raise InputError(f"{key}: {name} takes two numbers, as in {name}(0.1, 0.8), not '{setting}'.")
    try:
        return RANGES[name](*arguments)
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def parse_settings(settings: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    """Settings by `<part>.<name>`. Tables nested by part, as TOML makes of dotted keys, are flattened."""
    parsed: dict[str, object] = {}
    for name, setting in settings.items():
        key = f"{prefix}{name}"
        nested = isinstance(setting, Mapping) and parse_settings(setting, f"{key}.")
        parsed |= nested or {key: parse_setting(key, setting)}
    return parsed


def parse_assignments(assignments: Iterable[str]) -> dict[str, object]:
    """`KEY=VALUE` texts as settings."""
    texts = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, as in kl.weight=0.1, not '{assignment}'.")
        texts[key.strip()] = text
    return parse_settings(texts)


def spelled(name: str, settings: Mapping[str, object]) -> str:
    """A part with settings, as people type it: `kl(weight=0.1)`."""
    return f"{name}({', '.join(f'{key}={each}' for key, each in settings.items())})" if settings else name
