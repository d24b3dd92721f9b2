"""What a score declares about itself."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from pairsmith.core.data.truth import Truth
from pairsmith.core.metrics.scored import Scored

#: A user's metric. It scores codes `[rows, latent]`; higher is better.
Metric = Callable[[np.ndarray, Truth], float]


@dataclass(frozen=True)
class Need:
    """What the data must have for a score, in words and as a test."""

    words: str
    met: Callable[[Truth], object]


FACTORS = Need("true factors", attrgetter("names"))
LABELS = Need("labels", lambda truth: truth.labels is not None)
FACTORS_OR_LABELS = Need("true factors or labels", lambda truth: truth.names or truth.labels is not None)
NOTHING = Need("nothing", lambda truth: True)


@dataclass(frozen=True)
class Measure:
    """A score, with its names and all that tables and searches must know of it."""

    #: Its name in JSON, CSV and MLflow.
    key: str
    #: Its name in sentences and tables.
    title: str
    #: Gives None where there is nothing to measure. Scores that take more than one model's codes have no function.
    function: Callable[[Scored], float | None] | None = None
    #: Its name for `--metric`, if a search can maximise it.
    name: str | None = None
    about: str = ""
    needs: Need = FACTORS
    lower_is_better: bool = False
    bounds: tuple[float, float] = (0.0, 1.0)
    #: Whether tables give it a column. The others are named beside the winner.
    column: bool = False
    #: How often the test rows are redrawn for its interval and its chance level.
    draws: int = 20
    #: Whether it is too slow to score every readout at every evaluation.
    costly: bool = False
    #: The user's function, if it is theirs.
    own: Metric | None = None

    @classmethod
    def of_user(cls, metric: Metric) -> "Measure":
        """Return a user's function as a score, under the function's name."""

        def function(scored: Scored) -> float:
            # Copies, as the originals score every later trial.
            return float(metric(scored.codes.copy(), deepcopy(scored.truth)))

        key = getattr(metric, "__name__", type(metric).__name__).strip("<>")
        name = key.replace("_", "-")
        return cls(key, name, function, name, needs=FACTORS_OR_LABELS, bounds=(-math.inf, math.inf), own=metric)

    @property
    def uses_factors(self) -> bool:
        return self.needs.words not in (LABELS.words, NOTHING.words)

    def scores_labels(self, with_factors: object) -> bool:
        """Return whether it compares codes with labels, on data with or without factors."""
        return self.needs.words == LABELS.words or (self.own is not None and not with_factors)

    def __call__(self, scored: Scored) -> float | None:
        if self.function is None or not self.needs.met(scored.truth):
            return None
        return self.function(scored)
