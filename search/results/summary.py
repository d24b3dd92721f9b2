"""A search's result as one typed document. JSON, tables, the report, MLflow and `Result` all show this."""

from typing import Any

from pydantic import BaseModel, Field, SkipValidation

from pairsmith.core.metrics.measure import Measure
from pairsmith.core.parts.ranges import Value
from pairsmith.search.results.intervals import Interval
from pairsmith.search.state.plan import NamedPair, SkippedPair
from pairsmith.spaces.stored import DataCard


class Seed(BaseModel):
    seed: int
    state: str
    validation: float | None
    test_mcc: float | None
    test_score: float | None
    test_metric: float | None


class Lead(BaseModel):
    """The test score that tables lead with."""

    mean: float
    interval: Interval | None
    by_seed: dict[int, float]


class Scores(BaseModel):
    """One config on fresh seeds. `test_score` and `interval` are of the summary's `headline`."""

    test_mcc: float | None = None
    test_score: float | None = None
    interval: Interval | None = None
    #: The metric that the search maximised, with its intervals over seeds and over test samples.
    test_metric: float | None = None
    metric_interval: Interval | None = None
    sample_interval: Interval | None = None
    #: The same models without a readout.
    as_trained: float | None = None
    test_r2: float | None = None
    validation: float | None = None
    test_scores: dict[str, float] = {}
    factor_mcc: dict[str, float] = {}
    correlations: list[list[float]] | None = None
    graph: list[list[list[float]]] | None = None
    seeds: list[Seed] = []
    lead: Lead | None = Field(default=None, exclude=True)


class Shared(Scores):
    params: dict[str, Value]


class PairRow(Scores, NamedPair):
    #: The names of its task and constraints. `task` and `constraint` may be the user's labels.
    parts: list[str]
    rank: int | None
    status: str
    supervised: bool
    params: dict[str, Value]
    trial: int | None
    stop_step: int | None
    cut_short: bool
    search_score: float | None
    trials: int
    states: dict[str, int]
    shared: Shared | None


class TrialRow(NamedPair):
    number: int
    params: dict[str, Value]
    state: str
    step: int
    score: float | None
    best_step: int | None
    seed: int
    default: bool
    seconds: float
    device: str | None
    error: str | None


class LostSeed(NamedPair):
    trial: int
    state: str


class Baseline(BaseModel):
    """What validation data chose for a baseline."""

    validation: float
    encoder: str
    params: dict[str, Value]


class Summary(BaseModel, arbitrary_types_allowed=True):
    best: PairRow | None
    pairs: list[PairRow]
    skipped: list[SkippedPair]
    floors: dict[str, float]
    floor_scores: dict[str, dict[str, float]]
    floor_choices: dict[str, Baseline]
    ceiling: float | None
    ceiling_scores: dict[str, float]
    baselines_error: str | None
    #: MCC, or where the data has no factors, the metric.
    headline: str
    protocol: str = "strict"
    finished: bool
    confirm_seeds: int
    lost_seeds: list[LostSeed]
    confirmed_after: int
    metric: str
    allocation: str
    shared_setting: bool
    seed: int
    steps: int
    data: DataCard
    cautions: list[str]
    versions: dict[str, str]
    trials: list[TrialRow]
    #: How many of them came from an earlier search.
    inherited: int
    #: The metric; but the headline, where an earlier release recorded no test value of that.
    lead: SkipValidation[Measure] = Field(exclude=True)
    measure: SkipValidation[Measure] = Field(exclude=True)
    #: What suggested commands call the search.
    folder: str = Field(exclude=True)

    @property
    def baselines(self) -> dict[str, float]:
        """Each baseline's leading test score."""
        return {name: scores[self.lead.key] for name, scores in self.floor_scores.items() if self.lead.key in scores}

    @property
    def upper_bound(self) -> float | None:
        return self.ceiling_scores.get(self.lead.key)

    @property
    def ranked(self) -> list[PairRow]:
        return [row for row in self.pairs if row.lead and not row.supervised]

    @property
    def axes(self) -> tuple[list[str], list[str]]:
        """The tasks and the constraints, best first."""
        return [*dict.fromkeys(row.task for row in self.pairs)], [*dict.fromkeys(row.constraint for row in self.pairs)]

    @property
    def has_readouts(self) -> bool:
        return any(row.as_trained not in (None, row.test_metric) for row in self.pairs)

    def document(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
