"""Tasks that rebuild the sample, or its features, from the code."""

import torch
from torch import Tensor

from pairsmith.core.formulas import squared_error
from pairsmith.core.forward import Batch, Forward
from pairsmith.core.params import Param
from pairsmith.core.parts import Task
from pairsmith.core.ranges import loguniform, uniform

__all__ = ["Denoising", "Inpainting", "Masked", "MidLatent", "Reconstruction"]


class Reconstruction(Task):
    """Rebuild the input: ‖x̂ − x‖² (eqs. 86, 106)."""

    gives = ("decoder",)

    def loss(self, out: Forward) -> Tensor:
        return squared_error(out.decoded, out.x)


class Denoising(Reconstruction):
    """Rebuild the clean input from a noisy one (eq. 108)."""

    noise = Param(0.2, loguniform(0.01, 1.0), "sd of the noise, in feature sds")

    def view(self, batch: Batch) -> Batch:
        return batch.showing(batch.x + self.noise * torch.randn_like(batch.x))


class Masked(Reconstruction):
    """Rebuild the whole input from a part of it (eq. 110). A hidden feature is shown as its mean."""

    ratio = Param(0.25, uniform(0.05, 0.75), "share of features hidden", below=1)

    def view(self, batch: Batch) -> Batch:
        hidden = torch.rand_like(batch.x) < self.ratio
        return batch.showing(batch.x * ~hidden, secret=hidden)


class Inpainting(Masked):
    """Rebuild only the hidden part (eq. 95), scaled by the number of features."""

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
