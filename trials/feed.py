"""The training split as tensors on one device."""

import numpy as np
import torch
from torch import Tensor

from pairsmith.core.data.dataset import Data
from pairsmith.core.forward import Batch
from pairsmith.core.metrics.correlation import standardise, varies
from pairsmith.core.metrics.truth import scored_rows
from pairsmith.core.model import Model


def _unchanged(intervened: np.ndarray, graph: np.ndarray | None) -> np.ndarray:
    """The variables that are neither intervened on nor descend from one that is (eq. 66)."""
    changed = intervened
    if graph is not None:
        for _ in range(intervened.shape[1]):
            changed = changed | (changed @ graph[0])
    return ~changed


class Feed:
    """Draws training batches. It is built once per worker and shared by its trials."""

    def __init__(self, data: Data, device: str | torch.device = "cpu") -> None:
        self.data = data
        self.device = torch.device(device)
        train = data.splits.train
        rows = data.x[train].reshape(-1, data.features)
        self.centre = self._tensor(rows.mean(0, dtype=np.float64)).float()
        self.spread = self._tensor(np.where(varies(rows), rows.std(0, dtype=np.float64), 1.0)).float()
        self._fields = {"x": (self._tensor(data.x[train]) - self.centre) / self.spread}
        if data.domains is not None:
            self._fields["domains"] = self._tensor(data.domains[train])
        if data.labels is not None:
            labels = data.labels[train]
            if not data.class_count:
                labels = standardise(labels, like=labels.reshape(-1, labels.shape[-1])).astype(np.float32)
            self._fields["labels"] = self._tensor(labels)
        if data.intervened is not None:
            self._fields["unchanged"] = self._tensor(_unchanged(data.intervened[train], data.graph))
        self.validation = scored_rows(data, data.splits.validation) if data.labelled.any() else None

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, device=self.device)

    def set_scaling(self, model: Model) -> None:
        """Give `model` the training split's means and sds, so that it can take raw rows."""
        model.centre.copy_(self.centre)
        model.spread.copy_(self.spread)

    def __len__(self) -> int:
        return len(self._fields["x"])

    def draw(self, size: int) -> Batch:
        """Random samples, from torch's generator."""
        if len(self) < 50 * size:
            # In a small split, repeats would be common, and a repeat is a false negative to InfoNCE.
            chosen = torch.randperm(len(self), device=self.device)[:size]
        else:
            chosen = torch.randint(len(self), (size,), device=self.device)
        return Batch(**{name: values[chosen] for name, values in self._fields.items()})
