"""Scoring models on held-out data. Validation scores may choose; test scores may not."""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from pairsmith.core.data.dataset import Data
from pairsmith.core.data.statistics import standardise
from pairsmith.core.data.truth import Truth, scored_rows
from pairsmith.core.metrics import probe, scores
from pairsmith.core.metrics.agreement import Agreement, informative
from pairsmith.core.metrics.measure import Measure
from pairsmith.core.metrics.scored import Scored
from pairsmith.core.metrics.scoring import published_scores
from pairsmith.trials.training.codes import CodeCache, Diverged
from pairsmith.trials.training.randomness import one_thread_everywhere

AGREEMENT_ROWS = 2000
FITTING_ROWS = 3000
FITTING_VALUES = 2**23
PROBE_ROWS = 5000
RESAMPLES = 10
QUICK_RESAMPLES = 50


def _some(count: int, most: int) -> np.ndarray:
    return np.random.RandomState(0).permutation(count)[:most]


class Evaluator:
    """Scores the coders of one config: one, or under stability one for each seed, of which the first is the model."""

    def __init__(self, data: Data, metric: Measure = scores.mcc) -> None:
        self.data, self.metric = data, metric
        self.rows: Callable[[str], tuple[np.ndarray, Truth]] = cache(self._rows)
        self.agreement: Callable[[str], tuple[np.ndarray, Agreement]] = cache(self._agreement)

    @property
    def compares_seeds(self) -> bool:
        return self.metric.name == scores.stability.name

    @property
    def picks(self) -> bool:
        """Whether true factors may pick among codes."""
        return self.metric.uses_factors and bool(self.data.has_factors.any())

    def by(self, metric: Measure) -> "Evaluator":
        return Evaluator(self.data, metric)

    @cached_property
    def fitting(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The training samples that readouts are fitted on: as raw rows, standardised, and their domains."""
        data, train = self.data, self.data.splits.train
        rows = min(FITTING_ROWS, max(FITTING_VALUES // data.features, FITTING_ROWS // 10))
        samples = train[_some(len(train), max(rows // data.slots, 2))]
        raw = data.x[samples].reshape(-1, data.features)
        standardised = standardise(raw).astype(np.float32).reshape(len(samples), data.slots, -1)
        return raw, standardised, None if data.domains is None else data.domains[samples]

    def _rows(self, split: str) -> tuple[np.ndarray, Truth]:
        return scored_rows(self.data, getattr(self.data.splits, split))

    def _agreement(self, split: str) -> tuple[np.ndarray, Agreement]:
        """Raw rows of a split, with or without factors, and what scores the agreement of their codes."""
        data, samples = self.data, getattr(self.data.splits, split)
        if split == "validation" and data.has_factors.any() and not data.has_factors.any(1).all():
            # Only labelled samples are held out, and they may be too few to correlate.
            spare = np.random.RandomState(0).permutation(data.splits.train)
            samples = np.concatenate([samples, spare[: max(AGREEMENT_ROWS // data.slots - len(samples), 0)]])
        rows = data.x[samples].reshape(-1, data.features)
        rows = rows[_some(len(rows), AGREEMENT_ROWS)]
        return rows, Agreement(rows)

    @cached_property
    def _probe_rows(self) -> tuple[np.ndarray, np.ndarray] | None:
        data = self.data
        index, slots = np.nonzero(data.has_label[data.splits.train])
        if data.labels is None or not len(index):
            return None
        kept = _some(len(index), PROBE_ROWS)
        at = data.splits.train[index[kept]], slots[kept]
        return data.x[at], data.labels[at]

    def _scored(self, coder: CodeCache, split: str, graph: np.ndarray | None = None) -> Scored:
        (rows, truth), known = self.rows(split), self._probe_rows
        fitted = known and cache(lambda: probe.fit(coder(known[0]), known[1]))
        return Scored(coder(rows), truth, graph, fitted and (lambda codes: fitted()(codes)))

    def score(self, coders: Sequence[CodeCache], split: str = "validation") -> float:
        """The metric. On the validation split, it is the only score that a search sees."""
        if self.compares_seeds:
            rows, agreement = self.agreement(split)
            return agreement([informative(coder(rows), coder.noise(rows)) for coder in coders])
        score = self.metric(self._scored(coders[0], split))
        if score is None or not math.isfinite(score):
            raise Diverged(f"The {split} score was {score}.")
        return score

    def on_test(self, coders: Sequence[CodeCache], graph: np.ndarray | None = None) -> dict[str, Any]:
        """Every score of the test split. Nothing that selects may call this."""
        with one_thread_everywhere():
            scored = self._scored(coders[0], "test", graph) if self.data.scorable.any() else None
            found = {} if graph is None else {"graph": graph.round(4).tolist()}
            found |= (scores.every_score(scored) | published_scores(scored.codes, self.data)) if scored else {}
            if self.metric.own or self.compares_seeds:
                found[self.metric.key] = self.score(coders, "test")
            return found

    def resampled(self, coders: Sequence[CodeCache]) -> list[float]:
        """The metric on bootstrap draws of the test samples, or of their groups. All models get the same draws."""
        if self.compares_seeds:
            return []
        scored, random = self._scored(coders[0], "test"), np.random.RandomState(0)
        owners = np.unique(scored.truth.ids, return_inverse=True)[1]
        draws, count = [], owners.max() + 1
        with one_thread_everywhere():
            for _ in range(QUICK_RESAMPLES if self.metric.quick else RESAMPLES):
                rows = np.arange(len(owners)).repeat(
                    np.bincount(random.randint(count, size=count), minlength=count)[owners]
                )
                draws.append(self.metric(Scored(scored.codes[rows], scored.truth.taking(rows), probe=scored.probe)))
        return [round(each, 6) for each in draws if each is not None and math.isfinite(each)]
