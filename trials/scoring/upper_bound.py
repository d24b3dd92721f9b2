"""The supervised upper bound: the search's encoders, trained on the truth itself and then thrown away."""

import copy
import math
from typing import NamedTuple

import numpy as np
import torch

from pairsmith.core.data.statistics import standardise
from pairsmith.core.metrics import categories, scores
from pairsmith.core.metrics.resampling import subsample
from pairsmith.core.model.model import Model
from pairsmith.core.parts.formulas import squared_error
from pairsmith.trials.scoring.choices import SearchChoices
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.scoring.rows import MOST_TRAINING_SAMPLES
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.codes import CodeCache, Rows, encode
from pairsmith.trials.training.optimizers import Optimizer, rate_share
from pairsmith.trials.training.randomness import Randomness, one_thread_everywhere

#: Training on the truth levels off long before a pair's training does.
MOST_STEPS = 500
BATCH_ROWS = 256
BATCH_IMAGES = 64
LR = 1e-2
EVALUATIONS = 5
HEAD_ROWS = 5000
HEAD_IMAGES = 2000
HEAD_RIDGE = 1e-5
#: Rows with more values than this are scaled batch by batch.
MOST_SCALED_AHEAD = 2**25


class Examples(NamedTuple):
    """Training rows, and the standardised codes that they should get."""

    x: Rows
    targets: np.ndarray


class Checkpoint(NamedTuple):
    validation: float
    model: Model


def _examples(evaluator: Evaluator, latent: int) -> Examples:
    if evaluator.picks:
        x, truth = evaluator.rows.training()
        columns = list(truth.factors.T.astype(np.float64))
        for column, period in truth.periods.items():
            angle = 2 * np.pi * columns[column] / period
            columns[column] = np.cos(angle)
            columns.append(np.sin(angle))
        return Examples(x, standardise(np.column_stack(columns))[:, :latent])
    labelled = evaluator.rows.labelled(MOST_TRAINING_SAMPLES)
    assert labelled is not None
    labels = labelled.labels
    targets = standardise(categories.indicators(labels) if labels.ndim == 1 else labels)
    if targets.shape[1] > latent:
        # With more classes than codes, each class still gets a place of its own.
        targets = standardise(targets @ np.random.RandomState(0).standard_normal((targets.shape[1], latent)))
    return Examples(labelled.x, targets)


class ScaledExamples:
    """Examples under one scaling."""

    def __init__(self, examples: Examples, model: Model, ahead: bool) -> None:
        self.targets, self._scaler, self._raw = examples.targets, model.scaler, examples.x
        self._ahead = ahead and not model.shape.pixels and math.prod(examples.x.shape) <= MOST_SCALED_AHEAD
        self._x = encode(model.scaler, examples.x) if self._ahead else examples.x

    def rows(self, numbers: np.ndarray) -> tuple[torch.Tensor, torch.Tensor | None]:
        """Return scaled rows, and their missing cells if the data has any."""
        x, missing = torch.from_numpy(self._x[numbers]).to(self._scaler.device), None
        if self._scaler.imputer is not None:
            missing = torch.from_numpy(np.isnan(self._raw[numbers])).to(x.device)
        return x if self._ahead else self._scaler(x), missing


@torch.no_grad()
def _checkpoint(model: Model, examples: ScaledExamples, evaluator: Evaluator) -> Checkpoint:
    """Return a copy whose last layer is fitted by least squares, so that even a few steps give a bound."""
    model = copy.deepcopy(model, memo={id(model.scaler): model.scaler}).eval()
    numbers = subsample(len(examples.targets), HEAD_IMAGES if model.shape.pixels else HEAD_ROWS)
    batches = np.array_split(numbers, math.ceil(len(numbers) / BATCH_ROWS))
    features = torch.cat([model.posterior(*examples.rows(batch))[0] for batch in batches])
    hidden = model.encoder.activated(features).cpu().double().numpy()
    hidden -= hidden.mean(0)
    gram = hidden.T @ hidden
    ridge = (HEAD_RIDGE * gram.trace() / len(gram) + 1e-30) * np.eye(len(gram))
    weights = np.linalg.solve(gram + ridge, hidden.T @ examples.targets[numbers])
    model.heads.weight[: weights.shape[1]] = torch.tensor(weights.T)
    return Checkpoint(evaluator.score([CodeCache.of(model)]), model)


class SupervisedRun:
    """One encoder in training on the examples."""

    def __init__(self, model: Model, examples: ScaledExamples, steps: int) -> None:
        self.model, self._examples, self._steps = model, examples, steps
        self._optimizer = Optimizer("soap", [each for each in model.parameters() if each.requires_grad])
        self._randomness = Randomness(0, model.device)

    def train(self, steps: np.ndarray) -> None:
        model, examples = self.model.train(), self._examples
        size = BATCH_IMAGES if model.shape.pixels else BATCH_ROWS
        with self._randomness.active(), torch.enable_grad():
            for step in steps.tolist():
                numbers = torch.randint(len(examples.targets), (size,)).numpy()
                targets = torch.tensor(examples.targets[numbers], dtype=torch.float32, device=model.device)
                codes = model.posterior(*examples.rows(numbers))[1]
                self._optimizer.zero_grad()
                squared_error(codes[:, : targets.shape[1]], targets).backward()
                self._optimizer.step(LR * rate_share(step, self._steps))


def _best_model(choices: SearchChoices, steps: int, training: TrainingData, evaluator: Evaluator) -> Model:
    default = choices.encoders["untrained"]
    raw = _examples(evaluator, default.pair.pinned(training.data).model.latent_dim)

    def untrained_score(scaling: str) -> float:
        model = default.untrained(training, scaling, spare=0, seed=0)
        return _checkpoint(model, ScaledExamples(raw, model, ahead=False), evaluator).validation

    scaling = max(choices.scalings, key=untrained_score) if len(choices.scalings) > 1 else choices.scalings[0]
    models = [encoder.untrained(training, scaling, spare=0, seed=0) for encoder in choices.encoders.values()]
    examples = ScaledExamples(raw, models[0], ahead=True)
    runs = [SupervisedRun(model, examples, steps) for model in models]
    best = Checkpoint(-math.inf, models[0])
    for stretch in np.array_split(np.arange(steps), min(EVALUATIONS, steps)):
        validation = {}
        for run in runs:
            run.train(stretch)
            checkpoint = _checkpoint(run.model, examples, evaluator)
            validation[run] = checkpoint.validation
            best = max(best, checkpoint, key=lambda each: each.validation)
        # The better half of the encoders goes on.
        runs = sorted(runs, key=validation.__getitem__, reverse=True)[: math.ceil(len(runs) / 2)]
    return best.model


def upper_bound(choices: SearchChoices, steps: int, training: TrainingData, evaluator: Evaluator) -> dict[str, float]:
    """Return its test scores. Validation data chooses its scaling, its encoder and the step at which it stops."""
    if evaluator.compares_seeds:
        if not evaluator.has_factors:
            return {}
        evaluator = evaluator.by(scores.mcc)
    with one_thread_everywhere():
        codes = CodeCache.of(_best_model(choices, min(steps, MOST_STEPS), training, evaluator))
        if not evaluator.metric.uses_factors:
            return {evaluator.metric.key: evaluator.score([codes], "test")}
    found = evaluator.on_test([codes]) | evaluator.published(codes, codes)
    return {key: value for key, value in found.items() if isinstance(value, float)}
