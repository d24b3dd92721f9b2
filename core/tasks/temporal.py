"""Tasks that predict the future."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pairsmith.core.model.networks import MLP
from pairsmith.core.parts.base import Task
from pairsmith.core.parts.formulas import normal_log_density, without
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import loguniform
from pairsmith.core.parts.shape import Shape

__all__ = ["CPC", "Autoregressive", "NextFrame"]

# A feature that is fully predictable would otherwise drive the likelihood to infinity.
SMALLEST_LOG_SD = -5.0


def _missing_next(out: Forward) -> Tensor | None:
    return None if out.batch.missing is None else out.batch.missing[:, 1:]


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
        return out.error(out.x[:, 1:], _missing_next(out))


class Autoregressive(Task):
    """−log p(xₜ₊₁ | x≤ₜ) at every step: a GRU reads all codes so far and gives a Gaussian (eq. 24)."""

    needs = ("time",)

    def build(self, shape: Shape) -> None:
        self.memory = nn.GRU(shape.code, shape.width, batch_first=True)
        self.head = MLP(shape.width, shape.width, 2 * shape.features)

    def loss(self, out: Forward) -> Tensor:
        mean, log_sd = self.head(self.memory(out.z[:, :-1])[0]).chunk(2, dim=-1)
        log_sd = without(log_sd.clamp(min=SMALLEST_LOG_SD), _missing_next(out))
        errors = without(out.x[:, 1:] - mean, _missing_next(out))
        return (log_sd.sum(-1) - normal_log_density(errors * (-log_sd).exp())).mean()
