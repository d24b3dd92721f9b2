"""Tasks that predict the future."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pairsmith.core.formulas import squared_error
from pairsmith.core.forward import Forward
from pairsmith.core.params import Param
from pairsmith.core.parts import Task
from pairsmith.core.ranges import loguniform

__all__ = ["CPC", "NextFrame"]


class CPC(Task):
    """Pick the next step's features out of the batch, with ĥ as the query (eqs. 87–89)."""

    needs = ("time",)
    temperature = Param(0.1, loguniform(0.03, 1.0), "τ", above=0)

    def loss(self, out: Forward) -> Tensor:
        queries = F.normalize(out.decoded_features[:, :-1].flatten(0, 1), dim=-1)
        keys = F.normalize(out.features[:, 1:].detach().flatten(0, 1), dim=-1)
        logits = queries @ keys.T / self.temperature
        return F.cross_entropy(logits, torch.arange(len(logits), device=logits.device))


class NextFrame(Task):
    """Predict the next observation: ‖x̂ₜ − xₜ₊₁‖² (eq. 90)."""

    needs = ("time",)
    gives = ("decoder",)

    def loss(self, out: Forward) -> Tensor:
        return squared_error(out.decoded[:, :-1], out.x[:, 1:])
