"""A config as a plain torch module with a loss, for someone's own training loop."""

import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core._utils.precision import default_dtype, in_float32
from pairsmith.core.data import arrays
from pairsmith.core.data.dataset import Data
from pairsmith.core.data.holders import require_aligned
from pairsmith.core.data.matching import positions
from pairsmith.core.metrics.choosing import metric_for
from pairsmith.core.metrics.measure import Metric
from pairsmith.core.model.objective import Objective
from pairsmith.core.parts.base import Encoder
from pairsmith.core.parts.forward import Batch
from pairsmith.spaces.catalog import OwnParts, of_kind
from pairsmith.spaces.config import Config
from pairsmith.spaces.pair import Pair
from pairsmith.spaces.stored import DataCard, StoredConfig
from pairsmith.trials.export.adapter import Adapter, adapted
from pairsmith.trials.export.inputs import Inputs
from pairsmith.trials.export.known_rows import KnownRows
from pairsmith.trials.export.representation import Representation, load
from pairsmith.trials.rereading import data_for
from pairsmith.trials.train import as_stored, evaluator_for, finish_model, pair_of
from pairsmith.trials.training.batches import TrainingData, unchanged
from pairsmith.trials.training.randomness import Randomness
from pairsmith.trials.training.trainer import Trainer


def _per_slot(name: str, given: Any, x: Tensor, columns: int) -> Tensor:
    """Return `given` as `[samples, slots, columns]`, on the device of `x`."""
    if not isinstance(given, Tensor):
        given = torch.from_numpy(arrays.numbers(name, given, allow_nan=True, dtype=np.float64))
    if given.shape[:1] != x.shape[:1] or given[0].numel() not in (columns, columns * x.shape[1]):
        raise InputError(f"{name} of shape {list(given.shape)} do not go with x of shape {list(x.shape)}.")
    return given.to(x.device).reshape(len(x), -1, columns).expand(-1, x.shape[1], -1)


def _numbered(name: str, given: Any, x: Tensor, known: range) -> Tensor:
    """Return class or domain numbers, `[samples, slots]`. NaN stands for -1."""
    numbers = _per_slot(name, given, x, 1)[..., 0].double().nan_to_num(-1)
    if known.stop and ((numbers % 1 != 0) | (numbers < known.start) | (numbers >= known.stop)).any():
        raise InputError(f"{name} must be whole numbers up to {known.stop - 1}, numbered from 0 as in Data.{name}.")
    return numbers.long()


