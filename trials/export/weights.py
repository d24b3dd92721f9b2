"""Building a module from a weights file, which may be damaged or may lie about its sizes."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import torch
from pydantic import TypeAdapter
from torch import Tensor, nn

from pairsmith.core._utils.limits import MOST_LAYERS
from pairsmith.core.parts.shape import Shape
from pairsmith.spaces.catalog import OwnParts
from pairsmith.trials.training.randomness import Randomness

M = TypeVar("M", bound=nn.Module)


def stored_shape(about: Mapping[str, Any]) -> Shape:
    """Return the sizes that a weights file claims. Raises ValueError or KeyError if they make no sense."""
    shape = TypeAdapter(Shape).validate_python(about["shape"])
    if shape.depth > MOST_LAYERS:
        raise ValueError(f"it claims {shape.depth:,} layers")
    return shape


def _require_sizes(module: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    for name, wanted in module.state_dict().items():
        if name not in tensors or tensors[name].shape != wanted.shape:
            raise ValueError(f"it holds no {name} of the size {list(wanted.shape)} that it describes")


def filled(build: Callable[[], M], tensors: Mapping[str, Tensor], own: OwnParts) -> M:
    """Return the module that `build` makes, with `tensors` as its weights.

    It is first built on the `meta` device, which takes no memory, so a small file cannot ask for a huge model.

    Raises:
        ValueError: If the tensors do not fit it.
    """
    with Randomness(0).active():
        sketch = None
        # A user's part may compute as it is built, which it cannot do there.
        with torch.device("meta"), suppress(*([Exception] if own else [])):
            sketch = build()
        if sketch is not None:
            _require_sizes(sketch, tensors)
        module = build()
    _require_sizes(module, tensors)
    if any(tensors[name].isnan().any() for name, _ in module.named_parameters()):
        raise ValueError("some of its weights are not numbers")
    module.load_state_dict({name: tensors[name] for name in module.state_dict()})
    return module
