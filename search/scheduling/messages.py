"""What the scheduler asks of a worker, and what it hears back."""

import math
from dataclasses import dataclass, field
from typing import Any

from pairsmith.search.state.history import Point, State
from pairsmith.spaces.config import Config

#: How often a job is tried again after its worker was lost.
RETRIES = 2


@dataclass(frozen=True, repr=False)
class Job:
    name: str
    kind: str
    config: Config
    #: The steps at which the model is scored on validation data.
    evaluations: list[int]
    #: Those of them after which the scheduler may stop the job, and so must be asked.
    decisions: list[int]
    #: The score to beat before weights are worth sending; a resumed trial has one.
    best: float = -math.inf
    checkpoint: bytes | None = None

    def __repr__(self) -> str:
        return self.name


@dataclass(repr=False)
class Report:
    state: State = "running"
    points: list[Point] = field(default_factory=list)
    steps_done: int = 0
    seconds: float = 0.0
    #: The part of `seconds` that went into training steps.
    training: float = 0.0
    error: str | None = None
    test: dict[str, Any] | None = None
    codes: list[list[float]] | None = None
    weights: bytes | None = None
    #: The weights of each baseline.
    baselines: dict[str, bytes] = field(default_factory=dict)
    checkpoint: bytes | None = None
    worker: dict[str, Any] = field(default_factory=dict)
    #: Whether it failed for want of a GPU's memory.
    out_of_memory: bool = False
    #: Why it did not get the compiled step that its config asks for.
    why_eager: str | None = None

    @classmethod
    def of_lost_worker(cls, reason: str) -> "Report":
        return cls("failed", error=f"Its worker was lost {RETRIES + 1} times: {reason}")
