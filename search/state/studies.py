"""What a record holds of the work done on a search's result. None of it changes that result."""

from typing import Any

from pydantic import BaseModel

from pairsmith.core.parts.ranges import Value
from pairsmith.search.state.plan import NamedPair
from pairsmith.spaces.config import Config


class SweepRun(BaseModel):
    """The config of trial number `trial` with another value of `param`, on one fresh seed."""

    trial: int
    param: str
    config: Config
    state: str = "running"
    validation: float | None = None
    test: dict[str, Any] = {}
    error: str | None = None
    time: float = 0.0

    @property
    def value(self) -> Value:
        return self.config.params[self.param]

    @property
    def name(self) -> str:
        return f"sweep-{self.trial} {self.param}={self.value} seed {self.config.seed}"


class RescoredRow(NamedPair):
    """The scores of one pair, as means over its seeds, or of a baseline."""

    kind: str
    seeds: int
    scores: dict[str, float]
    #: The 95% interval of its MCC.
    interval: tuple[float, float] | None


class Rescoring(BaseModel):
    """The search's models, scored against the factors of some data."""

    data: str
    fingerprint: str
    factors: list[str]
    #: How many samples with factors were scored, and how many were left out as the search had used them.
    samples: int
    left_out: int
    #: The pairs in the search's order, and then the baselines.
    rows: list[RescoredRow]
