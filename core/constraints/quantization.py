"""A discrete bottleneck."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pairsmith.core.parts.base import Constraint
from pairsmith.core.parts.formulas import squared_error
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import loguniform
from pairsmith.core.parts.shape import Shape

__all__ = ["VQ"]

# About the spread of an untrained encoder's codes, so that many entries are in use from the start.
FIRST_SPREAD = 0.05


class VQ(Constraint):
    """Tasks read the nearest codebook entry e; Ω = ‖sg(z) − e‖² + β‖z − sg(e)‖² (eqs. 53, 55).

    Scores and exports use the code before quantisation.
    """

    gives = ("bottleneck",)
    weight = Param(1.0, loguniform(0.03, 3.0), "λ")
    commitment = Param(0.25, loguniform(0.05, 2.0), "β")
    codes = Param(256, loguniform(32, 1024), "size of the codebook", at_least=2)

    def build(self, shape: Shape) -> None:
        # Flat, so that SOAP does not precondition across entries, which are independent.
        self.entries = nn.Parameter(FIRST_SPREAD * torch.randn(self.codes * shape.code))

    def nearest(self, z: Tensor) -> Tensor:
        codebook = self.entries.view(self.codes, -1)
        with torch.no_grad():
            chosen = (codebook.square().sum(-1) - 2 * z @ codebook.T).argmin(-1)
        return F.embedding(chosen, codebook)

    def bottleneck(self, z: Tensor) -> Tensor:
        return z + (self.nearest(z) - z).detach()

    def penalty(self, out: Forward) -> Tensor:
        z, entry = out.sample, self.nearest(out.sample)
        return squared_error(entry, z.detach()) + self.commitment * squared_error(z, entry.detach())
