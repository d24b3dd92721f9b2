"""The frozen network φ of eq. 96, with its preprocessing."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pairsmith.core._utils.errors import InputError
from pairsmith.core._utils.files import existing
from pairsmith.core._utils.precision import in_float32
from pairsmith.core.data.source import NO_BACKBONE, BackboneCard
from pairsmith.core.vision import networks

DEFAULT_BACKBONE = "resnet18.a1_in1k"
VAE_SIZE = 512
SIZES = range(32, 2049)


class Backbone(nn.Module):
    """Maps images `[n, channels, height, width]`, from 0 to 1, to features `[n, features]`."""

    mean: Tensor
    sd: Tensor

    def __init__(self, card: BackboneCard, network: nn.Module) -> None:
        super().__init__()
        self.card, self.network = card, network.eval().requires_grad_(False)
        self.register_buffer("mean", torch.tensor(card.mean).view(-1, 1, 1))
        self.register_buffer("sd", torch.tensor(card.sd).view(-1, 1, 1))

    def _resized(self, images: Tensor) -> Tensor:
        # Squeezed, not cropped: a factor may show at the edge.
        images = F.interpolate(images, (self.card.size, self.card.size), mode=self.card.interpolation, antialias=True)
        # A cubic overshoots at edges.
        return images.clamp(0, 1) if self.card.interpolation == "bicubic" else images

    def prepare(self, pixels: np.ndarray) -> Tensor:
        """Return one decoded picture as the network's input, on the CPU."""
        image = torch.tensor(pixels).permute(2, 0, 1)
        image = image / 255 if pixels.dtype == np.uint8 else image
        if image.shape[1:] != (self.card.size, self.card.size):
            image = self._resized(image[None])[0]
        return (image - self.mean) / self.sd

    def forward(self, images: Tensor) -> Tensor:
        return self.network((self._resized(images) - self.mean) / self.sd).flatten(1)

    def weights(self) -> bytes:
        state = self.network.state_dict()
        return safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in state.items()})


def _fingerprint(card: BackboneCard, network: nn.Module) -> str:
    digest = hashlib.sha256(repr((card.name.partition(".")[0], card.size, card.mean, card.sd, card.config)).encode())
    digest.update(b"" if card.interpolation == "bilinear" else card.interpolation.encode())
    for name, tensor in sorted(network.state_dict().items()):
        digest.update(name.encode() + tensor.cpu().numpy().tobytes())
    return digest.hexdigest()[:16]


def _size(wanted: int | None, native: int, fixed: bool, longest_side: int) -> int:
    if wanted is None:
        # Enlarging a picture adds cost and nothing to see.
        return native if fixed else max(SIZES[0], min(native, longest_side))
    if fixed and wanted != native:
        raise InputError(f"This backbone takes images of {native} pixels only. Leave --image-size out.")
    if wanted not in SIZES:
        raise InputError(f"--image-size must be a whole number from {SIZES[0]} to {SIZES[-1]}, not {wanted!r}.")
    return int(wanted)


@in_float32()
def pretrained(
    name: str | None, weights: str | None, size: int | None, longest_side: int, interpolation: str | None = None
) -> Backbone:
    path = None if weights is None else existing(weights, "weights file")
    network: Any
    with torch.random.fork_rng(devices=[]):
        if name == networks.VAE:
            network = networks.vae_network(path)
            size = _size(size, VAE_SIZE, False, longest_side)
            card = BackboneCard(name, size, (0.5,) * 3, (0.5,) * 3, config=dict(sorted(network.config.items())))
        else:
            network = networks.timm_network(name or DEFAULT_BACKBONE, path)
            about = network.pretrained_cfg
            size = _size(size, about["input_size"][-1], about.get("fixed_input_size", False), longest_side)
            full_name = ".".join(filter(None, (about["architecture"], about.get("tag"))))
            # These are the two that torch can smooth with; the cubic is nearest to the rare others.
            way = interpolation or ("bilinear" if about.get("interpolation") == "bilinear" else "bicubic")
            card = BackboneCard(full_name, size, tuple(about["mean"]), tuple(about["std"]), interpolation=way)
    try:
        with torch.no_grad():
            output = tuple(network.eval()(torch.zeros(1, 3, size, size)).shape[1:])
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"{card.name} cannot take images of {size} pixels ({error}). Set --image-size.") from None
    return Backbone(replace(card, output=output, fingerprint=_fingerprint(card, network)), network)


@in_float32()
def restored(card: BackboneCard, weights: bytes) -> Backbone:
    """Return a stored backbone. This reads no code and makes no request."""
    if card.name == NO_BACKBONE:
        return Backbone(card, nn.Identity())
    with torch.random.fork_rng(devices=[]):
        is_vae = card.name == networks.VAE
        network = networks.untrained_vae(card.config) if is_vae else networks.untrained_timm(card.name)
    network.load_state_dict(safetensors.torch.load(weights))
    return Backbone(card, network)
