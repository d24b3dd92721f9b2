"""Which device to use, as torch on this machine sees it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

from pairsmith.core._utils.errors import InputError, unknown

DEVICES = ("auto", "cpu", "cuda")
_FEATURES_ON = ContextVar("features_on", default="auto")


def known_device(device: str) -> str:
    if device not in DEVICES:
        raise unknown("device", device, DEVICES)
    return device


def device_for(device: str, before: str = "cuda") -> str:
    if known_device(device) == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no CUDA device here. Use the device 'cpu' or 'auto'.")
    if device == "auto":
        return before if torch.cuda.is_available() else "cpu"
    return device


def gpu_memories() -> list[int]:
    """The bytes of each GPU that torch can use. Ray also counts Apple's, and those with too old a driver."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [torch.cuda.get_device_properties(index).total_memory for index in range(count)]


@contextmanager
def features_on(device: str) -> Iterator[None]:
    """Make backbones follow the choice of a device, wherever a reader or a search calls on them."""
    token = _FEATURES_ON.set(known_device(device))
    try:
        yield
    finally:
        _FEATURES_ON.reset(token)


def device_for_features() -> torch.device:
    """A machine without a GPU may still ask for a cluster's."""
    return torch.device("cpu" if _FEATURES_ON.get() == "cpu" else device_for("auto"))
