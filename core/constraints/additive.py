"""A constraint on the decoder's form."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from pairsmith.core.data.dataset import Data
from pairsmith.core.model.networks import MLP
from pairsmith.core.parts.base import Constraint
from pairsmith.core.parts.decoder import Decoder
from pairsmith.core.parts.forward import Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import Value
from pairsmith.core.parts.shape import Shape

__all__ = ["AdditiveDecoder"]


class Branches(Decoder):
    """One MLP per block of the code. Their shared last layer is linear, so x̂ is additive as ĥ is."""

    def __init__(self, shape: Shape, blocks: int, learn_shares: bool) -> None:
        super().__init__()
        self._steps = shape.lag + 1
        self._sizes = [len(block) for block in torch.arange(shape.code).tensor_split(blocks)]
        hidden = [max(shape.width // blocks, 32)] * max(shape.depth - 1, 1)
        self.branches = nn.ModuleList(MLP(size * self._steps, *hidden, shape.width) for size in self._sizes)
        self.shares = MLP(shape.window, shape.width, blocks) if learn_shares else None
        self.output = nn.Linear(shape.width, shape.features)

    def features(self, window: Tensor) -> Tensor:
        blocks = window.unflatten(-1, (self._steps, -1)).split(self._sizes, dim=-1)
        each = torch.stack([branch(block.flatten(-2)) for branch, block in zip(self.branches, blocks, strict=True)])
        if self.shares is None:
            return each.mean(0)
        return (each * self.shares(window).softmax(-1).T[..., None]).sum(0)

    def frame(self, features: Tensor) -> Tensor:
        return self.output(features)


class AdditiveDecoder(Constraint):
    """x̂ = Σₖ αₖ gₖ(z_Bₖ), over consecutive blocks of the code (eq. 68). It adds no term, so it has no λ.

    α is constant by default: a learned α(z) lets blocks interact, and the theory no longer holds.
    About a third of all starts tie the blocks together for good. Their loss shows it early, so several are tried.
    """

    needs = ("decoder",)
    gives = ("decoder form",)
    weight = None  # type: ignore[assignment]
    blocks = Param(2, about="number of blocks; the data's, where it has blocks", at_least=2)
    starts = Param(5, about="initialisations tried; the one with the lowest early loss goes on", at_least=1)
    alpha = Param("constant", about="constant or learned", options=("constant", "learned"))

    def defaults_for(self, data: Data) -> Mapping[str, Value | None]:
        return {} if data.blocks is None else {"blocks": max(int(data.blocks.max()) + 1, 2)}

    def misfit(self, shape: Shape) -> str | None:
        if self.blocks > shape.code:
            return f"additive-decoder.blocks must not exceed the code's {shape.code} dimensions"
        return None

    def supply_decoder(self, shape: Shape) -> Decoder:
        return Branches(shape, self.blocks, self.alpha == "learned")

    def term(self, out: Forward) -> Tensor:
        return out.z.new_zeros(())
