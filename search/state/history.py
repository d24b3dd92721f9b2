"""The state of a search, as the events of its record build it up."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import BaseModel

from pairsmith.core.parts.ranges import Value
from pairsmith.search.state.plan import NamedPair, Plan
from pairsmith.spaces.config import READOUT, Config

Event = dict[str, Any]
State = Literal["running", "complete", "pruned", "diverged", "failed"]
BASELINES = "baselines"
EXPERIMENT = "pairsmith"
RUN_NAME = re.compile(r"baselines|trial-\d+|confirm-\d+-\d+")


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


def trial_name(number: int) -> str:
    return f"trial-{number}"


def confirmation_name(number: int, seed_index: int) -> str:
    return f"confirm-{number}-{seed_index}"


@dataclass(frozen=True)
class Point:
    """A validation score, with the mean of each loss term since the point before."""

    step: int
    score: float
    terms: dict[str, float]
    #: Where several readouts were tried, the score of each. The chosen one comes first.
    readouts: dict[str, float] = field(default_factory=dict)
    #: When it was recorded.
    time: float = 0.0

    def stored(self) -> dict[str, Any]:
        stored: dict[str, Any] = {"step": self.step, "score": self.score, "terms": self.terms}
        if self.readouts:
            stored["readouts"] = self.readouts
        return stored


@dataclass
class Run:
    """A search trial, one confirmation seed of a trial, or the baselines."""

    name: str
    kind: Literal["trial", "confirmation", "baselines"]
    number: int
    config: Config
    is_default: bool
    began: float
    updated: float
    state: State = "running"
    curve: list[Point] = field(default_factory=list)
    seconds: float = 0.0
    error: str | None = None
    #: Scores on the test split. Search trials never have any.
    test: dict[str, Any] | None = None
    #: "cpu", "cuda", or "cpu+cuda" if it was resumed on the other. Older records may not say.
    device: str | None = None
    #: The earliest best point of a trial; the last point of a confirmation, which has no choice.
    best: Point | None = None
    #: Whether this is a pruned trial that became a finalist, and so was taken up again and run to its end.
    promoted: bool = False
    #: The steps trained so far, including any since the last evaluation.
    steps_done: int = 0
    #: A fresh seed's codes of a few rows, `[rows][latent]`. All runs have the same rows, so seeds can be compared.
    codes: list[list[float]] | None = None

    @property
    def step(self) -> int:
        return self.curve[-1].step if self.curve else 0

    @property
    def score(self) -> float | None:
        return self.best.score if self.best and self.state not in ("diverged", "failed") else None

    @property
    def params(self) -> dict[str, Value]:
        """The config's, and the readout that validation data chose at the best step."""
        params = dict(self.config.params)
        if self.best and self.best.readouts:
            params[READOUT] = next(iter(self.best.readouts))
        return params

    @property
    def at_best(self) -> Config:
        """The config that trains this run's best model."""
        assert self.best is not None
        return self.config.model_copy(update={"params": self.params, "stop_step": self.best.step})

    @property
    def usable(self) -> bool:
        return self.state in ("complete", "pruned")

    @property
    def order(self) -> tuple[float, int]:
        """Sorts the best first."""
        return -(self.score or 0.0), self.number


@dataclass(frozen=True)
class Round:
    """One retraining on fresh seeds: the finalists among the first `trials` trials, each on up to `seeds` seeds."""

    trials: int
    finalists: tuple[int, ...]
    seeds: int
    #: The finalists that were dropped from the race, each with the number of seeds that it had by then.
    dropped: dict[int, int] = field(default_factory=dict, compare=False)

    def seeds_of(self, number: int) -> int:
        return self.dropped.get(number, self.seeds)

    @property
    def names(self) -> list[str]:
        """The names of the runs that count."""
        return [confirmation_name(number, index) for number in self.finalists for index in range(self.seeds_of(number))]