class Learner(nn.Module):
    """Maps raw observations `[..., features]` to codes. `loss` is the pair's `task loss + λ · constraint`.

    Attributes:
        terms: The parts of the latest `loss` by name, such as "task_loss" and "kl.penalty", without gradients.
    """

    def __init__(self, config: StoredConfig, pair: Pair, data: Data, start: Representation | None = None) -> None:
        super().__init__()
        self.terms: dict[str, Tensor] = {}
        # A copy that stays unbuilt, for scoring.
        self._config, self._pair = config, pair.with_settings({})
        with Randomness(config.seed).active():
            self.objective = TrainingData(data, scaling=pair.input.scaling).objective(pair)
        self._needs, self._graph = pair.needs, data.graph
        self._card = DataCard.of(data)
        sd = mean = None
        if data.labels is not None and "labels" in data.traits and not data.class_count:
            values = data.labels[data.splits.train][data.has_label[data.splits.train]]
            sd, mean = torch.std_mean(torch.tensor(values), 0, correction=0)
        self.register_buffer("label_centre", mean)
        self.register_buffer("label_spread", None if sd is None else torch.where(sd > 0, sd, 1.0))
        self._built_on = KnownRows.of(data)
        #: None where the weights came from a model whose training rows are not known.
        self._known_rows = _known_rows(start, data) if start else KnownRows(*[np.zeros(0, np.int64)] * 3)
        self._has_trained = False
        self._views_are_domains = data.layout == "views" and data.domain_count == data.slots

    def _observations(self, x: Any) -> Tensor:
        """Return `x` as a tensor on the module's device. A tensor keeps its gradient."""
        shape, like = self.objective.model.shape, next(self.objective.model.parameters())
        if not isinstance(x, Tensor) or x.is_complex():
            x = torch.from_numpy(Inputs(self._card, shape).matched(x))
        # The scaler narrows float64 once it has subtracted its offset.
        x = x.to_dense().to(like.device, x.dtype if x.dtype == torch.float64 else like.dtype)
        x = x.flatten(-3) if shape.frame and x.shape[-3:] == tuple(shape.frame) else x
        if x.shape[-1:] != (shape.features,):
            raise InputError(f"This module takes {shape.features} features, but x has shape {list(x.shape)}.")
        return x

    def forward(self, x: Tensor | ArrayLike) -> Tensor:
        rows = self._observations(x)
        codes = self.objective.model(rows.reshape(-1, rows.shape[-1]))
        return codes.reshape(*rows.shape[:-1], codes.shape[-1])

    def _batch(self, x: Any, domains: Any, labels: Any, intervened: Any) -> Batch:
        require_aligned(x=x, domains=domains, labels=labels, intervened=intervened)
        shape, x = self.objective.model.shape, self._observations(x)
        scaler, raw = self.objective.model.scaler, x[:, None] if x.dim() == 2 else x
        x = scaler(raw)
        if x.dim() != 3 or (x.shape[1] > 1) != (shape.slots > 1):
            raise InputError(f"x must be [samples, {shape.slots}, {shape.features}], not {list(x.shape)}.")
        if domains is None and self._views_are_domains:
            domains = torch.arange(x.shape[1], device=x.device).expand(x.shape[:2])
        for trait, name, given in (
            ("domains", "domains", domains),
            ("labels", "labels", labels),
            ("interventions", "intervened", intervened),
            ("targets", "intervened", intervened),
        ):
            reads_domains = trait == "domains" and shape.domains > 1 and shape.lag > 0
            if given is None and (trait in self._needs or reads_domains):
                raise InputError(f"This pair was built on data with {trait}. Pass {name}= to loss.")
        if labels is not None and shape.label_values:
            values = _per_slot("labels", labels, x, shape.label_values)
            labels = ((values - self.get_buffer("label_centre")) / self.get_buffer("label_spread")).to(x.dtype)
        elif labels is not None:
            labels = _numbered("labels", labels, x, range(-1, shape.classes))
        if domains is not None:
            domains = _numbered("domains", domains, x, range(shape.domains))
        if intervened is not None:
            intervened = torch.tensor(unchanged(arrays.numbers("intervened", intervened) != 0, self._graph))
            intervened = intervened.to(x.device)
        return Batch(x, domains, labels, intervened, missing=scaler.missing(raw))

    def loss(
        self,
        x: Tensor | ArrayLike,
        domains: Tensor | ArrayLike | None = None,
        labels: Tensor | ArrayLike | None = None,
        intervened: Tensor | ArrayLike | None = None,
        *,
        progress: float = 1.0,
    ) -> Tensor:
        """Return the scalar to minimise over all `parameters()`. Any critic gets its own gradient from it.

        Args:
            x: Raw `[samples, features]`, or `[samples, slots, features]`.
            domains, labels, intervened: Where the pair uses them, numbered as in `Data`.
            progress: The share of training that is done, for capacity schedules.
        """
        with default_dtype(self.objective.model.heads.weight.dtype):
            batch = self._batch(x, domains, labels, intervened)
            self._has_trained |= torch.is_grad_enabled()
            loss = self._loss(batch, progress)
        if len(batch.x) == 1 and not loss.isfinite():
            raise InputError(
                "This pair's loss compares the samples of a batch, and this batch has only one. "
                "Give your DataLoader drop_last=True."
            )
        return loss

    def _loss(self, batch: Batch, progress: float) -> Tensor:
        objective, critic = self.objective, self.objective.critic_parameters()
        out = objective.run(batch, progress)
        try:
            for parameter in critic:
                parameter.requires_grad_(False)
            loss = objective.loss(out)
        finally:
            for parameter in critic:
                parameter.requires_grad_(True)
        self.terms = out.terms
        if not critic:
            return loss
        values = {each.name: getattr(out, each.name) for each in fields(out)}
        fixed = {name: value.detach() for name, value in values.items() if isinstance(value, Tensor)}
        return loss + objective.critic_loss(replace(out, **fixed))  # type: ignore[arg-type]

    @in_float32()
    def _finished(self, data: Data, metric: str | Metric | None, must_score: bool = False) -> Representation:
        if not isinstance(data, Data):
            raise InputError(f"data must be a Data, not {type(data).__name__}. Use read_data or Data.from_arrays.")
        _require_columns(data, self._card.features, self._card.own_names)
        config, pair = self._config, self._pair
        known_rows = self._known_rows
        if known_rows and self._has_trained:
            known_rows = known_rows.also_trained_on(self._built_on)
        if known_rows is None and (metric or must_score):
            raise InputError(
                "It is not known which rows these weights were trained on, so they cannot be tested on this data. "
                "Score them on the data of their training, or train the config again."
            )
        resplit = known_rows.resplit(data) if known_rows else data
        if resplit is not data and not all(map(len, resplit.splits)):
            raise InputError("This model has met these rows, and too few are left to test it on. Add new samples.")
        data = resplit
        evaluator = evaluator_for(config, data, metric) if known_rows else None
        if evaluator and evaluator.compares_seeds:
            if metric or must_score:
                raise InputError(
                    "Stability compares several seeds, so it cannot score one module. Give another metric."
                )
            evaluator = None
        if evaluator is None and must_score:
            metric_for(data, metric)  # says what the data lacks
        config = config.model_copy(update={"params": pair.defaults(data) | config.params})
        own = pair.parts()
        trainer = Trainer(
            config, TrainingData(data.for_training(pair.alterations(data)), scaling=pair.input.scaling), own
        )
        _take_weights(trainer.objective, self.objective.state_dict())
        trained = finish_model(config, trainer, data, evaluator, metric, own)
        trained.config = trained.config.model_copy(update={"own_loop": True})
        trained.known_rows = known_rows and known_rows.joined(KnownRows.of(data))
        self.objective.model.readout.load_state_dict(trainer.model.readout.state_dict())
        return trained

    def score(self, data: Data, metric: str | Metric | None = None) -> dict[str, Any]:
        """Fit the config's readout on the training split, which this module then applies, and score the codes.

        Args:
            data: Your loop must have kept to the training split of the data that this module was built on.
                Rows that the weights have met keep the split that they had then.
            metric: By default the config's.

        Returns:
            As in an export's config: "validation", the metric to choose by, and "test", every test score by name.

        Raises:
            InputError: If the data has other features, or lacks what the metric needs.
        """
        return self._finished(data, metric, must_score=True).config.scores

    def export(
        self,
        folder: str | os.PathLike[str],
        data: Data,
        *,
        metric: str | Metric | None = None,
        overwrite: bool = False,
        onnx: bool = False,
    ) -> Path:
        """Fit the readout and score as `score` does, where `data` allows it, then write an export and return its path.

        Raises:
            InputError: If `folder` holds other files, or another export and `overwrite` is not set.
        """
        return self._finished(data, metric).export(folder, overwrite=overwrite, onnx=onnx)


