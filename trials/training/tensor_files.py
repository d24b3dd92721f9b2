"""Tensors and a little JSON, as the bytes of a safetensors file. Reading one runs no code."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, TypeVar

import safetensors.torch
from torch import Tensor

from pairsmith.core.model.shared import Model

V = TypeVar("V")


def pack(tensors: Mapping[str, Tensor], about: Mapping[str, Any]) -> bytes:
    copies = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(copies, {"pairsmith": json.dumps(about)})


def pack_weights(tensors: Mapping[str, Tensor], model: Model) -> bytes:
    """With what it takes to build `model` again."""
    return pack(tensors, {"shape": asdict(model.shape), "device": model.device.type})


def unpack(content: bytes) -> tuple[dict[str, Tensor], dict[str, Any]]:
    tensors = safetensors.torch.load(content)
    # The library reads metadata from files only; the format puts it in a JSON header after its length.
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return tensors, json.loads(header["__metadata__"]["pairsmith"])


def under(prefix: str, named: Mapping[str, V]) -> dict[str, V]:
    """The entries named `<prefix>.<rest>`, by `<rest>`."""
    start = f"{prefix}."
    return {name.removeprefix(start): entry for name, entry in named.items() if name.startswith(start)}
