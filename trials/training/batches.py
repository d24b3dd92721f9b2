"""The training split on one device, and the batches that are drawn from it."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pairsmith.core.data.dataset import Data
from pairsmith.core.data.images import CLEAN
from pairsmith.core.data.statistics import standardise
from pairsmith.core.model.objective import Objective
from pairsmith.core.model.scaler_fitting import ScalerFitting
from pairsmith.core.model.scaling import Scaler
from pairsmith.core.parts.base import Task
from pairsmith.core.parts.forward import Batch
from pairsmith.core.parts.originals import AlteredFeatures, Originals
from pairsmith.spaces.pair import Pair
from pairsmith.trials.training.codes import encode
from pairsmith.trials.training.randomness import one_thread_everywhere

#: A training split with more values than this is kept raw, and each batch is scaled as it is drawn.
MOST_SCALED_AHEAD = 2**23
PIXELS_OBSERVED = 2**21


def unchanged(intervened: np.ndarray, graph: np.ndarray | None) -> np.ndarray:
    """Return the variables that are neither intervened on nor descend from one that is (eq. 66)."""
    changed = intervened
    # Over time every variable moves, so only the targets themselves are marked.
    if graph is not None and intervened.ndim == 2:
        for _ in range(intervened.shape[1]):
            changed = changed | (changed @ graph[0])
    return ~changed


class Scalers:
    """The scalers of one data set. Each kind is fitted once."""

    def __init__(self, data: Data, device: torch.device) -> None:
        self._fitting, self._device = ScalerFitting(data), device
        self._fitted: dict[str, Scaler] = {}

    def __call__(self, kind: str) -> Scaler:
        if kind not in self._fitted:
            with one_thread_everywhere():
                self._fitted[kind] = self._fitting.fitted(kind).to(self._device)
        return self._fitted[kind]


class TrainingData:
    """Draws training batches under one scaling. A worker builds one, and its trials share it.

    Attributes:
        scaler: Gives the fitted scaler of any kind.
    """

    def __init__(
        self, data: Data, device: str | torch.device = "cpu", scaling: str = "standard", scalers: Scalers | None = None
    ) -> None:
        self.data, self.device, self.scaling = data, torch.device(device), scaling
        self.scaler = scalers or Scalers(data, self.device)
        self._other: TrainingData | None = None
        train = data.splits.train
        # Altered images are looked up, so their features must be at hand.
        self._looks_up = bool(data.images and not data.frame)
        self._kept_raw = data.pixels or (len(train) * data.x[0].size > MOST_SCALED_AHEAD and not self._looks_up)
        self._train = self._tensor(train)
        self._fields: dict[str, Tensor] = {}
        if data.has_missing:
            self._fields["missing"] = self._tensor(np.isnan(data.x)[train])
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
        """On a CPU, this shares the array's memory."""
        return torch.from_dlpack(values).to(self.device)

    def _scaled(self, raw: np.ndarray) -> Tensor:
        return self._tensor(encode(self.scaler(self.scaling), raw.reshape(-1, raw.shape[-1]))).view(raw.shape)

    @cached_property
    def _x(self) -> Tensor:
        """All raw samples, or the scaled training samples."""
        return self._tensor(self.data.x) if self._kept_raw else self._scaled(self.data.x[self.data.splits.train])

    @cached_property
    def _altered(self) -> AlteredFeatures:
        assert self.data.images is not None
        altered = {each: self._scaled(features).flatten(0, 1) for each, features in self.data.images.altered.items()}
        return AlteredFeatures({CLEAN: self._x.flatten(0, 1)} | altered)

    def _samples(self, chosen: Tensor) -> Tensor:
        """Return some training samples, scaled."""
        return self.scaler(self.scaling)(self._x[self._train[chosen]]) if self._kept_raw else self._x[chosen]

    def under(self, scaling: str) -> "TrainingData":
        """Return the same data under another scaling. Only the latest is kept, as each may be a copy of the data."""
        if scaling == self.scaling:
            return self
        if self._other is None or self._other.scaling != scaling:
            self._other = TrainingData(self.data, self.device, scaling, self.scaler)
        return self._other

    def objective(self, pair: Pair) -> Objective:
        """Build a pinned pair, with the scaler and whatever else it takes from the training split."""
        objective = pair.objective(self.data, self.scaler(self.scaling)).to(self.device)
        if type(objective.task).observe is not Task.observe:
            with torch.random.fork_rng([]):
                objective.task.observe(self.x)
        return objective

    @property
    def x(self) -> Tensor:
        """The scaled training split or, where that is kept raw, evenly spaced samples of it."""
        if not self._kept_raw:
            return self._x
        most = PIXELS_OBSERVED if self.data.pixels else MOST_SCALED_AHEAD
        spacing = len(self) * self.data.x[0].size // most + 1
        return self._samples(torch.arange(0, len(self), spacing, device=self.device))

    def __len__(self) -> int:
        return len(self._train)

    def draw(self, size: int) -> Batch:
        """Return random samples, drawn with torch's generator."""
        if len(self) < 50 * size:
            # In a small split, repeats would be common, and a repeat is a false negative to InfoNCE.
            chosen = torch.randperm(len(self), device=self.device)[:size]
        else:
            chosen = torch.randint(len(self), (size,), device=self.device)
        originals = None
        if self._looks_up:
            rows = chosen[:, None] * self.data.slots + torch.arange(self.data.slots, device=self.device)
            originals = Originals(self._altered, rows)
        fields = {name: values[chosen] for name, values in self._fields.items()}
        return Batch(self._samples(chosen), **fields, originals=originals)
