"""What a part is handed: a batch, and the model's pass over it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from pairsmith.core.parts.decoder import Decoder
from pairsmith.core.parts.formulas import confined, own_columns, squared_error
from pairsmith.core.parts.originals import Originals
from pairsmith.core.parts.pixels import Pixels
from pairsmith.core.parts.shape import Shape


@dataclass(frozen=True)
class Batch:
    """Training samples. There is no field for true factors.

    Attributes:
        x: Scaled observations, `[samples, slots, features]`. A missing cell holds what the rest of its row predicts.
        domains: Domain numbers, `[samples, slots]`.
        labels: Class numbers `[samples, slots]`, or scaled values `[samples, slots, values]`. A row without
            a label has the class -1, or NaN.
        unchanged: For before/after pairs, which variables the intervention left alone, `[samples, latent]`.
            On time data, which were left alone at each step, `[samples, slots, latent]`.
        shown: What the encoder sees, where that is not `x`.
        secret: Whatever the task's loss must know about how `shown` was made.
        originals: On image data, the way to the features of altered images.
        missing: Which cells of `x` are missing, if the data has any such.
        repeated: Which slots, `[samples, slots]`, only repeat another view, in place of one that the sample lacks.
    """

    x: Tensor
    domains: Tensor | None = None
    labels: Tensor | None = None
    unchanged: Tensor | None = None
    shown: Tensor | None = None
    secret: Tensor | None = None
    originals: Originals | Pixels | None = None
    missing: Tensor | None = None
    repeated: Tensor | None = None

    def showing(self, shown: Tensor, secret: Tensor | None = None) -> Self:
        """This batch, with `shown` fed to the encoder in place of `x`."""
        return replace(self, shown=shown, secret=secret)

    def with_slots(self, slots: Tensor) -> Self:
        """Keep the slots `[samples, kept]` of each sample."""
        rows = torch.arange(len(slots), device=slots.device)[:, None]
        by_slot = {"domains": self.domains, "labels": self.labels, "missing": self.missing, "repeated": self.repeated}
        kept = {name: values[rows, slots] for name, values in by_slot.items() if values is not None}
        originals = self.originals and self.originals.with_slots(rows, slots)
        unchanged = self.unchanged
        if unchanged is not None and unchanged.dim() == 3:
            unchanged = unchanged[rows, slots]
        return replace(self, x=self.x[rows, slots], unchanged=unchanged, originals=originals, **kept)

    def with_present_views(self, views: Sequence[int]) -> Self:
        """Replace each view that a sample lacks by one that it has, drawn at random. `views` is `Shape.views`."""
        assert self.missing is not None
        absent = self.missing.sum(-1) == (own_columns(self.x, views).sum(-1) if views else self.x.shape[-1])
        slots = torch.arange(self.x.shape[1], device=self.x.device)
        drawn = (torch.rand(*absent.shape, len(slots), device=slots.device) - absent[:, None].float()).argmax(-1)
        return replace(self.with_slots(torch.where(absent, drawn, slots)), repeated=absent)

    def two_steps(self) -> Self:
        """Keep two neighbouring steps of each sample, drawn at random."""
        samples, slots = self.x.shape[:2]
        if slots == 2:
            return self
        first = torch.randint(slots - 1, (samples, 1), device=self.x.device)
        return self.with_slots(first + torch.arange(2, device=self.x.device))

    def two_views(self) -> Self:
        """Keep two different views of each sample, drawn at random."""
        if self.x.shape[1] == 2:
            return self
        order = torch.rand(self.x.shape[:2], device=self.x.device)
        if self.repeated is not None:
            order = order + self.repeated
        return self.with_slots(order.argsort(dim=1)[:, :2])


@dataclass
class Forward:
    """One pass of the shared model. Tensors are `[samples, slots, ...]`; decoding happens on first use.

    Attributes:
        batch, shape, decoder: The task's view of the batch, the model's sizes and its decoder.
        features: The encoder's features h.
        mean, log_variance: The posterior.
        sample: A draw from the posterior when the pair has a prior, else the mean.
        z: The code that tasks read: `sample`, after any bottleneck.
        progress: The share of the step budget that is spent. In a CUDA graph it is a tensor.
    """

    batch: Batch
    shape: Shape
    decoder: Decoder
    features: Tensor
    mean: Tensor
    log_variance: Tensor
    sample: Tensor
    z: Tensor
    progress: float
    terms: dict[str, Tensor] = field(default_factory=dict)

    @property
    def x(self) -> Tensor:
        """The clean, scaled observations."""
        return self.batch.x

    @property
    def content(self) -> Tensor:
        """The code without style dimensions, which is what projection heads read."""
        return self.z[..., : self.shape.content]

    def with_history(self, codes: Tensor) -> Tensor:
        """Each code after the `lag` before it, with zeros where there is no history (eq. 73)."""
        if not self.shape.lag:
            return codes
        padded = F.pad(codes, (0, 0, self.shape.lag, 0))
        return padded.unfold(1, self.shape.lag + 1, 1).mT.flatten(2)

    @cached_property
    def window(self) -> Tensor:
        """What the decoder reads."""
        return self.with_history(self.z)

    @cached_property
    def decoded_features(self) -> Tensor:
        """ĥ (eq. 74)."""
        return self.decoder.features(self.window.flatten(0, 1)).unflatten(0, self.z.shape[:2])

    @cached_property
    def decoded_views(self) -> Tensor:
        """x̂ (eqs. 75, 100). Where views differ in their features, it holds those of all."""
        return self.decoder.frame(self.decoded_features.flatten(0, 1)).unflatten(0, self.z.shape[:2])

    def decoded_as(self, target: Tensor) -> Tensor:
        """x̂, from the output layer of the view that each row of `target` is of."""
        return confined(self.decoded_views, target, self.shape.views)

    @cached_property
    def decoded(self) -> Tensor:
        """x̂, to compare with `x`. It equals `x` in a missing cell, so that any loss between the two skips that."""
        decoded = self.decoded_as(self.x)
        return decoded if self.batch.missing is None else torch.where(self.batch.missing, self.x, decoded)

    def error(self, target: Tensor, missing: Tensor | None = None) -> Tensor:
        """Return ‖x̂ − target‖² over the slots that `target` has. On pixels this is far cheaper than `decoded`.

        It skips the `missing` cells of `target`. Where that is `x` itself, they need not be given.
        """
        if target is self.x and missing is None:
            missing = self.batch.missing
        if self.shape.pixels:
            features = self.decoded_features[:, : target.shape[1]]
            return self.decoder.error(features.flatten(0, 1), target.flatten(0, 1))
        decoded = self.decoded_as(target) if self.shape.views else self.decoded_views[:, : target.shape[1]]
        return squared_error(decoded, target, missing)

    def log(self, name: str, value: Tensor) -> Tensor:
        """Put a scalar on the trial's curves, and hand it back."""
        self.terms[name] = value.detach()
        return value
