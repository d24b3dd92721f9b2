"""The pretrained networks that can be a backbone: timm's models, and CausalVerse's image VAE."""

import pickle
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from pairsmith.core._utils.errors import InputError, guess, listing, optional

VAE = "vae"
VAE_REPOSITORY = "stabilityai/sd-vae-ft-mse"


def _download(repository: str, file: str) -> str:
    """Return a file of the Hugging Face hub. One that is already here costs no request."""
    hub = optional("huggingface_hub")
    if isinstance(cached := hub.try_to_load_from_cache(repository, file), str):
        return cached
    try:
        return str(hub.hf_hub_download(repository, file))
    except Exception as error:
        raise InputError(
            f"Cannot download {repository} from the Hugging Face hub ({type(error).__name__}). "
            "Check the connection, or fetch the weights elsewhere and give them with --weights."
        ) from None


def _flattened(state: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    for name, value in state.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, Tensor):
            # DataParallel and torch.compile put these into names.
            yield re.sub(r"\b(module|_orig_mod)\.", "", f"{prefix}{name}"), value


def _without_prefix(tensors: dict[str, Tensor], wanted: Collection[str], path: Path) -> dict[str, Tensor]:
    """Return the tensors of the one network in a checkpoint, under the names that it has by itself."""
    first, *_, last = (name for name in wanted if name.endswith("weight"))
    starts = [name.removesuffix(first) for name in tensors if f".{name}".endswith(f".{first}")]
    prefixes = [start for start in starts if start + last in tensors]
    if not prefixes:
        return tensors
    if len(prefixes) > 1 and "" not in prefixes:
        raise InputError(
            f"'{path}' holds several networks, under the prefixes {listing(map(repr, prefixes))}. "
            "Save the state_dict of the one that you mean."
        )
    prefix, layers = min(prefixes, key=len), {name.partition(".")[0] for name in wanted}
    found = {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
    # A head beside the network, for classes or a projection, is not needed.
    return {name: tensor for name, tensor in found.items() if name.partition(".")[0] in layers}


def _tensors(path: Path) -> dict[str, Tensor]:
    try:
        state: Any
        if path.suffix.lower() == ".safetensors":
            state = safetensors.torch.load_file(path)
        else:
            state = torch.load(path, map_location="cpu", weights_only=True)
        state = state.get("state_dict") or state.get("model_state_dict") or state.get("model") or state
        return dict(_flattened(state))
    except (OSError, SafetensorError, pickle.UnpicklingError, RuntimeError, AttributeError, EOFError, KeyError):
        raise InputError(
            f"'{path}' holds no weights that load without running code. Give a .safetensors file or a saved state_dict."
        ) from None


def untrained_timm(name: str) -> Any:
    timm = optional("timm")
    # timm would take a name with a colon as an address.
    if ":" in name or "/" in name or not timm.is_model(name):
        raise InputError(
            f"Unknown backbone '{name}'.{guess(name, timm.list_models())} Give a timm model's name, or '{VAE}'. "
            "A file goes with --weights."
        )
    try:
        return timm.create_model(name, num_classes=0)
    except RuntimeError as error:
        raise InputError(f"Unknown backbone '{name}': {error}") from None


def timm_network(name: str, weights: Path | None) -> Any:
    name = re.sub(r"^(hf[-_]hub:)?timm/", "", name)
    network = untrained_timm(name)
    about = network.pretrained_cfg
    if weights is None:
        if not about.get("hf_hub_id"):
            raise InputError(f"timm has no pretrained weights for '{name}'. Give some with --weights.")
        file = _download(about["hf_hub_id"], about.get("hf_hub_filename") or "model.safetensors")
        overlay = {"file": file, "custom_load": False}
        return optional("timm").create_model(name, pretrained=True, num_classes=0, pretrained_cfg_overlay=overlay)
    heads = about.get("classifier") or ()
    heads = tuple(f"{head}." for head in ([heads] if isinstance(heads, str) else heads))
    tensors = _without_prefix(_tensors(weights), network.state_dict(), weights)
    found = {key: tensor for key, tensor in tensors.items() if not key.startswith(heads)}
    try:
        outcome = network.load_state_dict(found, strict=False)
        wrong = [*outcome.missing_keys, *outcome.unexpected_keys]
    except RuntimeError:
        wrong = ["the sizes of layers"]
    if wrong:
        raise InputError(
            f"'{weights}' does not fit {name}: they differ in {listing(wrong, 3)}. Its keys are {listing(found, 2)}. "
            "Name its model with --backbone."
        )
    return network


class VaeEncoder(nn.Module):
    """The mean of an image VAE's posterior."""

    def __init__(self, vae: Any) -> None:
        super().__init__()
        self.encoder, self.quantiser = vae.encoder, vae.quant_conv or nn.Identity()
        self.config = {key: value for key, value in vae.config.items() if not key.startswith("_")}

    def forward(self, images: Tensor) -> Tensor:
        return self.quantiser(self.encoder(images)).chunk(2, dim=1)[0] * self.config["scaling_factor"]


def untrained_vae(config: dict[str, Any]) -> VaeEncoder:
    return VaeEncoder(optional("diffusers", "vae").AutoencoderKL.from_config(config))


def vae_network(weights: Path | None) -> VaeEncoder:
    kind = optional("diffusers", "vae").AutoencoderKL
    if weights is None:
        _download(VAE_REPOSITORY, "diffusion_pytorch_model.safetensors")
        weights = Path(_download(VAE_REPOSITORY, "config.json")).parent
    try:
        options = {"local_files_only": True, "use_safetensors": True, "low_cpu_mem_usage": False}
        return VaeEncoder(kind.from_pretrained(weights, **options))
    except (OSError, ValueError, RuntimeError):
        raise InputError(
            f"'{weights}' is not a VAE as diffusers saves it: a folder with config.json and a .safetensors file."
        ) from None
