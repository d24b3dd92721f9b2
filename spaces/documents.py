"""Reading TOML, YAML and JSON files into checked objects."""

import json
import re
import reprlib
import tomllib
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core._utils.files import existing, read_text

M = TypeVar("M", bound=BaseModel)


def _unique(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    for key in (key for key, count in Counter(key for key, _ in pairs).items() if count > 1):
        raise ValueError(f"'{key}' is given twice")
    return dict(pairs)


def _inside(value: object) -> Collection[object]:
    value = value.value if isinstance(value, yaml.CollectionNode) else value
    return value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()


def _require_small(document: object, deepest: int = limits.NESTING) -> None:
    """Walk it level by level, so that a cycle or a reference to a reference to … ends the walk."""
    level, count = [document], 0
    for _ in range(deepest):
        count += sum(len(_inside(value)) for value in level)
        if count > limits.CONFIG_VALUES:
            raise OverflowError
        level = [inner for value in level for inner in _inside(value)]
    if level:
        raise RecursionError


def _toml(text: str) -> dict[str, Any]:
    # The parser's time grows with the square of a dotted key's length.
    if re.search(r"(?m)^[^#=\n.]*(\.[^#=,\n.]*){100}", text):
        raise RecursionError
    return tomllib.loads(text)


class _Yaml(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        # Before merge keys copy what they refer to. Among nodes, a mapping takes two levels.
        _require_small(node, 2 * limits.NESTING)
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        _unique([(str(key.value), None) for key, _ in node.value])
        return super().construct_mapping(node, deep)


PARSERS = {
    ".toml": _toml,
    ".json": lambda text: json.loads(text, object_pairs_hook=_unique),
    ".yaml": lambda text: yaml.load(text, _Yaml),
    ".yml": lambda text: yaml.load(text, _Yaml),
}


def read_document(location: str | Path) -> dict[str, Any]:
    path = existing(location, "config file")
    if path.suffix.lower() not in PARSERS:
        raise InputError(f"Cannot read '{path}' as a config. Give a .toml, .yaml or .json file.")
    limits.require_within(path.stat().st_size, limits.CONFIG_BYTES, "bytes", f"'{path}'", "Is it really a config?")
    text = read_text(path)
    try:
        document = PARSERS[path.suffix.lower()](text)
        _require_small(document)
    except RecursionError:
        raise InputError(
            f"{path} is nested more than {limits.NESTING} levels deep, or refers to itself. Flatten it."
        ) from None
    except OverflowError:
        raise InputError(
            f"{path} is too large: with its references filled in, it has over {limits.CONFIG_VALUES:,} values."
        ) from None
    except (ValueError, yaml.YAMLError) as error:
        problem = " ".join(str(error).split())
        raise InputError(f"{path} is not valid {path.suffix[1:].upper()}: {problem}") from None
    if not document or not isinstance(document, dict):
        raise InputError(f"{path} must hold keys with values, such as the flags' names.")
    return document


def checked(model: type[M], document: Mapping[str, Any], where: object) -> M:
    """`document` as a `model`, or one message about the first thing that is wrong with it."""
    if model.model_config.get("extra") == "forbid":
        for key in document.keys() - model.model_fields.keys():
            raise unknown("key", key, model.model_fields, f"in {where}")
    try:
        return model.model_validate(document)
    except ValidationError as errors:
        error = errors.errors()[0]
        key = ".".join(map(str, error["loc"][:2]))
        found = "" if error["type"] == "missing" or not key else f", not {reprlib.repr(error['input'])}"
        problem = error["msg"].removeprefix("Value error, ")
        raise InputError(f"{where}: {f'{key}: ' if key else ''}{problem}{found}.") from None


def require_version(found: object, newest: int, where: object) -> None:
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{where} needs a format_version that is a whole number from 1, not {found!r}.")
    if found > newest:
        raise InputError(
            f"{where} has format version {found}, and this pairsmith reads up to {newest}. Upgrade pairsmith."
        )
