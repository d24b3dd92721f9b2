"""What a search is: everything that must stay the same when it resumes."""

import math
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from pairsmith.core.metrics.agreement import Agreement, PlainAgreement
from pairsmith.spaces.config import pair_label
from pairsmith.spaces.stored import DataCard

REDUCTION_FACTOR = 3
LOOKS_PER_TRIAL = 20
SEEDS_PER_SEARCH = 10**6
MOST_CONFIRM_SEEDS = 1000


@dataclass(frozen=True)
class Budget:
    """What may change when a search resumes."""

    trials: int
    confirm_seeds: int
    #: When to stop searching and confirm, on the clock of `time.monotonic`.
    deadline: float = math.inf


class NamedPair(BaseModel):
    task: str
    constraint: str

    @property
    def label(self) -> str:
        return pair_label(self.task, self.constraint)


class PlannedPair(NamedPair):
    #: Each parameter's value or range, as `--set` would take it.
    settings: dict[str, str]
    #: The settings that the user chose. The rest were the defaults of the release that began the search.
    stated: list[str]
    encoder: str
    supervised: bool
    #: Pairs of one group share an Optuna study and an ASHA ladder.
    group: int


class SkippedPair(NamedPair):
    reason: str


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

    @property
    def headline(self) -> str:
        """The test score that tables lead with. Only stability can run without factors."""
        return "mcc" if self.data.scorable else "stability"

    @property
    def agreement(self) -> type[PlainAgreement]:
        """What stability meant when this search began."""
        return PlainAgreement if self.versions["pairsmith"].startswith("0.2.") else Agreement

    def rungs(self, group: int) -> list[int]:
        """The steps at which ASHA judges a trial of `group`."""
        ladder = (self.first_rungs[group] * self.reduction_factor**level for level in range(64))
        return [step for step in ladder if step < self.steps]

    def looks(self, group: int) -> list[int]:
        """The steps at which a trial of `group` is scored on validation data."""
        even = (math.ceil(self.steps * (look + 1) / LOOKS_PER_TRIAL) for look in range(LOOKS_PER_TRIAL))
        return sorted({*even, *self.rungs(group)})

    def confirm_seed(self, index: int) -> int:
        return self.seed * SEEDS_PER_SEARCH + index

    def trial_seed(self, number: int) -> int:
        return self.seed * SEEDS_PER_SEARCH + MOST_CONFIRM_SEEDS + number

    def _identity(self) -> dict[str, object]:
        return {
            "the data's fingerprint": self.data.fingerprint,
            "the scored factors": [self.data.factors.index(name) for name in self.data.scored],
            "allocation": self.allocation,
            "the shared-setting column": self.shared_setting,
            "metric": self.metric,
            "seed": self.seed,
            "steps": self.steps,
            "the encoder": self.pairs[0].encoder,
        }

    def differences(self, wanted: "Plan") -> list[str]:
        """How `wanted` differs from this stored plan, in words."""
        now = wanted._identity()
        found = [f"{name} was {was}, now {now[name]}" for name, was in self._identity().items() if was != now[name]]
        before, after = ({pair.label: pair.settings for pair in plan.pairs} for plan in (self, wanted))
        found += [f"{label} is gone" for label in before if label not in after]
        found += [f"{label} is new" for label in after if label not in before]
        found += [
            f"{key} was {before[label].get(key, 'unused')}, now {after[label].get(key, 'unused')}"
            for label in before.keys() & after.keys()
            for key in before[label] | after[label]
            if before[label].get(key) != after[label].get(key)
        ]
        return list(dict.fromkeys(found))
