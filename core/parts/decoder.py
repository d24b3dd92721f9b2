"""What the model's decoder, or one that a constraint supplies, must do."""

import torch
from torch import Tensor, nn

from pairsmith.core.parts.formulas import squared_error


class Decoder(nn.Module):
    """Maps a window of codes to features ĥ (eq. 74), and on to observations x̂ (eq. 75)."""

    def features(self, window: Tensor) -> Tensor:
        raise NotImplementedError

    def frame(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def error(self, features: Tensor, target: Tensor) -> Tensor:
        """Return ‖x̂ − target‖², averaged over rows. A decoder of pixels may estimate it, or use another likelihood."""
        return squared_error(self.frame(features), target)

    def jacobian(self, window: Tensor) -> Tensor:
        """Return ∂x̂/∂window as `[rows, window, features]`."""
        one_row = torch.func.jacfwd(lambda row: self.frame(self.features(row[None]))[0])
        return torch.func.vmap(one_row)(window).mT

    def jacobian_norm(self, window: Tensor) -> Tensor:
        """Return the sum of the Jacobian's absolute entries, averaged over rows."""
        return self.jacobian(window).abs().sum() / len(window)
