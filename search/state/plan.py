"""What a search is: everything that must stay the same when it resumes.

A search resumes from what its stored plan says. So the default of each field here is what a plan meant before it had
that field, and never changes.
"""

import math
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, model_validator

from pairsmith.core.data.truth import EDITION
from pairsmith.core.metrics import scores
from pairsmith.core.metrics.measure import Measure
from pairsmith.core.parts.ranges import Value
from pairsmith.spaces.config import pair_label
from pairsmith.spaces.stored import DataCard

METRIC_CODE = "your metric"
REDUCTION_FACTOR = 3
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
    #: Pairs of one group share an Optuna study and an ASHA ladder.
    group: int

    @property
    def parts(self) -> list[str]:
        """The names of its task, and then of its constraints."""
        task, constraints = self.named or (self.task, self.constraint)
        return [task, *constraints.split("+")]


class SkippedPair(NamedPair):
    reason: str


class Rules(BaseModel):
    """How a search scores and schedules, where releases differ."""

    #: Which definitions of the scores hold; see `Truth.edition`.
    scoring: int = 2
    #: How often a trial is scored, beside its rungs.
    looks: int = 20
    #: Whether every value of a choice is tried before the sampler may repeat one.
    covers_choices: bool = False
    #: Whether a pruned trial runs to its end before it can be a finalist.
    finishes_finalists: bool = False
    #: Whether, under equal allocation, each pair's defaults are a finalist beside its best trial.
    confirms_defaults: bool = False
    #: Whether long runs are compiled without being asked to.
    compiles: bool = False


RULES = Rules(
    scoring=EDITION, looks=10, covers_choices=True, finishes_finalists=True, confirms_defaults=True, compiles=True
)


class Plan(BaseModel):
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
    cautions: list[str]
    versions: dict[str, str]
    preset: str | None = None
    #: Which of "tasks" and "constraints" the user listed. The others came from the preset.
    stated: list[str] = []
    #: The class of the user's Optuna sampler.
    sampler: str | None = None
    prune: bool = True
    rules: Rules = Rules()
    #: The first trials, each as its pair's label and its values.
    portfolio: list[tuple[str, dict[str, Value]]] = []
    #: A hash of each of the user's own parts, and of their metric.
    code: dict[str, str] = {}

    @model_validator(mode="after")
    def _as_meant_then(self) -> "Plan":
        if "rules" not in self.model_fields_set and self.versions["pairsmith"].startswith("0.2."):
            self.rules = Rules(scoring=1)
        return self

    @property
    def measure(self) -> Measure:
        return scores.described(self.metric, own=METRIC_CODE in self.code)

    @property
    def headline(self) -> Measure:
        """MCC, wherever the data has factors."""
        return scores.mcc if self.data.scorable else self.measure

    def rungs(self, group: int) -> list[int]:
        """The steps at which ASHA judges a trial of `group`."""
        ladder = (self.first_rungs[group] * self.reduction_factor**level for level in range(64))
        return [step for step in ladder if step < self.steps]

    def looks(self, group: int) -> list[int]:
        """The steps at which a trial of `group` is scored on validation data."""
        even = (math.ceil(self.steps * (look + 1) / self.rules.looks) for look in range(self.rules.looks))
        return sorted({*even, *self.rungs(group)})

    def confirm_seed(self, index: int) -> int:
        return self.seed * SEEDS_PER_SEARCH + index

    def trial_seed(self, number: int) -> int:
        return self.seed * SEEDS_PER_SEARCH + MOST_CONFIRM_SEEDS + number
