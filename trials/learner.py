"""A config as a plain torch module with a loss, for someone's own training loop."""

import os
from dataclasses import fields, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data import arrays
from pairsmith.core.data.dataset import Data
from pairsmith.core.data.holders import require_aligned
from pairsmith.core.parts.forward import Batch
from pairsmith.core.readers.matching import as_trained
from pairsmith.spaces.catalog import OwnParts
from pairsmith.spaces.config import Config
from pairsmith.spaces.pair import Pair
from pairsmith.trials.feed import Feed, unchanged
from pairsmith.trials.randomness import Randomness
from pairsmith.trials.training import as_stored, data_for, pair_of


def _per_slot(name: str, given: Any, x: Tensor, columns: int) -> Tensor:
    """As `[samples, slots, columns]`, on the device of `x`."""
    if not isinstance(given, Tensor):
        given = torch.from_numpy(arrays.numbers(name, given, allow_nan=True, dtype=np.float64))
    if given.shape[:1] != x.shape[:1] or given[0].numel() not in (columns, columns * x.shape[1]):
        raise InputError(f"{name} of shape {list(given.shape)} do not go with x of shape {list(x.shape)}.")
    return given.to(x.device).reshape(len(x), -1, columns).expand(-1, x.shape[1], -1)


def _numbered(name: str, given: Any, x: Tensor, known: range) -> Tensor:
    """Class or domain numbers, `[samples, slots]`. NaN stands for -1."""
    numbers = _per_slot(name, given, x, 1)[..., 0].double().nan_to_num(-1)
    if known.stop and ((numbers % 1 != 0) | (numbers < known.start) | (numbers >= known.stop)).any():
        raise InputError(f"{name} must be whole numbers up to {known.stop - 1}, numbered from 0 as in Data.{name}.")
    return numbers.long()


class Learner(nn.Module):
    """Maps raw observations `[..., features]` to codes. `loss` is the pair's `task loss + λ · constraint`."""

    def __init__(self, pair: Pair, data: Data, seed: int) -> None:
        super().__init__()
        with Randomness(seed).active():
            self.objective = pair.objective(data)
        Feed(data, scaling=pair.input.scaling).prepare(self.objective)
        self._needs, self._graph = pair.needs, data.graph
        self._names, self._own_names = data.feature_names, data.own_names
        sd = mean = None
        if data.labels is not None and "labels" in data.traits and not data.class_count:
            values = data.labels[data.splits.train][data.has_label[data.splits.train]]
            sd, mean = torch.std_mean(torch.tensor(values), 0, correction=0)
        self.register_buffer("label_centre", mean)
        self.register_buffer("label_spread", None if sd is None else torch.where(sd > 0, sd, 1.0))
        self._views_are_domains = data.layout == "views" and data.domain_count == data.slots

    def _observations(self, x: Any) -> Tensor:
        """In the module's own type. A tensor keeps its gradient."""
        shape, like = self.objective.model.shape, next(self.objective.model.parameters())
        if not isinstance(x, Tensor) or x.is_complex():
            x = torch.from_numpy(as_trained(x, shape.features, tuple(shape.frame), self._names, self._own_names))
        x = x.to_dense().to(like)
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
        x = x[:, None] if x.dim() == 2 else x
        if x.dim() != 3 or (x.shape[1] > 1) != (shape.slots > 1):
            raise InputError(f"x must be [samples, {shape.slots}, {shape.features}], not {list(x.shape)}.")
        if domains is None and self._views_are_domains:
            domains = torch.arange(x.shape[1], device=x.device).expand(x.shape[:2])
        for trait, name, given in (
            ("domains", "domains", domains),
            ("labels", "labels", labels),
            ("interventions", "intervened", intervened),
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
        return Batch(
            self.objective.model.scale(x), domains, labels, None if intervened is None else intervened.to(x.device)
        )

    def loss(
        self,
        x: Tensor | ArrayLike,
        domains: Tensor | ArrayLike | None = None,
        labels: Tensor | ArrayLike | None = None,
        intervened: Tensor | ArrayLike | None = None,
        *,
        progress: float = 1.0,
    ) -> Tensor:
        """The scalar to minimise over all `parameters()`. Any critic gets its own gradient from it.

        Args:
            x: Raw `[samples, features]`, or `[samples, slots, features]`.
            domains, labels, intervened: Where the pair uses them, numbered as in `Data`.
            progress: The share of training that is done, for capacity schedules.
        """
        objective, critic = self.objective, self.objective.critic_parameters()
        out = objective.run(self._batch(x, domains, labels, intervened), progress)
        try:
            for parameter in critic:
                parameter.requires_grad_(False)
            loss = objective.loss(out)
        finally:
            for parameter in critic:
                parameter.requires_grad_(True)
        if not critic:
            return loss
        values = {each.name: getattr(out, each.name) for each in fields(out)}
        fixed = {name: value.detach() for name, value in values.items() if isinstance(value, Tensor)}
        return loss + objective.critic_loss(replace(out, **fixed))  # type: ignore[arg-type]


def build(
    config: Config | str | os.PathLike[str], data: Data | str | os.PathLike[str] | None = None, *, parts: OwnParts = ()
) -> Learner:
    """An untrained module for `config`, sized and scaled for `data`.

    Args:
        config: A `Config`, a config file or an export folder.
        data: By default, the data that an exported config was trained on.
        parts: Your own tasks, constraints and encoder, if the config names any.
    """
    stored = as_stored(config)
    data = data if isinstance(data, Data) else data_for(stored, data, {})
    return Learner(pair_of(stored, data, parts), data, stored.seed)
