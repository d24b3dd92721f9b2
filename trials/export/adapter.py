"""Any torch module as a pair's encoder."""

import torch
from torch import Tensor, nn

from pairsmith.core._utils.errors import InputError
from pairsmith.core.parts.base import Encoder, Part
from pairsmith.core.parts.shape import Shape
from pairsmith.spaces.catalog import OwnParts


class Adapter(Encoder):
    """A module from scaled rows `[rows, features]` to any `[rows, n]`, with a linear layer from n to `model.width`."""

    name = "module"

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def build(self, shape: Shape) -> None:
        modes = {layer: layer.training for layer in self.module.modules()}
        one = tuple(shape.frame) if shape.pixels else (shape.features,)
        given = f"{'images' if shape.pixels else 'rows'} [n, {', '.join(map(str, one))}]"
        wanted = f"An encoder must map float32 {given} on the CPU to a tensor [n, any width]"
        try:
            with torch.no_grad():
                example = self.module.eval()(torch.zeros(2, *one))
        except RuntimeError as error:
            raise InputError(f"{wanted}, but this one fails: {error}") from error
        finally:
            for layer, mode in modes.items():
                layer.training = mode
        if not isinstance(example, Tensor) or example.dim() != 2:
            raise InputError(f"{wanted}, but this one gives {getattr(example, 'shape', type(example).__name__)}.")
        self.to_width = nn.Identity() if example.shape[1] == shape.width else nn.Linear(example.shape[1], shape.width)

    def forward(self, x: Tensor) -> Tensor:
        return self.to_width(self.module(x))


def adapted(own: OwnParts) -> OwnParts:
    """A plain module among a user's parts is their encoder."""
    return [Adapter(each) if isinstance(each, nn.Module) and not isinstance(each, Part) else each for each in own]
