"""Trials that are recorded once, with their codes, so that trying a rule of choice on them takes seconds."""

import io
import random
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
from recording import drawn_values, recording_path, training_of

import pairsmith as ps
from pairsmith.core._utils.files import write_whole
from pairsmith.core.metrics import scores
from pairsmith.core.metrics.agreement import informative
from pairsmith.core.metrics.resampling import subsample
from pairsmith.search.state.planning import make_plan
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.scoring.readouts import score_readouts
from pairsmith.trials.training.trainer import Ensemble

KEPT_ROWS = 2000
CONFIGS, MOST_STEPS = 12, 1000
CONFIGS_ON_PIXELS, MOST_STEPS_ON_PIXELS = 6, 500


@dataclass(frozen=True)
class Candidate:
    """One config under one readout."""

    config: ps.Config
    readout: str
    #: The codes of `kept_samples`, `[seeds, rows, codes]`.
    codes: np.ndarray
    #: The MCC of those seeds, averaged.
    validation: float
    test: float


def kept_samples(data: ps.Data) -> np.ndarray:
    return data.splits.validation[subsample(len(data.splits.validation), KEPT_ROWS // data.slots)]


def configs(name: str) -> list[ps.Config]:
    """Return the first trials of a search by stability, and about as many random draws from its space."""
    data = training_of(name).data
    count = CONFIGS_ON_PIXELS if data.pixels else CONFIGS
    plan, pairs = make_plan(data, ps.Space().judged_by(scores.stability))
    by_label = {pair.label: pair for pair in pairs}
    chosen = [(by_label[label], values) for label, values in plan.portfolio[: count // 2]]
    for number in range(count - len(chosen)):
        pair = pairs[number % len(pairs)]
        chosen.append((pair, drawn_values(pair, data, random.Random(number))))
    steps = min(plan.steps, MOST_STEPS_ON_PIXELS if data.pixels else MOST_STEPS)
    return [pair.config(values, seed, steps) for seed, (pair, values) in enumerate(chosen)]


def _train(name: str, config: ps.Config) -> dict[str, np.ndarray]:
    training = training_of(name)
    data, trainer = training.data, Ensemble(config, training)
    evaluator, latent = Evaluator(data), trainer.model.shape.latent
    rows = data.x[kept_samples(data)].reshape(-1, data.features)
    (pair,) = (each for each in ps.Space().judged_by(scores.stability).pairs(data)[0] if each.label == config.label)
    readouts = {kind: pair.readouts[kind] for kind in pair.readout_kinds(data)}
    try:
        trainer.advance(config.steps)
        found = score_readouts(trainer.code_caches(), readouts, evaluator.by(scores.stability), latent, latent)
    except ps.SearchError:
        found = []
    codes = [[informative(model(rows), model.noise(rows)) for model in each.models] for each in found]
    return {
        "readouts": np.array([each.kind for each in found]),
        "codes": np.array(codes, np.float32),
        **{
            split: np.array([fmean(evaluator.score([model], split) for model in each.models) for each in found])
            for split in ("validation", "test")
        },
    }


def candidates(out: Path, name: str, config: ps.Config) -> list[Candidate]:
    """Return the config under each readout. It is trained only if `out` does not hold it yet."""
    path = recording_path(out, name, config.model_dump_json(), "npz")
    if not path.exists():
        stored = io.BytesIO()
        np.savez(stored, **_train(name, config))
        write_whole(path, stored.getvalue())
    with np.load(path) as saved:
        columns = [saved[key] for key in ("readouts", "codes", "validation", "test")]
    return [
        Candidate(config, str(readout), codes, float(validation), float(test))
        for readout, codes, validation, test in zip(*columns, strict=True)
    ]
