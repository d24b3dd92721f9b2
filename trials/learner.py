"""A config as a plain torch module with a loss, for someone's own training loop."""

import os
from dataclasses import fields, replace

import torch
from torch import Tensor, nn

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.dataset import Data
from pairsmith.core.parts.forward import Batch
from pairsmith.spaces.catalog import OwnParts
from pairsmith.spaces.config import Config
from pairsmith.spaces.pair import Pair
from pairsmith.trials.feed import Feed, unchanged
from pairsmith.trials.randomness import Randomness
from pairsmith.trials.training import as_stored, data_for, pair_of


class Learner(nn.Module):
    """Maps raw observations `[..., features]` to codes. `loss` is the pair's `task loss + λ · constraint`."""

    def __init__(self, pair: Pair, data: Data, seed: int) -> None:
        super().__init__()
        with Randomness(seed).active():
            self.objective = pair.objective(data)
        Feed(data, scaling=pair.input.scaling).prepare(self.objective)
        self._needs, self._graph = pair.needs, data.graph
        values = data.labels[data.splits.train] if data.labels is not None and not data.class_count else None
        sd, mean = (None, None) if values is None else torch.std_mean(torch.tensor(values), (0, 1), correction=0)
        self.register_buffer("label_centre", mean)
        self.register_buffer("label_spread", None if sd is None else torch.where(sd > 0, sd, 1.0))
        self._views_are_domains = data.layout == "views" and data.domain_count == data.slots

    def forward(self, x: Tensor) -> Tensor:
        return self.objective.model(x.reshape(-1, x.shape[-1])).reshape(*x.shape[:-1], -1)

    def _batch(self, x: Tensor, domains: Tensor | None, labels: Tensor | None, intervened: Tensor | None) -> Batch:
        shape = self.objective.model.shape
        x = x[:, None] if x.dim() == 2 else x
        if x.dim() != 3 or x.shape[2] != shape.features or (x.shape[1] > 1) != (shape.slots > 1):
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
            values = labels.reshape(len(x), -1, shape.label_values).expand(-1, x.shape[1], -1)
            labels = (values - self.get_buffer("label_centre")) / self.get_buffer("label_spread")
        elif labels is not None:
            labels = labels.reshape(len(x), -1).expand(x.shape[:2])
        return Batch(
            self.objective.model.scale(x),
            None if domains is None else domains.reshape(len(x), -1).expand(x.shape[:2]),
            labels,
            None
            if intervened is None
            else torch.tensor(unchanged(intervened.cpu().numpy() != 0, self._graph)).to(x.device),
        )

    def loss(
        self,
        x: Tensor,
        domains: Tensor | None = None,
        labels: Tensor | None = None,
        intervened: Tensor | None = None,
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
