"""Looking up the features of altered pictures during training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from pairsmith.core.data.images import CLEAN, Alteration
from pairsmith.core.parts.alterations import AUGMENTATIONS, at_level, neighbours


class AlteredFeatures:
    """Scaled features `[rows, features]` of the training pictures, under each alteration."""

    def __init__(self, altered: Mapping[Alteration, Tensor]) -> None:
        self._index = {alteration: index for index, alteration in enumerate(altered)}
        self.features = torch.stack(list(altered.values()))
        self._tables: dict[tuple[object, ...], Tensor] = {}

    def table(self, options: Sequence[Alteration], augmented: bool) -> Tensor:
        """Return the place in `features` of each, `[options, augmentations]`."""
        key = (*options, augmented)
        if key not in self._tables:
            draws = range(1, AUGMENTATIONS + 1) if augmented else [0]
            numbers = [[self._index[option._replace(draw=draw)] for draw in draws] for option in options]
            self._tables[key] = torch.tensor(numbers, device=self.features.device)
        return self._tables[key]


@dataclass(frozen=True)
class Originals:
    """The pictures behind a batch: a row of the altered features for each slot, and its augmentation, if any."""

    altered: AlteredFeatures
    rows: Tensor
    draws: Tensor | None = None

    def with_slots(self, samples: Tensor, slots: Tensor) -> Self:
        draws = None if self.draws is None else self.draws[samples, slots]
        return replace(self, rows=self.rows[samples, slots], draws=draws)

    def under(self, options: Sequence[Alteration], chosen: Tensor) -> Tensor:
        """The features of each picture under the option that is `chosen` for it."""
        table = self.altered.table(options, self.draws is not None)
        return self.altered.features[table[chosen, 0 if self.draws is None else self.draws], self.rows]

    def at(self, kind: str, level: float) -> Tensor:
        """Each picture at the stored level above or below, so often that `level` is the mean."""
        low, high = neighbours(kind, level)
        above = torch.rand(self.rows.shape, device=self.rows.device) * (high - low) < level - low
        return self.under([at_level(kind, low), at_level(kind, high)], above.long())

    def augmented(self) -> tuple[Self, Tensor]:
        """Another augmentation for each slot, and its features."""
        order = torch.rand(len(self.rows), AUGMENTATIONS, device=self.rows.device).argsort(1)
        drawn = replace(self, draws=order[:, : self.rows.shape[1]])
        return drawn, drawn.under([CLEAN], torch.zeros_like(self.rows))
