"""Tasks that rebuild the sample, or its features, from the code."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor

from pairsmith.core.data.images import Alteration
from pairsmith.core.parts.alterations import covering
from pairsmith.core.parts.base import Task
from pairsmith.core.parts.formulas import squared_error
from pairsmith.core.parts.forward import Batch, Forward
from pairsmith.core.parts.params import Param, Setting
from pairsmith.core.parts.ranges import loguniform, uniform

__all__ = ["Denoising", "FeatureMasked", "Inpainting", "Masked", "MidLatent", "Reconstruction"]


class Reconstruction(Task):
    """Rebuild the input: ‖x̂ − x‖² (eqs. 86, 106)."""

    gives = ("decoder",)

    def loss(self, out: Forward) -> Tensor:
        return out.error(out.x)


class Denoising(Reconstruction):
    """Rebuild the clean input from a noisy one (eq. 108). Images get their noise before the backbone."""

    noise = Param(0.2, loguniform(0.01, 1.0), "sd of the noise, in sds of the features or pixels")

    def alterations(self, settings: Mapping[str, Setting]) -> list[Alteration]:
        return covering("noise", settings["noise"])

    def view(self, batch: Batch) -> Batch:
        if batch.originals:
            return batch.showing(batch.originals.at("noise", self.noise))
        return batch.showing(batch.x + self.noise * torch.randn_like(batch.x))


class Masked(Reconstruction):
    """Rebuild the whole input from a part of it (eq. 110). Images lose patches before the backbone."""

    ratio = Param(0.25, uniform(0.05, 0.75), "share of features or patches hidden", below=1)

    def alterations(self, settings: Mapping[str, Setting]) -> list[Alteration]:
        return covering("mask", settings["ratio"])

    def view(self, batch: Batch) -> Batch:
        return batch.showing(batch.originals.at("mask", self.ratio)) if batch.originals else self.hiding_features(batch)

    def hiding_features(self, batch: Batch) -> Batch:
        hidden = torch.rand_like(batch.x) < self.ratio
        return batch.showing(batch.x * ~hidden, secret=hidden)


class FeatureMasked(Masked):
    """Like `masked`, but it hides the backbone's features, not the image's patches."""

    needs: ClassVar[tuple[str, ...]] = ("images",)
    ratio = Param(0.25, uniform(0.05, 0.75), "share of features hidden", below=1)

    def alterations(self, settings: Mapping[str, Setting]) -> list[Alteration]:
        return []

    def view(self, batch: Batch) -> Batch:
        return self.hiding_features(batch)


class Inpainting(FeatureMasked):
    """Rebuild only the hidden features (eq. 95), scaled by the number of features."""

    needs = ()
    ratio = Param(0.25, uniform(0.05, 0.75), "share of features hidden", above=0, below=1)

    def loss(self, out: Forward) -> Tensor:
        hidden = out.batch.secret
        assert hidden is not None
        error = ((out.decoded - out.x).square() * hidden).sum()
        return out.shape.features * error / hidden.sum().clamp(min=1)


class MidLatent(Task):
    """Rebuild the encoder's features: ‖ĥ − sg(h)‖² (eq. 91)."""

    def loss(self, out: Forward) -> Tensor:
        return squared_error(out.decoded_features, out.features.detach())
