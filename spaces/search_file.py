"""A file that holds the options of `pairsmith run`."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from pairsmith.core.datasets.reading import is_built_in
from pairsmith.spaces.documents import checked, read_document, require_version
from pairsmith.spaces.notation import parse_settings

SEARCH_FILE_FORMAT = 1
Names = str | list[str] | None


class SearchFile(BaseModel):
    """Keys are the flags' names, with - or _. Paths are relative to the file."""

    model_config = ConfigDict(extra="forbid")

    format_version: int = SEARCH_FILE_FORMAT
    data: str | None = None
    out: str | None = None
    preset: str | None = None
    tasks: Names = None
    constraints: str | list[str | list[str] | None] | None = None
    set: dict[str, Any] = {}
    trials: int | None = None
    steps: int | None = None
    confirm_seeds: int | None = None
    seed: int | None = None
    allocation: str | None = None
    metric: str | None = None
    time_budget: float | None = None
    observations: Names = None
    factors: Names = None
    label: Names = None
    domain: str | None = None
    id: str | None = None
    view: str | None = None
    time: str | None = None
    layout: str | None = None
    score: Names = None
    images: str | None = None
    window: int | None = None
    subset: int | None = None
    backbone: str | None = None
    weights: str | None = None
    image_size: int | None = None
    device: str | None = None
    workers: int | None = None
    trials_per_gpu: int | None = None
    address: str | None = None
    tracking_uri: str | None = None


def read_search_file(location: str) -> dict[str, Any]:
    """The options that the file sets."""
    document = {str(key).strip().lower().replace("-", "_"): value for key, value in read_document(location).items()}
    require_version(document.get("format_version", SEARCH_FILE_FORMAT), SEARCH_FILE_FORMAT, location)
    options = checked(SearchFile, document, location).model_dump(exclude_none=True)
    for key in ("data", "out", "weights"):
        if key in options and not is_built_in(options[key]):
            options[key] = str(Path(location).expanduser().parent / Path(options[key]).expanduser())
    return options | {"set": parse_settings(options["set"])}
