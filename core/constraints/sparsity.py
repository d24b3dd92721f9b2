"""Sparse codes and sparse decoders."""

from torch import Tensor

from pairsmith.core.forward import Forward
from pairsmith.core.params import Param
from pairsmith.core.parts import Constraint
from pairsmith.core.ranges import loguniform

__all__ = ["JacobianSparsity"]


class JacobianSparsity(Constraint):
    """‖∂x̂/∂z‖₁, summed over the Jacobian's entries (eq. 120). On time data z includes the history."""

    needs = ("decoder",)
    weight = Param(0.01, loguniform(1e-4, 0.3), "λ")

    def penalty(self, out: Forward) -> Tensor:
        return out.decoder.jacobian(out.window.flatten(0, 1)).abs().sum((1, 2)).mean()
