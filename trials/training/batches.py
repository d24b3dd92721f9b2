"""The training split as tensors on one device."""

import numpy as np
import torch
from torch import Tensor

from pairsmith.core.data.dataset import Data
from pairsmith.core.data.images import CLEAN
from pairsmith.core.data.statistics import standardise
from pairsmith.core.model.objective import Objective
from pairsmith.core.model.scaling import Scaler
from pairsmith.core.parts.forward import Batch
from pairsmith.core.parts.originals import Banks, Originals
from pairsmith.trials.training.codes import encode
from pairsmith.trials.training.randomness import one_thread_everywhere

PIXELS_OBSERVED = 2**21


def unchanged(intervened: np.ndarray, graph: np.ndarray | None) -> np.ndarray:
    """The variables that are neither intervened on nor descend from one that is (eq. 66)."""
    changed = intervened
    if graph is not None:
        for _ in range(intervened.shape[1]):
            changed = changed | (changed @ graph[0])
    return ~changed


class TrainingData:
    """Draws training batches under one scaling. A worker builds one, and its trials share it."""

    def __init__(
        self,
        data: Data,
        device: str | torch.device = "cpu",
        scaling: str = "standard",
        scalers: dict[str, Scaler] | None = None,
    ) -> None:
        self.data, self.device, self.scaling = data, torch.device(device), scaling
        self._scalers = {} if scalers is None else scalers
        self._other: TrainingData | None = None
        train = data.splits.train
        self._fields = {"x": self._tensor(data.x[train]) if data.pixels else self._scaled(data.x[train])}
        self._banks = None
        if data.images and not data.frame:
            altered = {each: self._scaled(bank).flatten(0, 1) for each, bank in data.images.banks.items()}
            self._banks = Banks({CLEAN: self._fields["x"].flatten(0, 1)} | altered)
        if data.domains is not None:
            self._fields["domains"] = self._tensor(data.domains[train])
        if data.labels is not None and "labels" in data.traits:
            labels = data.labels[train]
            if not data.class_count:
                labels = standardise(labels, like=labels[data.has_label[train]]).astype(np.float32)
            self._fields["labels"] = self._tensor(labels)
        if data.intervened is not None:
            self._fields["unchanged"] = self._tensor(unchanged(data.intervened[train], data.graph))

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, device=self.device)

    def _scaled(self, raw: np.ndarray) -> Tensor:
        scaler = self.scaler(self.scaling)
        return self._tensor(encode(scaler, raw.reshape(-1, raw.shape[-1]), scaler.scale)).view(raw.shape)

    def scaler(self, kind: str) -> Scaler:
        if kind not in self._scalers:
            scaler = Scaler(self.data.features, kind, [*self.data.views.values()])
            with one_thread_everywhere():
                scaler.fit_scaling(self.data)
            self._scalers[kind] = scaler.to(self.device)
        return self._scalers[kind]

    def under(self, scaling: str) -> "TrainingData":
        """The same data under another scaling. Only the latest is kept, as each is a copy of the data."""
        if scaling == self.scaling:
            return self
        if self._other is None or self._other.scaling != scaling:
            self._other = TrainingData(self.data, self.device, scaling, self._scalers)
        return self._other

    def prepare(self, objective: Objective) -> None:
        """Give a new objective what it takes from the training split."""
        objective.model.take_scaling(self.scaler(self.scaling))
        objective.task.observe(self.x)

    @property
    def x(self) -> Tensor:
        """The scaled training split. Pixels are scaled only as they are drawn, so of those it is an even sample."""
        x = self._fields["x"]
        return self._ready(x[:: x.numel() // PIXELS_OBSERVED + 1]) if self.data.pixels else x

    def _ready(self, pixels: Tensor) -> Tensor:
        return self.scaler(self.scaling).scale(pixels.float())

    def __len__(self) -> int:
        return len(self._fields["x"])

    def draw(self, size: int) -> Batch:
        """Random samples, from torch's generator."""
        if len(self) < 50 * size:
            # In a small split, repeats would be common, and a repeat is a false negative to InfoNCE.
            chosen = torch.randperm(len(self), device=self.device)[:size]
        else:
            chosen = torch.randint(len(self), (size,), device=self.device)
        fields = {name: values[chosen] for name, values in self._fields.items()}
        if self.data.pixels:
            fields["x"] = self._ready(fields["x"])
        if self._banks is None:
            return Batch(**fields, originals=None)
        rows = chosen[:, None] * self.data.slots + torch.arange(self.data.slots, device=self.device)
        return Batch(**fields, originals=Originals(self._banks, rows))
