"""Codes that need no training, on the search's own terms: its scalings, spare widths, readouts and encoders."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from pairsmith.core.encoders import MLPEncoder
from pairsmith.core.metrics.factors import pick
from pairsmith.core.metrics.resampling import subsample
from pairsmith.core.model.model import Model
from pairsmith.core.parts.ranges import Value
from pairsmith.core.parts.readout import NO_READOUT
from pairsmith.core.readouts.ica import ICA
from pairsmith.trials.scoring.choices import SearchChoices
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.scoring.readouts import Readouts, ScoredReadout, score_readouts
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.codes import CodeCache, Diverged, LinearMap, encode
from pairsmith.trials.training.randomness import Randomness, one_thread_everywhere
from pairsmith.trials.training.tensor_files import pack_weights
from pairsmith.trials.training.trainer import SEEDS

PCA_ROWS = 20_000
PCA_VALUES = 2**24
#: Up to this many features, PCA decomposes their covariance exactly.
EXACT_PCA_FEATURES = 512
#: A readout that is applied to the whole input sees at most this many principal directions.
WHOLE_INPUT = 64
UNTRAINED_SEEDS = 3
#: What a baseline is called where its readout is applied to principal components.
NAMES = {NO_READOUT: "pca", ICA.name: "fastica"}


@dataclass(frozen=True)
class Candidate:
    """A baseline under one scaling, width and readout. Only the best of each name is built as a model."""

    name: str
    validation: float
    scaling: str
    spare: int
    readout: str
    map: LinearMap
    unpicked: LinearMap
    #: The directions `[features, dimensions]` that a linear baseline projects on. An untrained encoder has none.
    axes: np.ndarray | None


@dataclass(frozen=True)
class Baseline:
    """One seed of a baseline, under the settings that validation data chose for it."""

    model: Model
    validation: float
    params: dict[str, Value]
    #: The model with its readout, and under stability the other seeds that it is compared with.
    scored: list[CodeCache]
    unpicked: CodeCache

    def weights(self) -> bytes:
        return pack_weights({f"model.{name}": each for name, each in self.model.state_dict().items()}, self.model)


def principal_axes(rows: np.ndarray, count: int) -> np.ndarray:
    """Return at most `count` principal directions `[features, directions]`. It centres `rows` in place."""
    from sklearn.utils.extmath import randomized_svd  # a slow import, which a search need not wait for

    rows -= rows.mean(0, dtype=np.float64)
    count = min(count, *rows.shape)
    if rows.shape[1] > EXACT_PCA_FEATURES:
        return randomized_svd(rows, count, n_iter=4, random_state=0)[2].T
    precise = rows.astype(np.float64)
    return np.linalg.eigh(precise.T @ precise)[1][:, ::-1][:, :count].astype(np.float32)


def _first_columns(model: CodeCache, count: int) -> CodeCache:
    return CodeCache(lambda rows: model(rows)[:, :count])


def _after_scaling(model: Model, scaled: CodeCache) -> CodeCache:
    """Return the model's codes as a function of raw rows, where `scaled` does the work of its scaler."""
    return CodeCache(lambda rows: encode(model, scaled(rows), lambda x: model.posterior(x)[1][:, : model.shape.read]))