class History:
    def __init__(self, header: Event) -> None:
        self.plan = Plan.model_validate(header["plan"])
        self.began: float = header["time"]
        self.updated = self.began
        self.runs: dict[str, Run] = {}
        self.trials: list[Run] = []
        self.rounds: list[Round] = []
        self.finished = False
        #: The hashes of the user's code that the latest runs had.
        self.code = dict(self.plan.code)
        #: Warnings about the runs, such as that the user's code was edited among them.
        self.edits: list[str] = []
        #: What the user calls the search in MLflow.
        self.experiment = EXPERIMENT
        self.tags: dict[str, str] = {}
        #: How many of the first trials came from an earlier search, if it started from one.
        self.inherited: int | None = None
        #: The backend and the device that the search finished on.
        self.hardware: dict[str, str] = {}
        self.sweep_runs: dict[str, SweepRun] = {}
        #: The latest scoring of the search's models against other factors.
        self.rescoring: Rescoring | None = None

    def apply(self, event: Event) -> None:
        if event["event"] == "labelled":
            self.experiment, self.tags = event["experiment"], self.tags | event["tags"]
            return
        if "warning" in event:
            self.edits.append(event["warning"])
        self.updated = event["time"]
        if event["event"] not in ("swept", "rescored"):
            self.finished = event["event"] == "finished"
        if event["event"] == "proposed":
            self._propose(event)
        elif event["event"] == "reported":
            self._report(event)
        elif event["event"] == "inherited":
            for each in event["events"]:
                self.apply(each | {"time": event["time"]})
            self.inherited = len(self.trials)
        elif event["event"] == "promoted":
            run = self.runs[event["run"]]
            run.state, run.promoted = "running", True
        elif event["event"] == "edited":
            self.code |= event["code"]
            self.edits += [
                f"The code of {name} was edited after {len(self.trials)} trials, so results mix the two versions."
                for name in event["mixed"]
            ]
        elif event["event"] == "finalists":
            self.rounds.append(Round(event["trials"], tuple(event["finalists"]), event["seeds"]))
        elif event["event"] == "raced":
            self.rounds[-1] = replace(self.rounds[-1], dropped=dict(event["dropped"]))
        elif event["event"] == "finished":
            self.hardware = event.get("hardware", {})
        elif event["event"] == "swept":
            swept = SweepRun.model_validate(event)
            self.sweep_runs[swept.name] = swept
        elif event["event"] == "rescored":
            self.rescoring = Rescoring.model_validate(event)

    def _propose(self, event: Event) -> None:
        if not RUN_NAME.fullmatch(event["run"]):
            raise ValueError("A run's name becomes a file's.")
        config = Config.model_validate(event["config"])
        now = event["time"]
        run = Run(event["run"], event["kind"], event["number"], config, event["is_default"], began=now, updated=now)
        self.runs[run.name] = run
        if run.kind == "trial":
            self.trials.append(run)

    def _report(self, event: Event) -> None:
        run = self.runs[event["run"]]
        for point in (Point(**point, time=event["time"]) for point in event["points"]):
            run.curve.append(point)
            if run.best is None or run.kind != "trial" or point.score > run.best.score:
                run.best = point
        run.state, run.updated = event["state"], event["time"]
        run.seconds += event["seconds"]
        run.steps_done = max(run.step, event.get("steps_done", 0))
        run.error, run.test, run.codes = event.get("error"), event.get("test"), event.get("codes")
        if event.get("worker", {}).get("eager"):
            run.config = run.config.model_copy(update={"compiled": False})
        if used := event.get("worker", {}).get("device"):
            run.device = used if run.device in (None, used) else "cpu+cuda"

    def ended(self, name: str) -> bool:
        return name in self.runs and self.runs[name].state != "running"

    def has_outcome(self, name: str) -> bool:
        """Return whether the run has ended of its own accord, well or badly."""
        return self.ended(name) and self.runs[name].state != "pruned"

    @property
    def confirmed(self) -> Round | None:
        """The latest retraining that ran to its end."""
        return next((each for each in reversed(self.rounds) if all(map(self.has_outcome, each.names))), None)

    def covers(self, trials: int, seeds: int) -> bool:
        """Return whether the search is finished, with at least so many trials and fresh seeds."""
        latest = self.confirmed
        had = latest.seeds if latest and latest.trials == len(self.trials) else 0
        return self.finished and trials <= len(self.trials) and seeds <= had

    def ranked_trials(self) -> list[Run]:
        """Return the usable trials, best validation score first."""
        return sorted((run for run in self.trials if run.usable), key=lambda run: run.order)

    def leaders(self) -> dict[str, Run]:
        """Return each pair's best trial, best pair first."""
        leaders: dict[str, Run] = {}
        for run in self.ranked_trials():
            leaders.setdefault(run.config.label, run)
        return leaders
