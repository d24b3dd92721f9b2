"""Decoders of pixels whose cost does not grow with the image, and the part that chooses among them."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pairsmith.core.data.dataset import Data
from pairsmith.core.model.convolutions import THUMBNAIL_SIDE, shrunk
from pairsmith.core.model.decoders import ConvDecoder
from pairsmith.core.model.networks import MLP, activate
from pairsmith.core.model.scaling import Scaler
from pairsmith.core.parts.base import Part
from pairsmith.core.parts.decoder import Decoder
from pairsmith.core.parts.formulas import pixel_places
from pairsmith.core.parts.params import Param, Setting
from pairsmith.core.parts.ranges import choice, ends
from pairsmith.core.parts.shape import Shape

PIXELS_PER_STEP = 64
#: Places are stretched to this range, so that the first layer's kinks fall all over the image from the start.
PLACE_SCALE = 3.0
PIXELS_PER_PASS = 2**17
LIKELIHOODS = ("gaussian", "bernoulli")


class PixelDecoder(Decoder):
    """Its outputs `[rows, channels, pixels]` are scaled pixels or, under a Bernoulli likelihood, logits of white."""

    black: Tensor
    span: Tensor

    def __init__(self, shape: Shape, scaler: Scaler, bernoulli: bool) -> None:
        super().__init__()
        self._channels, self._side, _ = shape.frame
        self._bernoulli = bernoulli
        black, white = scaler.black_and_white(self._channels)
        self.register_buffer("black", black.view(-1, 1))
        self.register_buffer("span", (white - black).view(-1, 1))

    def _pixels(self, outputs: Tensor) -> Tensor:
        return self.black + self.span * outputs.sigmoid() if self._bernoulli else outputs

    def _error(self, outputs: Tensor, target: Tensor) -> Tensor:
        """Return the error of a whole image, from that of some of its pixels."""
        if self._bernoulli:
            shares = ((target - self.black) / self.span.clamp(min=1e-6)).clamp(0, 1)
            # Weighted to curve at mid-grey as the squared error does, so that one λ suits both.
            errors = F.binary_cross_entropy_with_logits(outputs, shares, reduction="none") * self.span**2 / 2
        else:
            errors = (outputs - target).square()
        return errors.mean() * self._channels * self._side**2


class BroadcastDecoder(PixelDecoder):
    """An MLP from a code and a pixel's place to that pixel (after Watters et al. 2019). It trains on a few of them."""

    places: Tensor

    def __init__(self, shape: Shape, scaler: Scaler, bernoulli: bool) -> None:
        super().__init__(shape, scaler, bernoulli)
        self.head = nn.Linear(shape.window, shape.width)
        self.place = nn.Linear(2, shape.width, bias=False)
        self.output = MLP(*[shape.width] * max(shape.depth - 1, 1), self._channels)
        self.register_buffer("places", PLACE_SCALE * pixel_places(self._side))

    def features(self, window: Tensor) -> Tensor:
        return self.head(window)

    def _at(self, features: Tensor, places: Tensor) -> Tensor:
        return self.output(activate(features[:, None] + self.place(places))).mT

    def _drawn(self, rows: int, device: torch.device) -> Tensor:
        """Return a pixel from each of `PIXELS_PER_STEP` equal runs of each image, `[rows, pixels]`."""
        runs = torch.arange(PIXELS_PER_STEP, device=device) + torch.rand(rows, PIXELS_PER_STEP, device=device)
        return (runs * (len(self.places) / PIXELS_PER_STEP)).long().clamp(max=len(self.places) - 1)

    def frame(self, features: Tensor) -> Tensor:
        pieces = features.split(max(1, PIXELS_PER_PASS // len(self.places)))
        return torch.cat([self._pixels(self._at(piece, self.places)).flatten(1) for piece in pieces])

    def error(self, features: Tensor, target: Tensor) -> Tensor:
        pixels = self._drawn(len(target), target.device)
        wanted = target.unflatten(1, (self._channels, -1)).take_along_dim(pixels[:, None], dim=2)
        return self._error(self._at(features, self.places[pixels]), wanted)

    def jacobian_norm(self, window: Tensor) -> Tensor:
        places = self.places[self._drawn(1, window.device)]
        one_row = torch.func.jacfwd(lambda row: self._pixels(self._at(self.features(row[None]), places)))
        return torch.func.vmap(one_row)(window).abs().sum() / len(window) * len(self.places) / PIXELS_PER_STEP


class ThumbnailDecoder(PixelDecoder):
    """An MLP that gives a thumbnail. Finer detail is neither asked for nor given."""

    def __init__(self, shape: Shape, scaler: Scaler, bernoulli: bool) -> None:
        super().__init__(shape, scaler, bernoulli)
        self._small = min(self._side, THUMBNAIL_SIDE)
        self.head = MLP(shape.window, *[shape.width] * max(shape.depth - 1, 1))
        self.output = nn.Linear(shape.width, self._channels * self._small**2)

    def features(self, window: Tensor) -> Tensor:
        return self.head(window)

    def _outputs(self, features: Tensor) -> Tensor:
        return self.output(activate(features)).unflatten(1, (self._channels, -1))

    def frame(self, features: Tensor) -> Tensor:
        thumbnails = self._pixels(self._outputs(features)).unflatten(2, (self._small, self._small))
        return F.interpolate(thumbnails, self._side).flatten(1)

    def error(self, features: Tensor, target: Tensor) -> Tensor:
        wanted = shrunk(target.unflatten(1, (self._channels, self._side, self._side)), self._small)
        return self._error(self._outputs(features), wanted.flatten(2))

    def jacobian_norm(self, window: Tensor) -> Tensor:
        one_row = torch.func.jacfwd(lambda row: self._pixels(self._outputs(self.features(row[None]))))
        return torch.func.vmap(one_row)(window).abs().sum() / len(window) * (self._side / self._small) ** 2


class DecoderSettings(Part):
    """The decoder of pixels. It is in use where the task has a decoder."""

    name = "decoder"
    kind = Param(
        "broadcast",
        choice("broadcast", "thumbnail"),
        "conv mirrors the four convolutions, and is too slow to be searched by default",
        options=("broadcast", "thumbnail", "conv"),
    )
    likelihood = Param("gaussian", choice(*LIKELIHOODS), "bernoulli suits masks and sprites", options=LIKELIHOODS)

    def defaults_for(self, data: Data) -> Mapping[str, Setting | None]:
        return {"likelihood": choice("gaussian")} if "conv" in ends(self.settings.get("kind", "")) else {}

    def misfit(self, shape: Shape) -> str | None:
        if self.kind == "conv" and self.likelihood != "gaussian":
            return "the decoder conv has only the gaussian likelihood"
        return None

    def decoder(self, shape: Shape, scaler: Scaler) -> Decoder:
        if self.kind == "conv":
            return ConvDecoder(shape)
        kind = BroadcastDecoder if self.kind == "broadcast" else ThumbnailDecoder
        return kind(shape, scaler, self.likelihood == "bernoulli")
