"""From a model's trained code to its scored one: fit each readout, pick the columns to keep, and choose the best."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.statistics import whitening
from pairsmith.core.metrics.picking import pick
from pairsmith.core.parts.readout import Codes, Readout
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.training.codes import CodeCache, Diverged, LinearMap
from pairsmith.trials.training.randomness import one_thread_everywhere

#: By name. None leaves the code as it was trained.
Readouts = Mapping[str, Readout | None]
# Scores that differ by rounding alone go to the earlier readout, and `none` is the first.
LEAST_GAIN = 1e-6


@dataclass(frozen=True)
class ScoredReadout:
    kind: str
    #: On validation data.
    score: float
    #: That of the first coder, which is the model's.
    map: LinearMap
    coders: list[CodeCache]
    #: The validation score of each readout that was tried beside it, itself first.
    rivals: dict[str, float] = field(default_factory=dict)


def _fitted(readout: Readout, codes: Codes) -> np.ndarray:
    matrix = np.asarray(readout.fit(codes), np.float64)
    if matrix.ndim != 2 or len(matrix) != codes.z.shape[-1]:
        raise InputError(f"{readout.name}.fit must give [{codes.z.shape[-1]}, outputs], not {list(matrix.shape)}.")
    return matrix


def maps(
    coder: CodeCache, readouts: Readouts, evaluator: Evaluator, latent: int, width: int
) -> Iterator[tuple[str, LinearMap]]:
    """Each readout's map to `width` columns."""
    codes = None
    for kind, readout in readouts.items():
        if readout is None:
            yield kind, LinearMap(np.zeros(width), np.eye(width))
            continue
        rows, x, domains = evaluator.fitting
        if codes is None:
            centre = coder(rows).mean(0, dtype=np.float64)
            white = whitening(coder(rows) - centre)
            codes = Codes(((coder(rows) - centre) @ white).reshape(*x.shape[:2], white.shape[1]), x, domains, latent)
        with suppress(np.linalg.LinAlgError):
            matrix = white @ _fitted(readout, codes)[:, :width] if white.shape[1] else white
            spreads = ((coder(rows) - centre) @ matrix).std(0)
            matrix = matrix / np.where(spreads > 0, spreads, 1)
            yield kind, LinearMap(centre, np.pad(matrix, ((0, 0), (0, width - matrix.shape[1]))))


def _narrowed(full: LinearMap, coder: CodeCache, evaluator: Evaluator, latent: int) -> LinearMap:
    if full.matrix.shape[1] == latent or not evaluator.picks:
        return full.keeping(np.arange(latent))
    rows, truth = evaluator.rows("validation")
    return full.keeping(pick(coder.through(full)(rows), truth, latent))


def readings(
    coders: Sequence[CodeCache], readouts: Readouts, evaluator: Evaluator, latent: int, width: int
) -> list[ScoredReadout]:
    """One for each readout that could be fitted. Validation data picks `latent` of each one's first `width` outputs."""
    found: list[ScoredReadout] = []
    problem = Diverged("No readout could be fitted to the codes.")
    with one_thread_everywhere():
        every = [dict(maps(coder, readouts, evaluator, latent, width)) for coder in coders]
        for kind in (kind for kind in readouts if all(kind in each for each in every)):
            try:
                kept = [
                    _narrowed(each[kind], coder, evaluator, latent) for coder, each in zip(coders, every, strict=True)
                ]
                read = [coder.through(each) for coder, each in zip(coders, kept, strict=True)]
                found.append(ScoredReadout(kind, evaluator.score(read), kept[0], read))
            except Diverged as error:
                problem = error
    if not found:
        raise problem
    return found


def best(found: Sequence[ScoredReadout]) -> ScoredReadout:
    top = max(reading.score for reading in found)
    chosen = next(reading for reading in found if reading.score >= top - LEAST_GAIN)
    return replace(chosen, rivals={each.kind: round(each.score, 4) for each in (chosen, *found)})
