"""The model's own decoders."""

import math
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from pairsmith.core.model.convolutions import FRAME_CHANNELS, PIXEL_CHANNELS, coarse, halvings
from pairsmith.core.model.networks import MLP, activate, activate_tangent
from pairsmith.core.parts.base import SLOPE
from pairsmith.core.parts.decoder import Decoder
from pairsmith.core.parts.shape import Shape

# As many entries of a Jacobian as stay in a core's cache.
ENTRIES_PER_PIECE = 2**17
# The most entries of a frame's Jacobian that are held at once.
JACOBIAN_ENTRIES = 2**23


class MLPDecoder(Decoder):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.head = MLP(shape.window, *[shape.width] * max(shape.depth - 1, 1))
        self.output = nn.Linear(shape.width, shape.features)

    def features(self, window: Tensor) -> Tensor:
        return self.head(window)

    def frame(self, features: Tensor) -> Tensor:
        return self.output(activate(features))

    def _last_tangents(self, window: Tensor) -> Tensor:
        """The derivatives of what the output layer reads, `[rows, window, width]`."""
        first, *rest = self.head.layers
        x, columns = first(window), first.get_parameter("weight").T
        tangents = columns.expand(len(window), -1, -1)
        for layer in rest:
            weight = layer.get_parameter("weight")
            if layer is rest[0]:
                # So far rows differ only in their slopes, which have no gradient: that spares a backward product.
                paths = (columns[:, None] * weight).flatten(0, 1)
                tangents = F.linear(activate_tangent(x, torch.ones_like(x)), paths).view_as(tangents)
            else:
                tangents = F.linear(activate_tangent(x[:, None].expand_as(tangents), tangents), weight)
            x = layer(activate(x))
        return activate_tangent(x[:, None].expand_as(tangents), tangents)

    def jacobian_norm(self, window: Tensor) -> Tensor:
        """With J = T·Wᵀ and its signs S, ‖J‖₁ = ⟨T, S·W⟩ = ⟨W, Sᵀ·T⟩, so J is never stored or differentiated."""
        tangents, weight = self._last_tangents(window).flatten(0, 1), self.output.weight
        with torch.no_grad():
            by_tangents, by_weight = torch.empty_like(tangents), torch.zeros_like(weight)
            size = max(ENTRIES_PER_PIECE // len(weight), 256) if tangents.is_cpu else len(tangents)
            for piece, gradient in zip(tangents.split(size), by_tangents.split(size), strict=True):
                signs = F.linear(piece, weight).sign_()
                torch.mm(signs, weight, out=gradient)
                by_weight.addmm_(signs.T, piece)
        through_tangents = tangents.flatten() @ by_tangents.flatten()
        return ((weight * by_weight).sum() + (through_tangents - through_tangents.detach())) / len(window)


class ConvDecoder(Decoder):
    """Transposed convolutions that mirror the encoder of latent frames, or that of pixels."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self._height, self._width = shape.frame[1:]
        self._values = shape.features
        channels = PIXEL_CHANNELS if shape.pixels else FRAME_CHANNELS
        self.head = MLP(shape.window, *[shape.width] * max(shape.depth - 1, 1))
        self.output = nn.Sequential(
            nn.Linear(shape.width, math.prod(coarse(shape, channels))),
            nn.LeakyReLU(SLOPE),
            nn.Unflatten(1, coarse(shape, channels)),
            *halvings(nn.ConvTranspose2d, *channels[::-1], shape.frame[0])[:-1],
        )

    def features(self, window: Tensor) -> Tensor:
        return self.head(window)

    def frame(self, features: Tensor) -> Tensor:
        return self.output(activate(features))[..., : self._height, : self._width].flatten(1)

    def jacobian_norm(self, window: Tensor) -> Tensor:
        """A few rows at a time, each piece computed again for the gradient: all at once can take over 10 GB."""
        pieces = window.split(max(1, JACOBIAN_ENTRIES // (window.shape[1] * self._values)))
        if len(pieces) == 1:
            return super().jacobian_norm(window)
        of_piece = partial(checkpoint, super().jacobian_norm, use_reentrant=False, preserve_rng_state=False)
        return torch.stack([of_piece(piece) * len(piece) for piece in pieces]).sum() / len(window)
