"""Small networks, and their derivatives carried forward beside their values."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pairsmith.core.parts.base import SLOPE


def activate(x: Tensor) -> Tensor:
    return F.leaky_relu(x, SLOPE)


def activate_tangent(x: Tensor, tangent: Tensor) -> Tensor:
    """The tangent of `activate(x)`, in one kernel. The slope is piecewise constant in `x`."""
    return torch.ops.aten.leaky_relu_backward(tangent, x.detach(), SLOPE, False)


class MLP(nn.Module):
    """Linear layers of the given sizes, with LeakyReLU between them."""

    def __init__(self, *sizes: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(inputs, outputs) for inputs, outputs in pairwise(sizes))

    def forward(self, x: Tensor) -> Tensor:
        for index, layer in enumerate(self.layers):
            x = layer(activate(x) if index else x)
        return x


class StackedLinear(nn.Module):
    """`count` separate linear layers, applied at once to `[count, rows, inputs]`."""

    def __init__(self, count: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = 1 / math.sqrt(inputs)
        self.weight = nn.Parameter(torch.empty(count, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(count * outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias.view(len(self.weight), 1, -1), x, self.weight)


class StackedMLP(nn.Module):
    """`count` separate MLPs, applied at once to `[count, rows, inputs]`."""

    def __init__(self, count: int, *sizes: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(StackedLinear(count, a, b) for a, b in pairwise(sizes))

    def forward(self, x: Tensor) -> Tensor:
        for index, layer in enumerate(self.layers):
            x = layer(activate(x) if index else x)
        return x

    def with_slope(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs, and their derivatives with respect to the last input."""
        first, *rest = self.layers
        x, tangent = first(x), first.get_parameter("weight")[:, -1:]
        for layer in rest:
            tangent = torch.bmm(activate_tangent(x, tangent.expand_as(x)), layer.get_parameter("weight"))
            x = layer(activate(x))
        return x, tangent.expand_as(x)

    def with_gradient(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs, and the derivatives of the first with respect to all inputs."""
        hidden = [self.layers[0](x)]
        for layer in self.layers[1:]:
            hidden.append(layer(activate(hidden[-1])))
        *weights, last = (layer.get_parameter("weight").mT for layer in self.layers)
        gradient = last[:, :1]
        for weight, before in zip(weights[::-1], hidden[-2::-1], strict=True):
            gradient = torch.bmm(activate_tangent(before, gradient.expand_as(before)), weight)
        return hidden[-1], gradient.expand_as(x)
