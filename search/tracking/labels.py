"""The experiment's name and the tags that a user gives a search."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pairsmith.core._utils.errors import InputError
from pairsmith.search.state.record import Record

Tags = Mapping[str, object] | Sequence[str] | str
OWN_TAGS = re.compile(
    r"kind|state|status|search|data|pair|table|model|error|promoted|supervised|(best|mlflow|pairsmith)\..*"
)
LONGEST = 250


def checked_experiment(name: object) -> str | None:
    if name is not None and not (
        isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= LONGEST
    ):
        raise InputError(f"experiment must be a name of 1 to {LONGEST} printable characters, not {name!r}.")
    return name


def checked_tags(given: Tags | None) -> dict[str, str]:
    """Return the tags of a mapping or of `KEY=VALUE` texts, refusing those that MLflow or pairsmith cannot take."""
    if not isinstance(given, Mapping):
        texts: Sequence[Any] = given if isinstance(given, list | tuple) else [] if given is None else [given]
        for text in (text for text in texts if not isinstance(text, str) or "=" not in text):
            raise InputError(f"A tag is KEY=VALUE, as in study=ablation, not {text!r}.")
        given = dict(str(text).split("=", 1) for text in texts)
    tags = {str(key).strip(): str(value) for key, value in given.items()}
    for key, value in tags.items():
        if not re.fullmatch(r"\w[\w\-. ]*", key) or max(len(key), len(value)) > LONGEST:
            raise InputError(
                f"MLflow cannot take the tag '{key[:40]}'. Start its key with a letter or digit, go on with those, "
                f"spaces and _-. only, and keep key and value within {LONGEST} characters."
            )
        if OWN_TAGS.fullmatch(key):
            raise InputError(f"pairsmith sets the tag '{key}' itself. Choose another key.")
    return tags


def label(record: Record, experiment: str | None, tags: Mapping[str, str]) -> None:
    """Put what is new of these in the record, so that `sync` and `ui` know them too."""
    history = record.history
    if experiment not in (None, history.experiment) or not tags.items() <= history.tags.items():
        record.append("labelled", experiment=experiment or history.experiment, tags=dict(tags))
