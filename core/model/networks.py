"""Small networks, and their derivatives carried forward beside their values."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pairsmith.core.parts.base import SLOPE
from pairsmith.core.parts.decoder import Decoder
from pairsmith.core.parts.shape import Shape

# As many entries of a Jacobian as stay in a core's cache.
ENTRIES_PER_PIECE = 2**17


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


class MLPDecoder(Decoder):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.head = MLP(shape.window, *[shape.width] * max(shape.depth - 1, 1))
        self.output = nn.Linear(shape.width, shape.features)

    def features(self, window: Tensor) -> Tensor:
        return self.head(window)

    def frame(self, features: Tensor) -> Tensor:
        return self.output(activate(features))

    def _last_tangents(self, window: Tensor) -> Tensor:
        """The derivatives of what the output layer reads, `[rows, window, width]`."""
        first, *rest = self.head.layers
        x, columns = first(window), first.get_parameter("weight").T
        tangents = columns.expand(len(window), -1, -1)
        for layer in rest:
            weight = layer.get_parameter("weight")
            if layer is rest[0]:
                # So far rows differ only in their slopes, which have no gradient: that spares a backward product.
                paths = (columns[:, None] * weight).flatten(0, 1)
                tangents = F.linear(activate_tangent(x, torch.ones_like(x)), paths).view_as(tangents)
            else:
                tangents = F.linear(activate_tangent(x[:, None].expand_as(tangents), tangents), weight)
            x = layer(activate(x))
        return activate_tangent(x[:, None].expand_as(tangents), tangents)

    def jacobian_norm(self, window: Tensor) -> Tensor:
        """With J = T·Wᵀ and its signs S, ‖J‖₁ = ⟨T, S·W⟩ = ⟨W, Sᵀ·T⟩, so J is never stored or differentiated."""
        tangents, weight = self._last_tangents(window).flatten(0, 1), self.output.weight
        with torch.no_grad():
            by_tangents, by_weight = torch.empty_like(tangents), torch.zeros_like(weight)
            size = max(ENTRIES_PER_PIECE // len(weight), 256) if tangents.is_cpu else len(tangents)
            for piece, gradient in zip(tangents.split(size), by_tangents.split(size), strict=True):
                signs = F.linear(piece, weight).sign_()
                torch.mm(signs, weight, out=gradient)
                by_weight.addmm_(signs.T, piece)
        through_tangents = tangents.flatten() @ by_tangents.flatten()
        return ((weight * by_weight).sum() + (through_tangents - through_tangents.detach())) / len(window)
