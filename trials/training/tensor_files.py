"""Tensors and a little JSON, as the bytes of a safetensors file. Reading one runs no code."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, TypeVar

import safetensors.torch
import torch
from torch import Tensor

from pairsmith.core.model.model import Model
from pairsmith.spaces import migration

V = TypeVar("V")


def _checksum(tensors: Mapping[str, Tensor], about: Mapping[str, Any]) -> int:
    checksum = zlib.crc32(json.dumps(about).encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, checksum)
    return checksum


def pack(tensors: Mapping[str, Tensor], about: Mapping[str, Any]) -> bytes:
    copies = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    about = {**about, "format_version": migration.FORMAT}
    return safetensors.torch.save(copies, {"pairsmith": json.dumps(about | {"checksum": _checksum(copies, about)})})


def pack_weights(tensors: Mapping[str, Tensor], model: Model) -> bytes:
    """Return `tensors` as a file that also says how to build `model` again."""
    return pack(tensors, {"shape": asdict(model.shape), "device": model.device.type})


def unpack(content: bytes) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return the tensors and the JSON. A damaged file raises SafetensorError, KeyError or ValueError."""
    tensors = safetensors.torch.load(content)
    # The library reads metadata from files only; the format puts it in a JSON header after its length.
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    about = dict(json.loads(header["__metadata__"]["pairsmith"]))
    if "checksum" in about and about.pop("checksum") != _checksum(tensors, about):
        raise ValueError("its checksum does not match")
    return migration.weights(tensors, about), about


def under(prefix: str, named: Mapping[str, V]) -> dict[str, V]:
    """Return the entries named `<prefix>.<rest>`, by `<rest>`."""
    start = f"{prefix}."
    return {name.removeprefix(start): entry for name, entry in named.items() if name.startswith(start)}