class Baselines:
    """Fits see training rows only, and every choice is made on validation data, by the search's metric."""

    def __init__(self, choices: SearchChoices, training: TrainingData, evaluator: Evaluator) -> None:
        self._choices, self._training, self._evaluator = choices, training, evaluator
        self._models_compared = SEEDS if evaluator.compares_seeds else 1
        self._shape = choices.encoders["untrained"].pair.pinned(training.data).plain_shape(training.data)

    def chosen(self) -> Iterator[tuple[str, list[Baseline]]]:
        """Yield each baseline's name and seeds under its best settings, one at a time, as each holds a scaler.

        Untrained encoders, like finalists, are drawn again on fresh seeds.
        """
        best: dict[str, Candidate] = {}
        with one_thread_everywhere():
            for scaling in self._choices.scalings:
                for candidate in self._candidates(scaling):
                    if candidate.name not in best or candidate.validation > best[candidate.name].validation:
                        best[candidate.name] = candidate
        for name, candidate in best.items():
            if candidate.axes is not None:
                yield name, [self._linear(candidate, candidate.axes)]
            elif seeds := list(self._on_fresh_seeds(candidate)):
                yield name, seeds

    def _candidates(self, scaling: str) -> Iterator[Candidate]:
        evaluator, scaler = self._evaluator, self._training.scaler(scaling)
        # Scaling can cost more than all the rest, so the candidates share it.
        scaled = CodeCache(lambda rows: encode(scaler, rows))
        # Without factors, only what has a seed can be compared by stability.
        if evaluator.has_factors or (evaluator.has_truth and not evaluator.compares_seeds):
            yield from self._raw(scaling, scaled)
            yield from self._principal(scaling, scaled)
        for name in self._choices.encoders:
            yield from self._untrained(name, scaling, scaled)

    def _scored(self, models: list[CodeCache], readouts: Readouts, spare: int) -> list[ScoredReadout]:
        latent = min(self._shape.latent, models[0](self._evaluator.rows.fitting.raw).shape[1])
        try:
            return score_readouts(models, readouts, self._evaluator, latent, latent + spare)
        except Diverged:
            return []

    def _projected(
        self, scaling: str, axes: np.ndarray, codes: CodeCache, readouts: Readouts, spare: int
    ) -> Iterator[Candidate]:
        for each in self._scored([codes] * self._models_compared, readouts, spare):
            name = NAMES.get(each.kind, each.kind)
            yield Candidate(name, each.score, scaling, spare, each.kind, each.map, each.unpicked, axes)

    def _raw(self, scaling: str, scaled: CodeCache) -> Iterator[Candidate]:
        evaluator = self._evaluator
        x, truth = evaluator.rows.validation
        if truth.labels is not None and not evaluator.metric.uses_factors and not evaluator.compares_seeds:
            truth = replace(truth, names=())
        columns = pick(scaled(x), truth, self._shape.latent)
        axes = (np.arange(self._shape.features)[:, None] == columns).astype(np.float32)
        codes = CodeCache(lambda rows: scaled(rows)[:, columns])
        for candidate in self._projected(scaling, axes, codes, {NO_READOUT: None}, 0):
            yield replace(candidate, name="raw")

    def _rows_for_pca(self) -> np.ndarray:
        data, train = self._training.data, self._training.data.splits.train
        count = min(PCA_ROWS, PCA_VALUES // data.features)
        if data.views:
            # Different views stand side by side, so that each one's share of a component estimates the same thing.
            return data.as_table(data.x[train[subsample(len(train), count)]])
        index, slots = np.nonzero(data.present[train])
        kept = subsample(len(index), count)
        return data.x[train[index[kept]], slots[kept]]

    def _principal(self, scaling: str, scaled: CodeCache) -> Iterator[Candidate]:
        latent, widest = self._shape.latent, max(self._choices.spares)
        scaler = self._training.scaler(scaling)
        axes = principal_axes(encode(scaler, self._rows_for_pca()), max(latent + widest, WHOLE_INPUT))
        components = CodeCache(lambda rows: scaled(rows) @ axes)
        readouts = {NO_READOUT: None, ICA.name: ICA(), **self._choices.readouts}
        available = max(axes.shape[1] - latent, 0)
        for spare in sorted({min(spare, available) for spare in self._choices.spares}):
            width = latent + spare
            yield from self._projected(scaling, axes[:, :width], _first_columns(components, width), readouts, spare)
        if available > widest:
            fitted = {kind: readout for kind, readout in self._choices.readouts.items() if readout}
            yield from self._projected(scaling, axes, components, fitted, widest)

    def _untrained_models(self, name: str, scaling: str, spare: int, draw: int) -> list[Model]:
        seeds = range(draw * self._models_compared, (draw + 1) * self._models_compared)
        return [self._choices.encoders[name].untrained(self._training, scaling, spare, seed) for seed in seeds]

    def _untrained(self, name: str, scaling: str, scaled: CodeCache) -> Iterator[Candidate]:
        # The first codes of a wide untrained model are as random as those of a narrow one.
        models = self._untrained_models(name, scaling, max(self._choices.spares), draw=UNTRAINED_SEEDS)
        widest = [_after_scaling(model, scaled) for model in models]
        for spare in self._choices.spares:
            codes = [_first_columns(each, self._shape.latent + spare) for each in widest]
            for each in self._scored(codes, self._choices.readouts, spare):
                yield Candidate(name, each.score, scaling, spare, each.kind, each.map, each.unpicked, None)

    def _on_fresh_seeds(self, chosen: Candidate) -> Iterator[Baseline]:
        readout = {chosen.readout: self._choices.readouts[chosen.readout]}
        for draw in range(UNTRAINED_SEEDS):
            models = self._untrained_models(chosen.name, chosen.scaling, chosen.spare, draw)
            for each in self._scored([CodeCache.of(model) for model in models], readout, chosen.spare):
                each.map.fold_into(models[0])
                unpicked = each.as_trained[0].through(each.unpicked)
                yield Baseline(models[0], each.score, _params(chosen, models[0]), each.models, unpicked)

    def _linear(self, chosen: Candidate, axes: np.ndarray) -> Baseline:
        """Return the shared model, with weights that project its scaled input on `axes`."""
        count = axes.shape[1]
        latent = min(self._shape.latent, count)
        shape = replace(self._shape, latent=latent, spare=count - latent, content=count, width=count)
        shape = replace(shape, scaling=chosen.scaling)
        with Randomness(0).active():
            model = Model(shape, MLPEncoder(linear=True), self._training.scaler(chosen.scaling))
        weights = torch.tensor(axes.T), torch.zeros(count), torch.eye(2 * count, count), torch.zeros(2 * count)
        for parameter, values in zip([*model.encoder.parameters(), *model.heads.parameters()], weights, strict=True):
            parameter.data.copy_(values)
        chosen.map.fold_into(model.to(self._training.device))
        codes = CodeCache.of(model)
        scored = [codes.through(chosen.map)] * self._models_compared
        return Baseline(model, chosen.validation, _params(chosen, model), scored, codes.through(chosen.unpicked))


def _params(chosen: Candidate, model: Model) -> dict[str, Value]:
    encoder = {f"{model.encoder.name}.{name}": getattr(model.encoder, name) for name in model.encoder.settings}
    return {"input.scaling": chosen.scaling, "model.spare": chosen.spare, **encoder, "readout.kind": chosen.readout}
