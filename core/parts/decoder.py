"""What the model's decoder, or one that a constraint supplies, must do."""

import torch
from torch import Tensor, nn


class Decoder(nn.Module):
    """Maps a window of codes to features ĥ (eq. 74), and on to observations x̂ (eq. 75)."""

    def features(self, window: Tensor) -> Tensor:
        raise NotImplementedError

    def frame(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def jacobian(self, window: Tensor) -> Tensor:
        """∂x̂/∂window as `[rows, window, features]`."""
        one_row = torch.func.jacfwd(lambda row: self.frame(self.features(row[None]))[0])
        return torch.func.vmap(one_row)(window).mT

    def jacobian_norm(self, window: Tensor) -> Tensor:
        """The sum of the Jacobian's absolute entries, averaged over rows."""
        return self.jacobian(window).abs().sum() / len(window)
