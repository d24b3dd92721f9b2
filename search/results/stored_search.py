"""All that a search's folder holds for its readers.

The meaning of the winner's codes is stored in the folder, so that a later report needs no data.
"""

import io
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel, ValidationError

from pairsmith.search.results.summarising import summarise
from pairsmith.search.results.summary import Summary
from pairsmith.search.state.folder import description_path
from pairsmith.search.state.history import History


class Strip(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    """Square pictures side by side."""

    png: bytes
    #: Places on it, `[picture][keypoint][row, column]`, in its pixels.
    keypoints: list[list[list[float]]] = []

    def pixels(self) -> np.ndarray:
        return np.asarray(Image.open(io.BytesIO(self.png), formats=["PNG"]))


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


class CodeDescription(BaseModel):
    scatters: list[Scatter] = []
    #: By feature, how far it moves each code.
    reliance: dict[str, list[float]] = {}
    #: For each code, the features that move it most.
    movers: list[list[str]] = []
    traversals: list[Traversal] = []
    #: By code, real images from its low to its high values.
    images: dict[int, Strip] = {}
    keypoints: Strip | None = None


@dataclass(frozen=True)
class StoredSearch:
    """What answers and figures draw on: the record, its summary, and the description of the winner's codes."""

    history: History
    summary: Summary
    codes: CodeDescription

    @classmethod
    def of(cls, history: History, folder: Path, summary: Summary | None = None) -> "StoredSearch":
        """Without a `summary`, one is made whose suggested commands name `folder` as it is given here."""
        summary, codes = summary or summarise(history, str(folder)), CodeDescription()
        if summary.best and summary.best.run and (path := description_path(folder, summary.best.run)).is_file():
            with suppress(OSError, ValidationError):
                codes = CodeDescription.model_validate_json(path.read_bytes())
        return cls(history, summary, codes)
