"""The frozen network φ of eq. 96, with its preprocessing."""

import hashlib
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pairsmith.core._utils.errors import InputError
from pairsmith.core._utils.files import existing
from pairsmith.core._utils.precision import in_float32
from pairsmith.core.data.source import NO_BACKBONE, BackboneCard, Source
from pairsmith.core.vision import networks

DEFAULT_BACKBONE = "resnet18.a1_in1k"
VAE_SIZE = 512
SIZES = range(32, 2049)
#: A grid has 4 × 4 cells, or fewer where a map has so many channels that it would give more features than this.
GRID_FEATURES = 2048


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

    def features(self, prepared: Tensor) -> Tensor:
        """Return the network's output. Under grid pooling, its middle map follows, averaged over each cell of a grid.

        The output is a mean over the last map, which says what an image shows. The grid says where.
        """
        network: Any = self.network
        if self.card.pooling != "grid":
            return network(prepared)
        last, maps = network.forward_intermediates(prepared)
        middle = maps[(len(maps) - 1) // 2]
        side = min(max(math.isqrt(GRID_FEATURES // middle.shape[1]), 2), 4)
        return torch.cat([network.forward_head(last), F.adaptive_avg_pool2d(middle, side).flatten(1)], dim=1)

    def forward(self, images: Tensor) -> Tensor:
        return self.features((self._resized(images) - self.mean) / self.sd).flatten(1)

    def weights(self) -> bytes:
        state = self.network.state_dict()
        return safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in state.items()})


def _fingerprint(card: BackboneCard, network: nn.Module) -> str:
    digest = hashlib.sha256(repr((card.name.partition(".")[0], card.size, card.mean, card.sd, card.config)).encode())
    digest.update(b"" if card.interpolation == "bilinear" else card.interpolation.encode())
    for name, tensor in sorted(network.state_dict().items()):
        digest.update(name.encode() + tensor.cpu().numpy().tobytes())
    return digest.hexdigest()[:16] + ("-grid" if card.pooling == "grid" else "")


def _size(wanted: int | None, native: int, fixed: bool, longest_side: int) -> int:
    if wanted is None:
        # Enlarging a picture adds cost and nothing to see.
        return native if fixed else max(SIZES[0], min(native, longest_side))
    if fixed and wanted != native:
        raise InputError(f"This backbone takes images of {native} pixels only. Leave --image-size out.")
    if wanted not in SIZES:
        raise InputError(f"--image-size must be a whole number from {SIZES[0]} to {SIZES[-1]}, not {wanted!r}.")
    return int(wanted)


def _pooling(wanted: str | None, network: nn.Module) -> str:
    shows_maps = hasattr(network, "forward_intermediates")
    if wanted not in (None, "grid", "mean"):
        raise InputError(f"--pooling must be grid or mean, not {wanted!r}.")
    if wanted == "grid" and not shows_maps:
        raise InputError("timm does not give out this backbone's feature maps. Leave --pooling out.")
    return wanted or ("grid" if shows_maps else "mean")


def _vae(source: Source, weights: Path | None, longest_side: int) -> Backbone:
    source.refuse(f"--backbone {networks.VAE}", "pooling")
    network = networks.vae_network(weights)
    size = _size(source.image_size, VAE_SIZE, False, longest_side)
    config = dict(sorted(network.config.items()))
    return Backbone(BackboneCard(networks.VAE, size, (0.5,) * 3, (0.5,) * 3, config=config), network)


def _timm(source: Source, weights: Path | None, longest_side: int) -> Backbone:
    network = networks.timm_network(source.backbone or DEFAULT_BACKBONE, weights)
    about = network.pretrained_cfg
    # These are the two that torch can smooth with; the cubic is nearest to the rare others.
    preferred = "bilinear" if about.get("interpolation") == "bilinear" else "bicubic"
    card = BackboneCard(
        name=".".join(filter(None, (about["architecture"], about.get("tag")))),
        size=_size(source.image_size, about["input_size"][-1], about.get("fixed_input_size", False), longest_side),
        mean=tuple(about["mean"]),
        sd=tuple(about["std"]),
        interpolation=source.interpolation or preferred,
        pooling=_pooling(source.pooling, network),
    )
    return Backbone(card, network)


@in_float32()
def pretrained(source: Source, longest_side: int) -> Backbone:
    """Return the backbone that `source` names, for images whose longer side is `longest_side`."""
    weights = None if source.weights is None else existing(source.weights, "weights file")
    with torch.random.fork_rng(devices=[]):
        backbone = (_vae if source.backbone == networks.VAE else _timm)(source, weights, longest_side)
    card = backbone.card
    try:
        with torch.no_grad():
            output = tuple(backbone.features(torch.zeros(1, 3, card.size, card.size)).shape[1:])
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"{card.name} cannot take images of {card.size} pixels ({error}). Set --image-size.") from None
    backbone.card = replace(card, output=output, fingerprint=_fingerprint(card, backbone.network))
    return backbone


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
