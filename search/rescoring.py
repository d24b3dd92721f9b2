"""Scoring a search's models against factors that were measured since. Nothing is trained or chosen."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core._utils.precision import in_float32
from pairsmith.core.data.dataset import Data
from pairsmith.core.data.matching import positions
from pairsmith.core.data.splits import Splits
from pairsmith.core.data.truth import truth_of
from pairsmith.core.metrics.scores import SCORES, mcc
from pairsmith.search.results.estimate import Estimate
from pairsmith.search.results.summarising import Standing, standings
from pairsmith.search.state.folder import backbone_path, weights_path
from pairsmith.search.state.history import History, RescoredRow, Rescoring, Run
from pairsmith.spaces.catalog import OwnParts
from pairsmith.spaces.stored import DataCard, StoredConfig
from pairsmith.trials.export.folder import KNOWN_ROWS
from pairsmith.trials.export.known_rows import KnownRows
from pairsmith.trials.export.representation import Representation, restore
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.training.codes import CodeCache, encode

FEWEST_SAMPLES = 10


def _as_searched(data: Data, card: DataCard) -> Data:
    """Return `data` with the features of the search, in their order."""
    then, now = card.backbone, data.images.card if data.images else None
    if (then and (then.fingerprint, then.output)) != (now and (now.fingerprint, now.output)):
        raise InputError("The search read its images otherwise. Use the same backbone, weights and image size.")
    if data.has_missing and not card.missing:
        raise InputError("The search was trained on complete data, and this has missing values. Leave those rows out.")
    if list(data.views.values()) != list(card.views.values()):
        raise InputError(f"The search's views had {card.views or 'the same'} features, and these have {data.views}.")
    if card.own_names and data.own_names:
        places = positions(data.feature_names, card.features, card.other_columns)
        if missing := [name for name, place in zip(card.features, places, strict=True) if place is None]:
            raise InputError(f"The data lacks features that the search was trained on: {listing(missing)}.")
        return replace(data, x=data.x[..., np.array(places)], feature_names=tuple(card.features))
    if data.features != len(card.features):
        raise InputError(f"The search was trained on {len(card.features)} features, but this data has {data.features}.")
    return data


def _held_out(data: Data, card: DataCard, folder: Path) -> Data:
    """Return `data` with every sample in the test split, but for those that the search trained on or chose by."""
    path = backbone_path(folder).with_name(KNOWN_ROWS)
    if path.exists():
        all_test = replace(data, split=np.full(data.samples, Splits._fields.index("test")))
        return KnownRows.from_bytes(path.read_bytes()).resplit(all_test)
    if data.fingerprint != card.fingerprint:
        raise InputError("This search's folder does not say which rows it trained on. Search again in a new folder.")
    return data


def _codes(model: Representation) -> list[CodeCache]:
    return [CodeCache(lambda rows: encode(model.module, rows))]


def _row(names: Mapping[str, str], kind: str, tests: dict[int, dict[str, Any] | None]) -> RescoredRow:
    """Return the means of `tests`, which are by seed. A seed that diverged has none, and counts as 0."""
    ended = {seed: test for seed, test in tests.items() if test}
    first = next(iter(ended.values()))
    scores = {}
    for key in (key for key in first if key in SCORES):
        counted = ended if SCORES[key].lower_is_better else tests
        scores[key] = statistics.fmean(test.get(key, 0.0) if test else 0.0 for test in counted.values())
    by_seed = {seed: test["mcc"] if test else 0.0 for seed, test in tests.items()}
    draws = {seed: test["resampled"] for seed, test in ended.items()}
    interval = Estimate(by_seed, draws, first["resampled_groups"], mcc.bounds).interval
    return RescoredRow(**names, kind=kind, seeds=len(tests), scores=scores, interval=interval)


def _runs(row: Standing) -> list[Run]:
    """Return the runs whose models stand for a pair."""
    if row.exported is None:
        return []
    return row.confirmed.counted if row.confirmed else [row.exported]


@in_float32()
def rescore(
    history: History, folder: Path, data: Data, parts: OwnParts, baselines: Mapping[str, Callable[[], Representation]]
) -> Rescoring:
    """Return the scores of each pair's models and of the `baselines`, on the samples of `data` that are held out."""
    card, given = history.plan.data, DataCard.of(data)
    if not data.has_factors.any():
        raise InputError("The data has no factors to score. Name them with --factors, or pass factors= in Python.")
    data = _held_out(_as_searched(data, card), card, folder)
    with_factors = data.has_factors.max(axis=1)
    count, factors = int(with_factors[data.splits.test].sum()), truth_of(data, data.splits.test).names
    if count < FEWEST_SAMPLES:
        raise InputError(
            f"Of the {with_factors.sum():,} samples with factors, {count} are held out: the search trained on the "
            f"others or chose by them. Scoring needs {FEWEST_SAMPLES}. Measure the factors of more samples."
        )
    if not factors:
        raise InputError("Every factor is constant on the held-out samples, so there is nothing to score.")
    evaluator = Evaluator(replace(data, labels=None, protocol=None))

    def test(model: Representation) -> dict[str, Any]:
        codes = _codes(model)
        return evaluator.on_test(codes) | evaluator.resampled(codes)

    def load(run: Run) -> Representation:
        config = StoredConfig.of(run.at_best, data=card)
        return restore(config, weights_path(folder, run.name), backbone_path(folder), parts)

    ranked = [row for row in standings(history) if _runs(row)]
    rows = []
    for row in ranked:
        tests = {run.config.seed: test(load(run)) if run.usable else None for run in _runs(row)}
        names = {"task": row.pair.task, "constraint": row.pair.constraint}
        rows.append(_row(names, "supervised" if row.pair.supervised else "pair", tests))
    for name, model in baselines.items():
        rows.append(_row({"task": name, "constraint": "none"}, "baseline", {0: test(model())}))
    return Rescoring(
        data=given.name,
        fingerprint=given.fingerprint,
        factors=list(factors),
        samples=count,
        left_out=int(with_factors.sum()) - count,
        rows=rows,
    )
