"""A search's result as one typed document. Tables, JSON, the report, comparisons and MLflow are views of it."""

from typing import Any, Literal

from pydantic import BaseModel, Field, SkipValidation

from pairsmith.core.metrics.measure import Measure
from pairsmith.core.parts.ranges import Value
from pairsmith.search.results.estimate import Estimate, Interval
from pairsmith.search.state.plan import NamedPair, Plan
from pairsmith.spaces.stored import StoredConfig


class Seed(BaseModel):
    seed: int
    state: str
    validation: float | None
    test_mcc: float | None
    test_score: float | None
    test_metric: float | None


class Scores(BaseModel):
    """One config on fresh seeds."""

    test_mcc: float | None = None
    #: MCC, or where the data has no factors, the metric.
    test_score: float | None = None
    interval: Interval | None = None
    #: The metric that the search maximised, its interval, and the part of that which the test sample alone causes.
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
    #: The test score that tables show.
    estimate: SkipValidation[Estimate | None] = Field(default=None, exclude=True)


class Shared(Scores):
    params: dict[str, Value]


class PairRow(Scores, NamedPair):
    #: The names of its task and constraints. `task` and `constraint` may be the user's labels.
    parts: list[str]
    #: Its position by validation data.
    rank: int | None
    #: The place that tables give it, which pairs share if they cannot be told apart. A dropped pair has none.
    place: int | None = None
    tied: bool = False
    #: Whether it got fewer seeds than the winner, as validation data showed that it could not win.
    dropped: bool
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
    #: The run that trained the model which stands for this pair, and the config that goes with that model.
    run: str | None = Field(exclude=True)
    config: StoredConfig | None = Field(exclude=True)

    @property
    def place_text(self) -> str:
        return f"{self.place}=" if self.tied else str(self.place or "")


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


class Choice(BaseModel):
    """What validation data chose for a baseline."""

    validation: float
    encoder: str
    params: dict[str, Value]


class Reference(BaseModel):
    """Something that the pairs are measured against."""

    kind: Literal["baseline", "upper-bound", "chance"]
    name: str
    title: str
    scores: dict[str, float]
    #: The one of `scores` that tables show.
    score: float
    choice: Choice | None = None

    @property
    def label(self) -> str:
        return f"baseline: {self.title}" if self.kind == "baseline" else self.title


class Summary(BaseModel, arbitrary_types_allowed=True):
    pairs: list[PairRow]
    chance: float | None
    baselines_error: str | None
    protocol: str = "strict"
    finished: bool
    confirm_seeds: int
    lost_seeds: list[LostSeed]
    confirmed_after: int
    warnings: list[str] = Field(serialization_alias="cautions")
    trials: list[TrialRow]
    #: How many of them came from an earlier search.
    inherited: int
    references: list[Reference] = Field(exclude=True)
    plan: Plan = Field(exclude=True)
    #: The score that tables show: the metric, or MCC where the record has no test value of that.
    shown: SkipValidation[Measure] = Field(exclude=True)
    #: What suggested commands call the search.
    folder: str = Field(exclude=True)

    @property
    def best(self) -> PairRow | None:
        return self.pairs[0] if self.pairs[0].rank else None

    @property
    def baselines(self) -> list[Reference]:
        return [each for each in self.references if each.kind == "baseline"]

    @property
    def upper_bound(self) -> Reference | None:
        return next((each for each in self.references if each.kind == "upper-bound"), None)

    @property
    def estimates(self) -> dict[str, Estimate]:
        """The test score of each ranked pair that has one, by label, winner first."""
        return {row.label: row.estimate for row in self.pairs if row.estimate and not row.supervised}

    @property
    def leads(self) -> dict[str, Estimate]:
        """The winner's test score less that of each other pair with which it shares two or more seeds."""
        labels, estimates = list(self.estimates), self.estimates
        differences = {label: estimates[labels[0]].minus(estimates[label]) for label in labels[1:]}
        return {label: each for label, each in differences.items() if each.interval}

    @property
    def tied_with_best(self) -> list[str]:
        return [row.label for row in self.pairs[1:] if row.place == 1]

    @property
    def axes(self) -> tuple[list[str], list[str]]:
        """The tasks and the constraints, best first."""
        return [*dict.fromkeys(row.task for row in self.pairs)], [*dict.fromkeys(row.constraint for row in self.pairs)]

    @property
    def has_readouts(self) -> bool:
        return any(row.as_trained not in (None, row.test_metric) for row in self.pairs)

    def document(self) -> dict[str, Any]:
        """Return the JSON document, whose keys call a baseline a floor, and the upper bound the ceiling."""
        plan, bound = self.plan, self.upper_bound.scores if self.upper_bound else {}
        of_plan = {"skipped", "metric", "allocation", "shared_setting", "seed", "steps", "data", "versions"}
        of_plan.add("dimension")
        scores = {each.name: dict(each.scores) for each in self.baselines}
        for each in scores.values():
            if plan.measure.key in each:
                each[plan.metric] = each[plan.measure.key]
        return {
            "best": self.best and self.best.model_dump(mode="json"),
            "headline": plan.headline.key,
            "floors": {name: each[plan.headline.key] for name, each in scores.items()},
            "floor_scores": scores,
            "floor_choices": {each.name: each.choice.model_dump() for each in self.baselines if each.choice},
            "ceiling": bound.get("mcc"),
            "ceiling_scores": bound,
            **plan.model_dump(mode="json", include=of_plan),
            **self.model_dump(mode="json", by_alias=True),
        }
