"""The training split as tensors on one device."""

import numpy as np
import torch
from torch import Tensor

from pairsmith.core.data.dataset import Data
from pairsmith.core.data.images import CLEAN
from pairsmith.core.data.statistics import standardise, varies
from pairsmith.core.data.truth import scored_rows
from pairsmith.core.metrics.agreement import Agreement, PlainAgreement
from pairsmith.core.model.shared import Model
from pairsmith.core.parts.forward import Batch
from pairsmith.core.parts.originals import Banks, Originals

AGREEMENT_ROWS = 2000


def unchanged(intervened: np.ndarray, graph: np.ndarray | None) -> np.ndarray:
    """The variables that are neither intervened on nor descend from one that is (eq. 66)."""
    changed = intervened
    if graph is not None:
        for _ in range(intervened.shape[1]):
            changed = changed | (changed @ graph[0])
    return ~changed


def _spread(rows: np.ndarray, data: Data) -> np.ndarray:
    """Each feature's sd; but one for all of a backbone's features, and one for each channel of a frame.

    A unit that seldom fires, or a still background, has a tiny sd that would blow any change up into an outlier.
    """
    sds = np.where(varies(rows), rows.std(0, dtype=np.float64), 0.0)
    if data.frame or data.images:
        groups = data.frame[0] if data.frame else 1
        sds = np.sqrt((sds**2).reshape(groups, -1).mean(1)).repeat(len(sds) // groups)
    return np.where(sds > 0, sds, 1.0)


class Feed:
    """Draws training batches. It is built once per worker and shared by its trials."""

    def __init__(
        self, data: Data, device: str | torch.device = "cpu", agreement: type[PlainAgreement] = Agreement
    ) -> None:
        self.data, self._agreement = data, agreement
        self.device = torch.device(device)
        train = data.splits.train
        rows = data.x[train].reshape(-1, data.features)
        self.centre = self._tensor(rows.mean(0, dtype=np.float64)).float()
        self.spread = self._tensor(_spread(rows, data)).float()
        self._fields = {"x": self._scaled(rows).unflatten(0, (len(train), data.slots))}
        self._banks = None
        if data.images and "images" in data.traits:
            altered = {each: self._scaled(bank).flatten(0, 1) for each, bank in data.images.banks.items()}
            self._banks = Banks({CLEAN: self._fields["x"].flatten(0, 1)} | altered)
        if data.domains is not None:
            self._fields["domains"] = self._tensor(data.domains[train])
        if data.labels is not None:
            labels = data.labels[train]
            if not data.class_count:
                labels = standardise(labels, like=labels.reshape(-1, labels.shape[-1])).astype(np.float32)
            self._fields["labels"] = self._tensor(labels)
        if data.intervened is not None:
            self._fields["unchanged"] = self._tensor(unchanged(data.intervened[train], data.graph))
        self.validation = scored_rows(data, data.splits.validation) if data.labelled.any() else None
        self._agreements: dict[str, tuple[np.ndarray, PlainAgreement]] = {}

    def agreement(self, split: str) -> tuple[np.ndarray, PlainAgreement]:
        """Raw rows of a split, with or without factors, and what scores the agreement of their codes."""
        if split not in self._agreements:
            data, samples = self.data, getattr(self.data.splits, split)
            if split == "validation" and data.labelled.any() and not data.labelled.any(1).all():
                # Only labelled samples are held out, and they may be too few to correlate.
                spare = np.random.RandomState(0).permutation(data.splits.train)
                samples = np.concatenate([samples, spare[: max(AGREEMENT_ROWS // data.slots - len(samples), 0)]])
            rows = data.x[samples].reshape(-1, data.features)
            rows = rows[np.random.RandomState(0).permutation(len(rows))[:AGREEMENT_ROWS]]
            self._agreements[split] = rows, self._agreement(rows)
        return self._agreements[split]

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, device=self.device)

    def _scaled(self, rows: np.ndarray) -> Tensor:
        return self._tensor(rows).sub_(self.centre).div_(self.spread)

    def set_scaling(self, model: Model) -> None:
        """Give `model` the training split's means and sds, so that it can take raw rows."""
        model.centre.copy_(self.centre)
        model.spread.copy_(self.spread)

    @property
    def x(self) -> Tensor:
        """The scaled training split."""
        return self._fields["x"]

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
        if self._banks is None:
            return Batch(**fields, originals=None)
        rows = chosen[:, None] * self.data.slots + torch.arange(self.data.slots, device=self.device)
        return Batch(**fields, originals=Originals(self._banks, rows))
