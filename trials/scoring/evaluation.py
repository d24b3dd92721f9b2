"""One config in training, with its readout and its scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from pairsmith.core.metrics import scores
from pairsmith.core.parts.readout import NO_READOUT
from pairsmith.spaces.config import Config
from pairsmith.spaces.pair import Pair
from pairsmith.trials.scoring import readouts as reading
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.scoring.readouts import Readouts, ScoredReadout
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.ensemble import Ensemble
from pairsmith.trials.training.randomness import Randomness
from pairsmith.trials.training.trainer import Trainer

GRAPH_SAMPLES = 2048
GRAPH_VALUES = 2**24


def trainer_for(config: Config, training: TrainingData, evaluator: Evaluator, pair: Pair) -> Trainer:
    return (Ensemble if evaluator.compares_seeds else Trainer)(config, training, pair.parts())


def _readings(trainer: Trainer, evaluator: Evaluator, readouts: Readouts) -> list[ScoredReadout]:
    shape = trainer.model.shape
    return reading.readings(trainer.coders(), readouts, evaluator, shape.latent, shape.read)


def validate(trainer: Trainer, evaluator: Evaluator, kinds: Sequence[str] = ()) -> ScoredReadout:
    """Give the model the readout that does best on validation data; by default, the one that its config names."""
    readouts = trainer.pair.readouts
    tried = {kind: readouts[kind] for kind in kinds or [trainer.pair.readout.kind]}
    if evaluator.metric.costly and len(tried) > 2:
        leader = reading.best(_readings(trainer, evaluator.by(scores.mcc), tried)).kind
        tried = {kind: readout for kind, readout in tried.items() if kind in (NO_READOUT, leader)}
    best = reading.best(_readings(trainer, evaluator, tried))
    best.map.fold_into(trainer.model)
    return best


def fit_readout(trainer: Trainer, evaluator: Evaluator) -> None:
    """On data that nothing can score, the config's readout keeps its first outputs."""
    shape, kind = trainer.model.shape, trainer.pair.readout.kind
    for _, fitted in reading.maps(
        trainer.coders()[0], {kind: trainer.pair.readouts[kind]}, evaluator, shape.latent, shape.read
    ):
        fitted.keeping(np.arange(shape.latent)).fold_into(trainer.model)


def learned_graph(trainer: Trainer) -> np.ndarray | None:
    """Edge strengths `[lag + 1, cause, effect]` among the trained codes, if a constraint learns them."""
    objective = trainer.objective.eval()
    with Randomness(0, trainer.training.device).active(), torch.no_grad():
        out = objective.run(
            trainer.training.draw(min(GRAPH_SAMPLES, GRAPH_VALUES // trainer.training.data.x[0].size + 2))
        )
        graphs = [graph for constraint in objective.constraints if (graph := constraint.graph(out)) is not None]
    return graphs[0].cpu().double().numpy() if graphs else None


def scores_on_test(trainer: Trainer, evaluator: Evaluator, chosen: ScoredReadout) -> dict[str, Any]:
    """Nothing that selects may call this."""
    plain = chosen if chosen.kind == NO_READOUT else _readings(trainer, evaluator, {NO_READOUT: None})[0]
    # A graph is of the codes as they were trained.
    graph = learned_graph(trainer) if plain is chosen and not trainer.model.shape.spare else None
    found = evaluator.on_test(chosen.coders, graph)
    found["as_trained"] = found[evaluator.metric.key] if plain is chosen else evaluator.score(plain.coders, "test")
    return found | ({"resampled": draws} if (draws := evaluator.resampled(chosen.coders)) else {})
