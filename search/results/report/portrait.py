"""What the winner's codes mean. It takes the data to find out, so a search stores it for later reports."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from pairsmith.search.results.standings import winning_run
from pairsmith.search.state.folder import portrait_path
from pairsmith.search.state.history import History


class Scatter(BaseModel):
    factor: str
    code: int
    factor_values: list[float]
    code_values: list[float]


class Traversal(BaseModel):
    code: int
    code_values: list[float]
    #: At each of those, the change of a feature in its standard deviations.
    features: dict[str, list[float]] = {}
    #: Or, where observations are frames, a picture `[height, width, RGB]` from 0 to 255.
    frames: list[list[list[list[int]]]] = []


class Portrait(BaseModel):
    scatters: list[Scatter]
    #: By feature, how far it moves each code.
    reliance: dict[str, list[float]]
    traversals: list[Traversal]


def read_portrait(history: History, folder: Path) -> Portrait | None:
    if (run := winning_run(history)) and (path := portrait_path(folder, run.name)).is_file():
        with suppress(OSError, ValidationError):
            return Portrait.model_validate_json(path.read_bytes())
    return None
