"""Codes that need no training, on the search's own terms: its scalings, spare widths and readouts."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import torch

from pairsmith.core.encoders import MLPEncoder
from pairsmith.core.metrics.picking import pick
from pairsmith.core.model.model import Model
from pairsmith.core.parts.ranges import Value, ends
from pairsmith.core.parts.readout import NO_READOUT
from pairsmith.core.readouts.ica import ICA
from pairsmith.spaces.pair import Pair
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.scoring.readouts import Readouts, ScoredReadout, readings
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.codes import CodeCache, Diverged, encode
from pairsmith.trials.training.ensemble import SEEDS
from pairsmith.trials.training.randomness import Randomness, one_thread_everywhere
from pairsmith.trials.training.tensor_files import pack_weights

FITTING_ROWS = 20_000
FITTING_VALUES = 2**24
#: A readout that is applied to the whole input sees at most this many principal directions.
WHOLE_INPUT = 64
UNTRAINED_SEEDS = 3
#: What a baseline is called where its readout is applied to principal components.
NAMES = {NO_READOUT: "pca", ICA.name: "fastica"}


@dataclass(frozen=True)
class Terms:
    """Every choice that some pair of the search has."""

    scalings: list[str]
    spares: list[int]
    readouts: Readouts

    @classmethod
    def of(cls, pairs: Sequence[Pair], training: TrainingData) -> "Terms":
        def every(key: str) -> list[Any]:
            return list(dict.fromkeys(end for pair in pairs for end in ends(pair.settings(training.data)[key])))

        readouts = {
            kind: pair.pinned(training.data).readouts[kind]
            for pair in pairs
            for kind in pair.readout_kinds(training.data)
        }
        return cls(every("input.scaling"), [int(each) for each in every("model.spare")], readouts)


@dataclass(frozen=True)
class Baseline:
    model: Model
    reading: ScoredReadout
    params: dict[str, Value]

    def weights(self) -> bytes:
        self.reading.map.fold_into(self.model)
        return pack_weights({f"model.{name}": each for name, each in self.model.state_dict().items()}, self.model)


class Baselines:
    """Fits see training rows only, and every choice is made on validation data, by the search's metric."""

    def __init__(self, pairs: Sequence[Pair], training: TrainingData, evaluator: Evaluator) -> None:
        self._training, self._evaluator, self.terms = training, evaluator, Terms.of(pairs, training)
        self._pair, self._seeds = pairs[0], SEEDS if evaluator.compares_seeds else 1
        self._shape = pairs[0].pinned(training.data).plain_shape(training.data)

    def _linear_model(self, scaling: str, axes: np.ndarray) -> Model:
        """The shared model, with weights that project its scaled input on `axes`, `[features, dimensions]`."""
        count = axes.shape[1]
        latent = min(self._shape.latent, count)
        shape = replace(self._shape, latent=latent, spare=count - latent, content=count, width=count, scaling=scaling)
        with Randomness(0).active():
            model = Model(shape, MLPEncoder(linear=True), self._training.scaler(scaling))
        weights = torch.tensor(axes.T), torch.zeros(count), torch.eye(2 * count, count), torch.zeros(2 * count)
        for parameter, values in zip(model.parameters(), weights, strict=True):
            parameter.data.copy_(values)
        return model.to(self._training.device)

    def _read(self, models: list[Model], readouts: Readouts, spare: int) -> Iterator[Baseline]:
        shape, model = models[0].shape, models[0]
        params: dict[str, Value] = {"input.scaling": shape.scaling, "model.spare": min(spare, shape.spare)}
        params |= {f"{model.encoder.name}.{name}": getattr(model.encoder, name) for name in model.encoder.settings}
        coders = [CodeCache.of(each) for each in models] * (self._seeds // len(models))
        with suppress(Diverged):
            for reading in readings(
                coders, readouts, self._evaluator, shape.latent, shape.latent + min(spare, shape.spare)
            ):
                yield Baseline(model, reading, params | {"readout.kind": reading.kind})

    def _raw(self, scaling: str) -> Iterator[Baseline]:
        (rows, truth), scaler = self._evaluator.rows("validation"), self._training.scaler(scaling)
        if not self._evaluator.metric.uses_factors and truth.labels is not None and not self._evaluator.compares_seeds:
            truth = replace(truth, names=())
        if self._shape.pixels:
            some = np.random.RandomState(0).permutation(len(rows))[: FITTING_VALUES // self._shape.features]
            rows, truth = rows[some], truth.taking(some)
        columns = pick(encode(scaler, rows), truth, self._shape.latent)
        axes = (np.arange(self._shape.features)[:, None] == columns).astype(np.float32)
        yield from self._read([self._linear_model(scaling, axes)], {NO_READOUT: None}, 0)

    def _principal(self, scaling: str) -> Iterator[Baseline]:
        from sklearn.decomposition import PCA  # a slow import, which a search need not wait for

        data, scaler, latent = self._training.data, self._training.scaler(scaling), self._shape.latent
        # Different views stand side by side, so that each one's share of a component estimates the same thing.
        rows = data.as_table(data.x[data.splits.train])
        rows = rows[
            np.random.RandomState(0).permutation(len(rows))[: min(FITTING_ROWS, FITTING_VALUES // data.features)]
        ]
        most = max(self.terms.spares)
        pca = PCA(min(max(latent + most, WHOLE_INPUT), *rows.shape), random_state=0)
        axes = pca.fit(encode(scaler, rows).astype(np.float64)).components_.T
        readouts = {NO_READOUT: None, ICA.name: ICA(), **self.terms.readouts}
        for spare in {min(spare, max(axes.shape[1] - latent, 0)) for spare in self.terms.spares}:
            yield from self._read([self._linear_model(scaling, axes[:, : latent + spare])], readouts, spare)
        if axes.shape[1] > latent + most and (
            own := {kind: each for kind, each in self.terms.readouts.items() if each}
        ):
            yield from self._read([self._linear_model(scaling, axes)], own, most)

    def _untrained(self, scaling: str, spare: int, readouts: Readouts, seed: int) -> Iterator[Baseline]:
        models = []
        for each in range(seed * self._seeds, (seed + 1) * self._seeds):
            pair = self._pair.pinned(self._training.data, {"input.scaling": scaling, "model.spare": spare})
            with Randomness(each, self._training.device).active():
                models.append(
                    Model(pair.plain_shape(self._training.data), pair.encoder, self._training.scaler(scaling)).to(
                        self._training.device
                    )
                )
        yield from self._read(models, readouts, spare)

    def _candidates(self) -> Iterator[tuple[str, Baseline]]:
        # Without factors, only what has a seed can be compared by stability.
        if self._evaluator.data.has_factors.any() or (
            self._evaluator.data.scorable.any() and not self._evaluator.compares_seeds
        ):
            for scaling in self.terms.scalings:
                yield from (("raw", each) for each in self._raw(scaling))
                yield from (
                    (NAMES.get(each.reading.kind, each.reading.kind), each) for each in self._principal(scaling)
                )
        for scaling, spare in product(self.terms.scalings, self.terms.spares):
            yield from (
                ("untrained", each) for each in self._untrained(scaling, spare, self.terms.readouts, UNTRAINED_SEEDS)
            )

    def chosen(self) -> dict[str, list[Baseline]]:
        """Each baseline under its best terms. The untrained encoder, like a finalist, is then drawn on fresh seeds."""
        best: dict[str, Baseline] = {}
        with one_thread_everywhere():
            for name, each in self._candidates():
                if name not in best or each.reading.score > best[name].reading.score:
                    best[name] = each
        found = {name: [each] for name, each in best.items()}
        if lucky := best.get("untrained"):
            shape, readout = lucky.model.shape, {lucky.reading.kind: self.terms.readouts[lucky.reading.kind]}
            seeds = range(UNTRAINED_SEEDS)
            found["untrained"] = [
                each for n in seeds for each in self._untrained(shape.scaling, shape.spare, readout, n)
            ]
        return {name: each for name, each in found.items() if each}
