"""Scoring models on held-out data. Validation scores may choose; test scores may not."""

import copy
import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pairsmith.core.data.dataset import Data
from pairsmith.core.metrics import resampling, scores
from pairsmith.core.metrics.agreement import informative
from pairsmith.core.metrics.measure import Measure
from pairsmith.core.metrics.probe import Probe
from pairsmith.core.metrics.scored import Scored
from pairsmith.core.metrics.scoring import PublishedScores
from pairsmith.trials.scoring.rows import AgreementRows, EvaluationRows
from pairsmith.trials.training.codes import CodeCache, Diverged
from pairsmith.trials.training.randomness import one_thread_everywhere

#: Up to this many, groups may be the stretches of one recording.
FEW_GROUPS = 100


def _finite(values: Iterable[float | None]) -> list[float]:
    return [round(value, 6) for value in values if value is not None and math.isfinite(value)]


def _informative_codes(models: Sequence[CodeCache], rows: AgreementRows) -> list[np.ndarray]:
    return [informative(model(rows.x), model.noise(rows.x)) for model in models]


class Evaluator:
    """Scores the models of one config. There is one, or under stability one for each seed, the config's own first."""

    def __init__(self, data: Data, metric: Measure = scores.mcc) -> None:
        self.metric = metric
        self.rows = EvaluationRows(data, whole_samples=metric.own is not None)
        self.has_factors = bool(data.has_factors.any())
        #: Whether there are factors or labels to score against.
        self.has_truth = bool(data.scorable.any())
        self._has_few_groups = data.groups is not None and data.groups.max() < FEW_GROUPS
        self._published = PublishedScores.of(data)

    @property
    def compares_seeds(self) -> bool:
        return self.metric.key == scores.stability.key

    @property
    def picks(self) -> bool:
        """Whether true factors may pick among codes."""
        return self.metric.uses_factors and self.has_factors

    def by(self, metric: Measure) -> "Evaluator":
        """Return an evaluator that scores the same rows by another metric."""
        other = copy.copy(self)
        other.metric = metric
        return other

    def _scored(self, model: CodeCache, split: str) -> Scored:
        x, truth = self.rows.test if split == "test" else self.rows.validation
        labelled = self.rows.probe
        probe = None if labelled is None else Probe(lambda: model(labelled.x), labelled.labels)
        return Scored(model(x), truth, probe=probe)

    def score(self, models: Sequence[CodeCache], split: str = "validation") -> float:
        """Return the metric. On the validation split, it is the only score that a search sees."""
        if self.compares_seeds:
            rows = self.rows.test_agreement if split == "test" else self.rows.validation_agreement
            return rows.agreement(_informative_codes(models, rows))
        score = self.metric(self._scored(models[0], split))
        if score is None or not math.isfinite(score):
            raise Diverged(f"The {split} score was {score}.")
        return score

    def on_test(self, models: Sequence[CodeCache], graph: np.ndarray | None = None) -> dict[str, Any]:
        """Return every strict score of the test split. Nothing that selects may call this."""
        found: dict[str, Any] = {}
        with one_thread_everywhere():
            if self.has_truth:
                found = scores.every_score(replace(self._scored(models[0], "test"), graph=graph), self.metric)
            if self.metric.own or self.compares_seeds:
                found[self.metric.key] = self.score(models, "test")
        if graph is not None:
            found["graph"] = graph.round(4).tolist()
        return found

    def published(self, model: CodeCache, unpicked: CodeCache) -> dict[str, float]:
        """Return the test scores under the data's published protocol, if it has one.

        Args:
            unpicked: The same model with all its codes, before true factors picked among them.
        """
        if self._published is None:
            return {}
        scored = unpicked if self._published.scores_all_codes else model
        with one_thread_everywhere():
            return self._published(scored(self.rows.test.x))

    def _resampled(self, metric: Measure, scored: Scored) -> list[float]:
        return _finite(metric(scored.taking(rows)) for rows in resampling.bootstrap(scored.truth.ids, metric.draws))

    def resampled(self, models: Sequence[CodeCache]) -> dict[str, Any]:
        """Return the metric and MCC on bootstrap draws of the test samples or groups. All models get the same draws."""
        found: dict[str, Any] = {}
        with one_thread_everywhere():
            if self.compares_seeds:
                rows = self.rows.test_agreement
                codes, ids = _informative_codes(models, rows), rows.ids
                draws = resampling.bootstrap(ids, self.metric.draws)
                found["resampled"] = _finite(rows.agreement(codes, drawn) for drawn in draws)
            else:
                ids = self.rows.test.truth.ids
                found["resampled"] = self._resampled(self.metric, self._scored(models[0], "test"))
            if self.has_factors and self.metric.key != scores.mcc.key:
                ids = self.rows.test.truth.ids
                found["resampled_mcc"] = self._resampled(scores.mcc, self._scored(models[0], "test"))
        found["resampled_groups"] = int(resampling.independent_units(ids).max()) + 1
        return found

    def chance(self, models: Sequence[CodeCache]) -> float | None:
        """Return the metric's mean test value where the test rows get the codes of unrelated rows."""
        with one_thread_everywhere():
            values = _finite(self._unrelated_seeds(models) if self.compares_seeds else self._unrelated(models[0]))
        return statistics.fmean(values) if values else None

    def _unrelated(self, model: CodeCache) -> Iterable[float | None]:
        scored, labelled = self._scored(model, "test"), self.rows.probe
        x, ids = self.rows.unrelated()
        if labelled is not None:
            # A probe that learns from unrelated codes falls back on the commonest class.
            (wrong,) = resampling.mismatches(labelled.ids, ids, 1)
            scored = replace(scored, probe=Probe(lambda: model(x)[wrong], labelled.labels))
        for rows in resampling.mismatches(scored.truth.ids, ids, self.metric.draws, self._has_few_groups):
            yield self.metric(replace(scored, codes=model(x)[rows]))

    def _unrelated_seeds(self, models: Sequence[CodeCache]) -> Iterable[float]:
        rows = self.rows.test_agreement
        first, *others = _informative_codes(models, rows)
        wrong = resampling.mismatches(rows.ids, rows.ids, self.metric.draws * len(others))
        for _ in range(self.metric.draws):
            yield rows.agreement([first, *(codes[next(wrong)] for codes in others)])
