"""One config in training, with its readout and its scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from pairsmith.core.data.dataset import Data
from pairsmith.core.data.statistics import standardise
from pairsmith.core.metrics import scores
from pairsmith.core.metrics.agreement import informative
from pairsmith.core.metrics.resampling import row_of_each, subsample
from pairsmith.core.parts.readout import NO_READOUT
from pairsmith.spaces.config import Config
from pairsmith.spaces.pair import Pair
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.scoring.readouts import ScoredReadout, best_readout, fit_maps, score_readouts
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.randomness import Randomness
from pairsmith.trials.training.trainer import Ensemble, Trainer

SAMPLE_ROWS = 256
GRAPH_SAMPLES = 2048
GRAPH_VALUES = 2**24


def trainer_for(config: Config, training: TrainingData, evaluator: Evaluator, pair: Pair) -> Trainer:
    """Return a trainer of the config, with as many seeds as the evaluator compares."""
    return (Ensemble if evaluator.compares_seeds else Trainer)(config, training, pair.parts())


def validate(trainer: Trainer, evaluator: Evaluator, kinds: Sequence[str] = ()) -> ScoredReadout:
    """Give the model the readout among `kinds` that does best on validation data, and return that readout.

    Without `kinds`, it is the one that the config names.
    """
    known, shape, models = trainer.pair.readouts, trainer.model.shape, trainer.code_caches()
    tried = {kind: known[kind] for kind in kinds or [trainer.pair.readout.kind]}
    if evaluator.metric.costly and len(tried) > 2:
        leader = best_readout(score_readouts(models, tried, evaluator.by(scores.mcc), shape.latent, shape.read))
        tried = {kind: readout for kind, readout in tried.items() if kind in (NO_READOUT, leader.kind)}
    best = best_readout(score_readouts(models, tried, evaluator, shape.latent, shape.read))
    best.map.fold_into(trainer.model)
    return best


def fit_readout(trainer: Trainer, evaluator: Evaluator) -> None:
    """Give the model the first outputs of its config's readout. This is for data that nothing can score."""
    shape, kind = trainer.model.shape, trainer.pair.readout.kind
    readouts = {kind: trainer.pair.readouts[kind]}
    for linear in fit_maps(
        trainer.code_caches()[0], readouts, evaluator.rows.fitting, shape.latent, shape.read
    ).values():
        linear.keeping(np.arange(shape.latent)).fold_into(trainer.model)


def learned_graph(trainer: Trainer) -> np.ndarray | None:
    """Return edge strengths `[lag + 1, cause, effect]` among the trained codes, if a constraint learns them."""
    objective = trainer.objective.eval()
    with Randomness(0, trainer.training.device).active(), torch.no_grad():
        out = objective.run(
            trainer.training.draw(min(GRAPH_SAMPLES, GRAPH_VALUES // trainer.training.data.x[0].size + 2))
        )
        graphs = [graph for constraint in objective.constraints if (graph := constraint.graph(out)) is not None]
    return graphs[0].cpu().double().numpy() if graphs else None


def scores_on_test(trainer: Trainer, evaluator: Evaluator, chosen: ScoredReadout) -> dict[str, Any]:
    """Return all that is recorded of the model on the test split. Nothing that selects may call this."""
    shape, key = trainer.model.shape, evaluator.metric.key
    # A graph is of the codes as they were trained.
    graph = learned_graph(trainer) if chosen.kind == NO_READOUT and not shape.spare else None
    found = evaluator.on_test(chosen.models, graph)
    found.update(evaluator.published(chosen.models[0], chosen.as_trained[0].through(chosen.unpicked)))
    found.update(evaluator.resampled(chosen.models))
    if chosen.kind == NO_READOUT:
        found["as_trained"] = found[key]
    else:
        (plain,) = score_readouts(chosen.as_trained, {NO_READOUT: None}, evaluator, shape.latent, shape.read)
        found["as_trained"] = evaluator.score(plain.models, "test")
    return found


def sample_of_codes(chosen: ScoredReadout, data: Data) -> list[list[float]]:
    """Return standardised codes of a few validation rows, and of training rows if those are too few.

    Every model gets the same rows. A code that has collapsed is all zeros.
    """
    held_out = data.splits.validation[subsample(len(data.splits.validation), SAMPLE_ROWS)]
    samples = np.concatenate(
        [held_out, data.splits.train[subsample(len(data.splits.train), SAMPLE_ROWS - len(held_out))]]
    )
    model, rows = chosen.models[0], row_of_each(data, samples)
    codes: list[list[float]] = standardise(informative(model(rows), model.noise(rows))).round(2).tolist()
    return codes
