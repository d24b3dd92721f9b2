"""Scores on the test split. Nothing that selects may call this."""

from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from pairsmith.core.data.truth import scored_rows
from pairsmith.core.metrics.agreement import STABILITY
from pairsmith.core.metrics.scoring import published_scores
from pairsmith.core.metrics.summary import summarise
from pairsmith.trials.ensemble import Ensemble
from pairsmith.trials.randomness import Randomness
from pairsmith.trials.trainer import Trainer

GRAPH_SAMPLES = 2048
GRAPH_VALUES = 2**24


def learned_graph(trainer: Trainer) -> np.ndarray | None:
    """Edge strengths `[lag + 1, cause, effect]` among the codes, if a constraint learns them."""
    objective = trainer.objective.eval()
    with Randomness(0, trainer.feed.device).active(), torch.no_grad():
        out = objective.run(trainer.feed.draw(min(GRAPH_SAMPLES, GRAPH_VALUES // trainer.feed.data.x[0].size + 2)))
        graphs = [graph for constraint in objective.constraints if (graph := constraint.graph(out)) is not None]
    return graphs[0].cpu().double().numpy() if graphs else None


def scores_on_test(trainer: Trainer) -> dict[str, Any]:
    data = trainer.feed.data
    with threadpool_limits(1):
        graph = learned_graph(trainer)
        scores: dict[str, Any] = {STABILITY: trainer.stability("test")} if isinstance(trainer, Ensemble) else {}
        if not data.labelled.any():
            return scores | ({} if graph is None else {"graph": graph.round(4).tolist()})
        rows, truth = scored_rows(data, data.splits.test)
        codes = trainer.codes(rows)
        return summarise(codes, truth, graph) | published_scores(codes, data) | scores
