"""One config in training, with its readout and its scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from pairsmith.core.metrics import scores
from pairsmith.core.parts.readout import NO_READOUT
from pairsmith.spaces.config import Config
from pairsmith.spaces.pair import Pair
from pairsmith.trials import reading
from pairsmith.trials.ensemble import Ensemble
from pairsmith.trials.feed import Feed
from pairsmith.trials.judge import Judge
from pairsmith.trials.randomness import Randomness
from pairsmith.trials.reading import Reading, Readouts
from pairsmith.trials.trainer import Trainer

GRAPH_SAMPLES = 2048
GRAPH_VALUES = 2**24


def trainer_for(config: Config, feed: Feed, judge: Judge, pair: Pair) -> Trainer:
    return (Ensemble if judge.compares_seeds else Trainer)(config, feed, pair.parts())


def _readings(trainer: Trainer, judge: Judge, readouts: Readouts) -> list[Reading]:
    shape = trainer.model.shape
    return reading.readings(trainer.coders(), readouts, judge, shape.latent, shape.read)


def validate(trainer: Trainer, judge: Judge, kinds: Sequence[str] = ()) -> Reading:
    """Give the model the readout that does best on validation data; by default, the one that its config names."""
    readouts = trainer.pair.readouts
    tried = {kind: readouts[kind] for kind in kinds or [trainer.pair.readout.kind]}
    if judge.metric.costly and len(tried) > 2:
        leader = reading.best(_readings(trainer, judge.by(scores.mcc), tried)).kind
        tried = {kind: readout for kind, readout in tried.items() if kind in (NO_READOUT, leader)}
    best = reading.best(_readings(trainer, judge, tried))
    best.map.fold_into(trainer.model)
    return best


def fit_readout(trainer: Trainer, judge: Judge) -> None:
    """On data that nothing can score, the config's readout keeps its first outputs."""
    shape, kind = trainer.model.shape, trainer.pair.readout.kind
    for _, fitted in reading.maps(
        trainer.coders()[0], {kind: trainer.pair.readouts[kind]}, judge, shape.latent, shape.read
    ):
        fitted.keeping(np.arange(shape.latent)).fold_into(trainer.model)


def learned_graph(trainer: Trainer) -> np.ndarray | None:
    """Edge strengths `[lag + 1, cause, effect]` among the trained codes, if a constraint learns them."""
    objective = trainer.objective.eval()
    with Randomness(0, trainer.feed.device).active(), torch.no_grad():
        out = objective.run(trainer.feed.draw(min(GRAPH_SAMPLES, GRAPH_VALUES // trainer.feed.data.x[0].size + 2)))
        graphs = [graph for constraint in objective.constraints if (graph := constraint.graph(out)) is not None]
    return graphs[0].cpu().double().numpy() if graphs else None


def scores_on_test(trainer: Trainer, judge: Judge, chosen: Reading) -> dict[str, Any]:
    """Nothing that selects may call this."""
    plain = chosen if chosen.kind == NO_READOUT else _readings(trainer, judge, {NO_READOUT: None})[0]
    # A graph is of the codes as they were trained.
    graph = learned_graph(trainer) if plain is chosen and not trainer.model.shape.spare else None
    found = judge.on_test(chosen.coders, graph)
    found["as_trained"] = found[judge.metric.key] if plain is chosen else judge.score(plain.coders, "test")
    return found | ({"resampled": draws} if (draws := judge.resampled(chosen.coders)) else {})