def _known_rows(model: Representation, data: Data) -> KnownRows | None:
    """Return the rows that `model` has met. Where it has no record of them, the data of its training tells."""
    if model.known_rows or model.config.data is None or model.config.own_loop:
        return model.known_rows
    if model.config.data.fingerprint == data.fingerprint:
        return KnownRows.of(data)
    with suppress(InputError):
        return KnownRows.of(data_for(model.config, None, {}))
    return None


def _require_columns(data: Data, names: Sequence[str], own_names: bool) -> None:
    by_name = own_names and data.own_names
    if data.features != len(names) or (by_name and positions(data.feature_names, names) != list(range(len(names)))):
        raise InputError(
            f"The weights are for the {len(names)} features {listing(names)}, but the data has "
            f"{listing(data.feature_names)}. Give it those, in that order."
        )


def _take_weights(objective: Objective, tensors: Mapping[str, Tensor]) -> list[str]:
    """Returns the names of those left as they were: other data may size a head otherwise, as by its classes."""
    own = objective.state_dict()
    fitting = {name: tensors[name] for name in own if name in tensors and tensors[name].shape == own[name].shape}
    left: list[str] = objective.load_state_dict(fitting, strict=False).missing_keys
    if "model.of_missing" in left:
        raise InputError("These weights were trained on complete data, but this has missing cells. Train afresh.")
    if wrong := [name for name in left if name.startswith("model.")]:
        raise InputError(f"This data gives the encoder another shape ({listing(wrong, 3)}). Use data of the same kind.")
    return left


