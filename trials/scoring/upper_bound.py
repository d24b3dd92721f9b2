"""The supervised upper bound: the same encoder, trained on the truth itself and then thrown away."""

import copy
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from pairsmith.core.data.statistics import standardise
from pairsmith.core.data.truth import scored_rows
from pairsmith.core.metrics import categories, scores
from pairsmith.core.model.model import Model
from pairsmith.core.parts.formulas import squared_error
from pairsmith.spaces.pair import Pair
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.codes import CodeCache, encode
from pairsmith.trials.training.optimizers import Optimizer, rate_share
from pairsmith.trials.training.randomness import Randomness, one_thread_everywhere

BATCH_ROWS = 256
LR = 1e-2
LOOKS = 5
HEAD_ROWS = 5000
HEAD_RIDGE = 1e-5


def _lesson(evaluator: Evaluator, latent: int) -> tuple[np.ndarray, np.ndarray]:
    """Training rows, and the standardised codes that they should get."""
    data = evaluator.data
    if evaluator.metric.uses_factors and data.has_factors.any():
        rows, truth = scored_rows(data, data.splits.train)
        columns = list(truth.factors.T.astype(np.float64))
        for column, period in truth.periods.items():
            angle = 2 * np.pi * columns[column] / period
            columns[column] = np.cos(angle)
            columns.append(np.sin(angle))
        return rows, standardise(np.column_stack(columns))[:, :latent]
    assert data.labels is not None
    known = data.has_label[data.splits.train]
    rows, labels = data.x[data.splits.train][known], data.labels[data.splits.train][known]
    targets = standardise(categories.indicators(labels) if labels.ndim == 1 else labels)
    # With more classes than codes, each class still gets a place of its own.
    mixing = np.random.RandomState(0).standard_normal((targets.shape[1], latent))
    return rows, standardise(targets @ mixing) if targets.shape[1] > latent else targets


def _with_best_head(model: Model, rows: np.ndarray, targets: np.ndarray) -> Model:
    """A copy whose last layer is fitted by least squares, so that even a few steps give a bound."""
    some = np.random.RandomState(0).permutation(len(rows))[:HEAD_ROWS]
    hidden = encode(model, rows[some], lambda raw: model.encoder.activated(model.posterior(model.scaler(raw))[0]))
    centred = hidden - hidden.mean(0, dtype=np.float64)
    gram = centred.T @ centred
    ridge = (HEAD_RIDGE * gram.trace() / len(gram) + 1e-30) * np.eye(len(gram))
    fitted = copy.deepcopy(model)
    fitted.heads.weight.data[: targets.shape[1]] = torch.tensor(
        np.linalg.solve(gram + ridge, centred.T @ targets[some]).T
    )
    return fitted


def _training(model: Model, x: Tensor, targets: Tensor, steps: int) -> Iterator[None]:
    """Train `model` on scaled rows or raw pixels, and pause a few times on the way."""
    optimizer, randomness = Optimizer("soap", list(model.parameters())), Randomness(0, model.device)
    for stretch in np.array_split(np.arange(steps), min(LOOKS, steps)):
        model.train()
        with randomness.active(), torch.enable_grad():
            for step in stretch.tolist():
                chosen = torch.randint(len(x), (BATCH_ROWS,), device=model.device)
                rows = model.scaler(x[chosen]) if model.shape.pixels else x[chosen]
                optimizer.zero_grad()
                squared_error(model.posterior(rows)[1][:, : targets.shape[1]], targets[chosen]).backward()
                optimizer.step(LR * rate_share(step, steps))
        yield


def upper_bound(
    pair: Pair, scalings: Sequence[str], steps: int, training: TrainingData, evaluator: Evaluator
) -> dict[str, float]:
    """Its test scores. Validation data chooses its scaling, and where within `steps` it stops."""
    data = training.data
    if evaluator.compares_seeds and not data.has_factors.any():
        return {}
    evaluator = evaluator.by(scores.mcc) if evaluator.compares_seeds else evaluator
    rows, targets = _lesson(evaluator, pair.pinned(data).model.latent_dim)

    def fresh(scaling: str) -> Model:
        pinned = pair.pinned(data, {"input.scaling": scaling, "model.spare": 0})
        with Randomness(0, training.device).active():
            model = Model(pinned.plain_shape(data), pinned.encoder, training.scaler(scaling)).to(training.device)
        return model

    def validation(model: Model) -> float:
        return evaluator.score([CodeCache.of(model)])

    with one_thread_everywhere():
        scaling = max(scalings, key=lambda each: validation(_with_best_head(fresh(each), rows, targets)))
        model = fresh(scaling)
        x = torch.tensor(rows if data.pixels else encode(model.scaler, rows), device=training.device)
        looks = _training(model, x, torch.tensor(targets, dtype=torch.float32, device=training.device), steps)
        best = max((_with_best_head(model, rows, targets) for _ in looks), key=validation)
    found = {key: each for key, each in evaluator.on_test([CodeCache.of(best)]).items() if isinstance(each, float)}
    return found if evaluator.metric.uses_factors else {evaluator.metric.key: found[evaluator.metric.key]}
