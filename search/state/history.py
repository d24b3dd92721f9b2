"""The state of a search, as the events of its record build it up."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from pairsmith.core.parts.ranges import Value
from pairsmith.search.state.plan import Plan
from pairsmith.spaces.config import READOUT, Config

Event = dict[str, Any]
State = Literal["running", "complete", "pruned", "diverged", "failed"]
BASELINES = "baselines"
EXPERIMENT = "pairsmith"
RUN_NAME = re.compile(r"baselines|trial-\d+|confirm-\d+-\d+")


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
        tried = {"readouts": self.readouts} if self.readouts else {}
        return {"step": self.step, "score": self.score, "terms": self.terms, **tried}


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

    @property
    def step(self) -> int:
        return self.curve[-1].step if self.curve else 0

    @property
    def score(self) -> float | None:
        return self.best.score if self.best and self.state not in ("diverged", "failed") else None

    @property
    def params(self) -> dict[str, Value]:
        """The config's, and the readout that validation data chose at the best step."""
        tried = self.best.readouts if self.best else {}
        return self.config.params | ({READOUT: next(iter(tried))} if tried else {})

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
    """One confirmation: the finalists among the first `trials` trials, each on `seeds` fresh seeds."""

    trials: int
    finalists: tuple[int, ...]
    seeds: int

    @property
    def names(self) -> list[str]:
        return [confirmation_name(number, index) for index in range(self.seeds) for number in self.finalists]


class History:
    def __init__(self, header: Event) -> None:
        self.plan = Plan.model_validate(header["plan"])
        self.began: float = header["time"]
        self.updated = self.began
        self.runs: dict[str, Run] = {}
        self.trials: list[Run] = []
        self.rounds: list[Round] = []
        self.finished = False
        #: The hashes of the user's code that the latest runs had, and a warning for each edit among the runs.
        self.code = dict(self.plan.code)
        self.edits: list[str] = []
        #: What the user calls the search in MLflow.
        self.experiment = EXPERIMENT
        self.tags: dict[str, str] = {}
        #: How many of the first trials came from an earlier search, if it started from one.
        self.inherited: int | None = None

    def apply(self, event: Event) -> None:
        if event["event"] == "labelled":
            self.experiment, self.tags = event["experiment"], self.tags | event["tags"]
            return
        self.updated = event["time"]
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

    def _propose(self, event: Event) -> None:
        if not RUN_NAME.fullmatch(event["run"]):
            raise ValueError("A run's name becomes a file's.")
        config = Config.model_validate(event["config"])
        run = Run(event["run"], event["kind"], event["number"], config, event["is_default"], *[event["time"]] * 2)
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
        run.error, run.test = event.get("error"), event.get("test")
        if event.get("worker", {}).get("eager"):
            run.config = run.config.model_copy(update={"compiled": False})
        if used := event.get("worker", {}).get("device"):
            run.device = used if run.device in (None, used) else "cpu+cuda"

    def ended(self, name: str) -> bool:
        return name in self.runs and self.runs[name].state != "running"

    @property
    def confirmed(self) -> Round | None:
        """The latest confirmation that ran to its end."""
        return next((each for each in reversed(self.rounds) if all(map(self.ended, each.names))), None)

    def ranked_trials(self) -> list[Run]:
        """The usable trials, best validation score first."""
        return sorted((run for run in self.trials if run.usable), key=lambda run: run.order)

    def leaders(self) -> dict[str, Run]:
        """Each pair's best trial, best pair first."""
        leaders: dict[str, Run] = {}
        for run in self.ranked_trials():
            leaders.setdefault(run.config.label, run)
        return leaders
