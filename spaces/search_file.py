"""A file that holds the options of `pairsmith run`."""

from pathlib import Path
from typing import Any

from pydantic import ConfigDict, create_model

from pairsmith.core._utils.options import options_of
from pairsmith.core.data.source import Source
from pairsmith.core.datasets.reading import is_built_in
from pairsmith.spaces.documents import checked, read_document, require_version
from pairsmith.spaces.notation import parse_settings
from pairsmith.spaces.options import SpaceOptions, TuneOptions

SEARCH_FILE_FORMAT = 1
OPTIONS = options_of(SpaceOptions, TuneOptions, Source)
KEYS: dict[str, Any] = {"format_version": (int, SEARCH_FILE_FORMAT), "data": (str | None, None)}
KEYS |= {"set": (dict[str, Any], {}), "tags": (dict[str, Any] | None, None)}
KEYS |= {each.name: (each.accepts, None) for each in OPTIONS}
SearchFile = create_model("SearchFile", __config__=ConfigDict(extra="forbid"), **KEYS)


def read_search_file(location: str) -> dict[str, Any]:
    """The options that the file sets. Keys are the flags' names, with - or _. Paths are relative to the file."""
    document = {str(key).strip().lower().replace("-", "_"): value for key, value in read_document(location).items()}
    require_version(document.get("format_version", SEARCH_FILE_FORMAT), SEARCH_FILE_FORMAT, location)
    for switch in (each.name for each in OPTIONS if each.accepts == bool | None and each.name not in document):
        if isinstance(document.get(f"no_{switch}"), bool):
            document[switch] = not document.pop(f"no_{switch}")
    options = {key: value for key, value in checked(SearchFile, document, location) if value is not None}
    for key in ("data", *(each.name for each in OPTIONS if each.metavar in ("DIR", "PATH"))):
        if key in options and not is_built_in(str(options[key])):
            options[key] = str(Path(location).expanduser().parent / Path(options[key]).expanduser())
    return options | {"set": parse_settings(options["set"])}
