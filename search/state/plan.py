"""What a search is: everything that must stay the same when it resumes."""

import math
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field

from pairsmith.core.metrics import scores
from pairsmith.core.metrics.dimension import Dimension
from pairsmith.core.metrics.measure import Measure
from pairsmith.core.parts.ranges import Value
from pairsmith.spaces.config import pair_label
from pairsmith.spaces.stored import DataCard

METRIC_CODE = "your metric"
#: On recorded curves, this and a first rung at 15% saved 60% of the steps, and lost at most 0.002 of test MCC.
REDUCTION_FACTOR = 3
#: How often a trial is scored on validation data, beside its rungs.
EVALUATIONS = 10
SEEDS_PER_SEARCH = 10**6
MOST_CONFIRM_SEEDS = 1000


@dataclass(frozen=True)
class Budget:
    """What may change when a search resumes."""

    trials: int
    confirm_seeds: int
    #: When to stop searching and confirm, on the clock of `time.monotonic`.
    deadline: float = math.inf
    compile: str = "auto"


class NamedPair(BaseModel):
    task: str
    constraint: str

    @property
    def label(self) -> str:
        return pair_label(self.task, self.constraint)


class PlannedPair(NamedPair):
    #: The names of its task and constraints, where `task` and `constraint` are labels.
    named: tuple[str, str] | None = None
    #: Each parameter's value or range, as `--set` would take it.
    settings: dict[str, str]
    #: The settings that the user chose. The rest were the defaults of the release that began the search.
    stated: list[str]
    #: The values of the pair's first trial, unless it is in the plan's `portfolio`.
    defaults: dict[str, Value] = {}
    encoder: str
    supervised: bool
    #: Pairs of one group share an Optuna study and ASHA's rungs.
    group: int

    @property
    def parts(self) -> list[str]:
        """The names of its task, and then of its constraints."""
        task, constraints = self.named or (self.task, self.constraint)
        return [task, *constraints.split("+")]


class SkippedPair(NamedPair):
    reason: str


class Plan(BaseModel, validate_by_name=True, serialize_by_alias=True):
    id: str
    data: DataCard
    pairs: list[PlannedPair]
    skipped: list[SkippedPair]
    allocation: Literal["joint", "equal"]
    shared_setting: bool
    metric: str
    seed: int
    steps: int
    steps_stated: bool
    #: The step of each group's first rung.
    first_rungs: list[int]
    reduction_factor: int = REDUCTION_FACTOR
    #: Warnings about the data.
    warnings: list[str] = Field(validation_alias="cautions", serialization_alias="cautions")
    versions: dict[str, str]
    preset: str | None = None
    #: Which of "tasks" and "constraints" the user listed. The others came from the preset.
    stated: list[str] = []
    #: The class of the user's Optuna sampler.
    sampler: str | None = None
    prune: bool = True
    #: Why the recorded scores cannot stand beside new ones, if they cannot. The migration of older records says so.
    outdated: str | None = None
    #: False for searches of older releases, whose tables go on showing the intervals that they showed.
    intervals_cover_samples: bool = True
    #: The first trials, each as its pair's label and its values.
    portfolio: list[tuple[str, dict[str, Value]]] = []
    #: A hash of each of the user's own parts, and of their metric.
    code: dict[str, str] = {}
    #: Where neither factors nor the user gave the number of codes, the estimates that it comes from.
    dimension: Dimension | None = None

    @property
    def measure(self) -> Measure:
        return scores.described(self.metric, own=METRIC_CODE in self.code)

    @property
    def headline(self) -> Measure:
        """MCC, wherever the data has factors."""
        return scores.mcc if self.data.scorable else self.measure

    @property
    def supervised(self) -> set[str]:
        """The labels of the pairs that train on what they are scored by, and so cannot win."""
        return {pair.label for pair in self.pairs if pair.supervised}

    def rungs(self, group: int) -> list[int]:
        """Return the steps at which ASHA judges a trial of `group`."""
        steps = (self.first_rungs[group] * self.reduction_factor**level for level in range(64))
        return [step for step in steps if step < self.steps]

    def evaluations(self, group: int) -> list[int]:
        """Return the steps at which a trial of `group` is scored on validation data."""
        even = (math.ceil(self.steps * (index + 1) / EVALUATIONS) for index in range(EVALUATIONS))
        return sorted({*even, *self.rungs(group)})

    def confirm_seed(self, index: int) -> int:
        return self.seed * SEEDS_PER_SEARCH + index

    def sweep_seed(self, index: int) -> int:
        """Return a seed that had no part in choosing the winner."""
        return (self.seed + 1) * SEEDS_PER_SEARCH - MOST_CONFIRM_SEEDS + index

    def trial_seed(self, number: int) -> int:
        return self.seed * SEEDS_PER_SEARCH + MOST_CONFIRM_SEEDS + number
