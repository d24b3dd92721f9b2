"""Sparse codes and sparse decoders."""

from torch import Tensor

from pairsmith.core.parts.base import Constraint
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import loguniform

__all__ = ["L1", "ActivationSparsity", "JacobianSparsity"]


class L1(Constraint):
    """‖z‖₁ (eq. 43)."""

    weight = Param(0.01, loguniform(1e-4, 0.3), "λ")

    def penalty(self, out: Forward) -> Tensor:
        return out.z.abs().sum(-1).mean()


class ActivationSparsity(Constraint):
    """Σ KL(ρ ‖ ρ̂) over units, where ρ̂ is a unit's mean activation in the batch (eq. 46).

    Tasks read the activations sigmoid(z); otherwise a shift of the code would satisfy this for free.
    """

    gives = ("bottleneck",)
    rate = Param(0.1, loguniform(0.02, 0.4), "ρ", above=0, below=1)

    def bottleneck(self, z: Tensor) -> Tensor:
        return z.sigmoid()

    def penalty(self, out: Forward) -> Tensor:
        found = out.z.mean((0, 1)).clamp(1e-6, 1 - 1e-6)
        return (self.rate * (self.rate / found).log() + (1 - self.rate) * ((1 - self.rate) / (1 - found)).log()).sum()


class JacobianSparsity(Constraint):
    """‖∂x̂/∂z‖₁, summed over the Jacobian's entries (eq. 120). On time data z includes the history."""

    needs = ("decoder",)
    weight = Param(0.01, loguniform(1e-4, 0.3), "λ")

    def penalty(self, out: Forward) -> Tensor:
        return out.decoder.jacobian_norm(out.window.flatten(0, 1))
