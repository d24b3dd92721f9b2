"""From a model's trained code to its scored one: fit each readout, pick the columns to keep, and choose the best."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.statistics import whitening
from pairsmith.core.metrics.factors import pick
from pairsmith.core.parts.readout import Codes, Readout
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.scoring.rows import FittingRows
from pairsmith.trials.training.codes import CodeCache, Diverged, LinearMap
from pairsmith.trials.training.randomness import one_thread_everywhere

#: Readouts by name. None leaves the code as it was trained.
Readouts = Mapping[str, Readout | None]
# Scores that differ by rounding alone go to the earlier readout, and `none` is the first.
LEAST_GAIN = 1e-6


@dataclass(frozen=True)
class ScoredReadout:
    """A readout that was fitted to the models of one config, and its validation score."""

    kind: str
    score: float
    #: The first model's map to the columns that are scored.
    map: LinearMap
    #: That map with all its columns, before validation data picked among them.
    unpicked: LinearMap
    #: The models with this readout, and without any.
    models: list[CodeCache]
    as_trained: list[CodeCache]
    #: The validation score of each readout that was tried beside it, itself first.
    rivals: dict[str, float] = field(default_factory=dict)


def _fit(readout: Readout, codes: Codes) -> np.ndarray:
    """Return the readout's matrix, scaled so that each output has an sd of 1."""
    dimensions = codes.z.shape[-1]
    if not dimensions:
        return np.zeros((0, 0))
    matrix = np.asarray(readout.fit(codes), np.float64)
    if matrix.ndim != 2 or len(matrix) != dimensions:
        raise InputError(f"{readout.name}.fit must give [{dimensions}, outputs], not {list(matrix.shape)}.")
    spreads = np.linalg.norm(matrix, axis=0)
    return matrix / np.where(spreads > 0, spreads, 1)


def fit_maps(model: CodeCache, readouts: Readouts, rows: FittingRows, latent: int, width: int) -> dict[str, LinearMap]:
    """Return a map to `width` columns for each readout that could be fitted."""
    maps = {kind: LinearMap(np.zeros(width), np.eye(width)) for kind, readout in readouts.items() if readout is None}
    if len(maps) == len(readouts):
        return maps
    centre = model(rows.raw).mean(0, dtype=np.float64)
    centred = model(rows.raw) - centre
    white = whitening(centred)
    z = (centred @ white).reshape(*rows.standardised.shape[:2], white.shape[1])
    codes = Codes(z, rows.standardised, rows.domains, latent, rows.intervened)
    for kind, readout in readouts.items():
        if readout is not None:
            with suppress(np.linalg.LinAlgError):
                matrix = white @ _fit(readout, codes)[:, :width]
                maps[kind] = LinearMap(centre, np.pad(matrix, ((0, 0), (0, width - matrix.shape[1]))))
    return maps


def _picked(linear: LinearMap, model: CodeCache, evaluator: Evaluator, latent: int) -> LinearMap:
    if linear.matrix.shape[1] == latent or not evaluator.picks:
        return linear.keeping(np.arange(latent))
    x, truth = evaluator.rows.validation
    return linear.keeping(pick(model.through(linear)(x), truth, latent))


def score_readouts(
    models: Sequence[CodeCache], readouts: Readouts, evaluator: Evaluator, latent: int, width: int
) -> list[ScoredReadout]:
    """Return each readout that could be fitted. Validation data picks `latent` of its first `width` outputs."""
    found: list[ScoredReadout] = []
    problem = Diverged("No readout could be fitted to the codes.")
    with one_thread_everywhere():
        fitted = [fit_maps(model, readouts, evaluator.rows.fitting, latent, width) for model in models]
        for kind in readouts:
            if not all(kind in maps for maps in fitted):
                continue
            try:
                kept = [
                    _picked(maps[kind], model, evaluator, latent) for model, maps in zip(models, fitted, strict=True)
                ]
                read = [model.through(linear) for model, linear in zip(models, kept, strict=True)]
                found.append(ScoredReadout(kind, evaluator.score(read), kept[0], fitted[0][kind], read, list(models)))
            except Diverged as error:
                problem = error
    if not found:
        raise problem
    return found


def best_readout(found: Sequence[ScoredReadout]) -> ScoredReadout:
    """Return the readout with the highest score, with the scores of its rivals."""
    top = max(each.score for each in found)
    chosen = next(each for each in found if each.score >= top - LEAST_GAIN)
    return replace(chosen, rivals={each.kind: round(each.score, 4) for each in (chosen, *found)})