@in_float32()
def build(
    config: Config | str | os.PathLike[str] | Representation,
    data: Data | str | os.PathLike[str] | None = None,
    *,
    parts: OwnParts = (),
    trained: bool = False,
    encoder: nn.Module | type[Encoder] | None = None,
) -> Learner:
    """Return a module for your own training loop, sized and scaled for `data`, whose `loss` is that of `config`'s pair.

    Args:
        config: A `Config`, a config file, an export folder or a loaded model.
        data: By default, the data that an exported config was trained on.
        parts: Your own tasks, constraints and encoder, if the config names any.
        trained: Start from the weights, scaling and readout of the export or model. By default it is untrained.
        encoder: In place of the config's: an `Encoder`, or any module from scaled rows `[n, features]` to
            `[n, any width]`. Such a module keeps its weights, and is trained in place.

    Returns:
        A `Learner`: a torch module from raw rows to codes, with `loss`, `terms`, `score` and `export`.

    Raises:
        InputError: If the pair, the weights or the encoder do not fit the data.
    """
    if trained and (encoder is not None or isinstance(config, Config)):
        raise InputError("trained=True takes the weights of an export folder or a loaded model, with its own encoder.")
    model = config if isinstance(config, Representation) else None
    if trained and isinstance(config, str | os.PathLike):
        model = load(config, parts=parts)
    stored = config.config if isinstance(config, Representation) else as_stored(config)
    if stored.baseline:
        raise InputError(f"This is the {stored.baseline} baseline, which has no loss. Build from a pair.")
    data = data if isinstance(data, Data) else data_for(stored, data, {})
    if encoder is not None:
        if not (found := of_kind(Encoder, adapted([encoder]))):  # type: ignore[list-item]
            raise InputError(f"encoder must be a torch module or a pairsmith.Encoder, not {encoder!r}.")
        params = {key: value for key, value in stored.params.items() if not key.startswith(f"{stored.encoder}.")}
        stored, parts = stored.model_copy(update={"encoder": found[0].name, "params": params}), [*parts, found[0]]
    pair = pair_of(stored, data, parts)
    if isinstance(pair.encoder, Adapter) and isinstance(encoder, nn.Module):
        pair.encoder.module = encoder
    if not (trained and model):
        return Learner(stored, pair, data)
    if stored.data:
        _require_columns(data, stored.data.features, stored.data.own_names)
    learner = Learner(stored, pair, data, model)
    if fresh := _take_weights(learner.objective, model.state_dict()):
        warnings.warn(f"These weights do not fit this data, so they start afresh: {listing(fresh)}.", stacklevel=3)
    return learner
