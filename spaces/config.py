"""One fully specified training run, and its JSON form."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from pairsmith.core.parts.ranges import Value

NO_CONSTRAINT = "none"
DEFAULT_ENCODER = "mlp"
#: The one parameter that a trial chooses itself. Its config lacks it until then.
READOUT = "readout.kind"


def constraint_label(names: Sequence[str]) -> str:
    return "+".join(names) or NO_CONSTRAINT


def pair_label(task: str, constraint: str) -> str:
    return f"{task} × {constraint}"


class Config(BaseModel):
    """A pair with a value for each parameter: all that it takes to train one model.

    Attributes:
        task, constraints, encoder: The parts, by name.
        params: Values by `<part>.<name>`. Those left out take their defaults.
        seed: Decides the first weights and every random draw.
        steps: The step budget, which schedules span.
        stop_step: Where training ends, if that is before `steps`.
        compiled: Whether a GPU may replay the step as a CUDA graph. A CPU takes no notice of it.
        labels: What tables call the task and the constraints, if not by their names.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    task: str
    constraints: tuple[str, ...] = ()
    encoder: str = DEFAULT_ENCODER
    params: dict[str, Value] = {}
    seed: int = Field(default=0, ge=0, lt=2**63)
    steps: int = Field(ge=1)
    stop_step: int | None = Field(default=None, ge=1)
    compiled: bool = True
    labels: tuple[str, str] | None = None

    @field_validator("params", mode="before")
    @classmethod
    def _plain_numbers(cls, params: Any) -> Any:
        """NumPy's 1 would otherwise become true."""
        if not isinstance(params, dict):
            return params
        return {key: value.item() if isinstance(value, np.generic) else value for key, value in params.items()}

    @model_validator(mode="after")
    def _stops_within_budget(self) -> "Config":
        if self.last_step > self.steps:
            raise ValueError(f"stop_step ({self.stop_step}) must not exceed steps ({self.steps})")
        return self

    @property
    def last_step(self) -> int:
        return self.stop_step or self.steps

    @property
    def constraint(self) -> str:
        return constraint_label(self.constraints)

    @property
    def names(self) -> dict[str, str]:
        """What tables call its "task" and its "constraint"."""
        return dict(zip(("task", "constraint"), self.labels or (self.task, self.constraint), strict=True))

    @property
    def label(self) -> str:
        return pair_label(**self.names)
