"""AdamW and SOAP over one flat buffer, and their schedule.

The models are so small that a library's loop over tensors costs more than the arithmetic. Here matrices of
one shape are stacked, and the elementwise work is done once for all parameters. The tests hold both
optimisers to the libraries' results.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pairsmith.trials.training.tensor_files import under

WARM_UP_SHARE = 0.03
# Time at the peak rate is what gets a code out of a wrong rotation, so the fall comes late.
COOL_DOWN_SHARE = 0.3
WEIGHT_DECAY = 1e-4
BETAS = {"adamw": (0.9, 0.999), "soap": (0.95, 0.99)}
EPSILON = 1e-8
BASIS_EVERY = 20
SPIKE = 2.0
# Above this size, an axis costs more to precondition than it gains.
LARGEST_AXIS = 512


def rate_share(step: int, steps: int) -> float:
    """Return the share of the peak learning rate for step `step` of `steps`, counted from 0."""
    return min(1.0, (step + 1) / (WARM_UP_SHARE * steps), (1 - step / steps) / COOL_DOWN_SHARE)


class Rates(NamedTuple):
    """The numbers that change from step to step. In a CUDA graph they are tensors."""

    #: The share of a weight that weight decay leaves.
    kept: float | Tensor
    size: float | Tensor
    epsilon: float | Tensor


class _Stack:
    """Matrices of one shape, as views of the flat buffers, with the eigenbases that SOAP works in."""

    def __init__(self, buffers: Tensor, size: tuple[int, ...]) -> None:
        self.gradient, self.rotated, self.mean, self.square, self.update = (
            buffer.view(-1, *size) for buffer in buffers
        )
        self.axes = [axis for axis in (1, 2) if 1 < self.gradient.shape[axis] <= LARGEST_AXIS]
        sizes = {axis: (len(self.gradient), size[axis - 1], size[axis - 1]) for axis in self.axes}
        self.covariances = {axis: buffers.new_zeros(shape) for axis, shape in sizes.items()}
        self.bases = {axis: buffers.new_zeros(shape) for axis, shape in sizes.items()}

    def rotate(self, matrices: Tensor, *, back: bool = False) -> Tensor:
        for axis, basis in self.bases.items():
            basis = basis.mT if back else basis
            matrices = torch.bmm(basis.mT, matrices) if axis == 1 else torch.bmm(matrices, basis)
        return matrices

    def observe(self, decay: float) -> None:
        for axis, covariance in self.covariances.items():
            rows = self.gradient if axis == 1 else self.gradient.mT
            covariance.baddbmm_(rows, rows.mT, beta=decay, alpha=1 - decay)

    def first_bases(self) -> None:
        for axis, covariance in self.covariances.items():
            self.bases[axis].copy_(torch.linalg.eigh(covariance.double())[1].flip(-1))

    def refine_bases(self) -> None:
        """One round of power iteration. The moments follow their axes."""
        mean = self.rotate(self.mean, back=True)
        for axis, basis in self.bases.items():
            product = self.covariances[axis] @ basis
            order = (basis * product).sum(1).argsort(descending=True)
            self.square.copy_(self.square.take_along_dim(order.unsqueeze(3 - axis), axis))
            basis.copy_(torch.linalg.qr(product.take_along_dim(order[:, None], 2))[0])
        self.mean.copy_(self.rotate(mean))


class Group:
    """Parameters that got their first gradient at the same step, and their state."""

    def __init__(self, kind: str, parameters: Sequence[Tensor], used: list[int]) -> None:
        self.kind, self.used = kind, used
        self._active = sorted((parameters[index] for index in used), key=self._matrix_size)
        self._count = 0
        self._usual_norm = self._active[0].new_zeros(())
        self._buffers = self._active[0].new_zeros(5, sum(p.numel() for p in self._active))
        pieces = self._buffers[-1].split([p.numel() for p in self._active])
        self._updates = [piece.view_as(p) for piece, p in zip(pieces, self._active, strict=True)]
        elements: dict[tuple[int, ...], int] = {}
        for parameter in self._active:
            size = self._matrix_size(parameter)
            elements[size] = elements.get(size, 0) + parameter.numel()
        spans = self._buffers.split(list(elements.values()), dim=1)
        self._stacks = [_Stack(span, size or (1, 1)) for span, size in zip(spans, elements, strict=True)]

    def _matrix_size(self, parameter: Tensor) -> tuple[int, ...]:
        if self.kind != "soap" or parameter.dim() < 2:
            return ()
        # Three axes are a stack of matrices; more are a convolution's kernel.
        return tuple((parameter if parameter.dim() <= 3 else parameter.flatten(1)).shape[-2:])

    @torch.no_grad()
    def update(self, rates: Rates) -> None:
        """Do a step's arithmetic. It is all in place and reads no value, so that a CUDA graph can replay it."""
        gradient, rotated, mean, square, update = self._buffers
        pieces = [(torch.zeros_like(p) if p.grad is None else p.grad).reshape(-1) for p in self._active]
        torch.cat(pieces, out=gradient)
        share, usual_norm = self._clipped(gradient.norm())
        gradient.mul_(share)
        self._usual_norm.copy_(usual_norm)
        first, second = BETAS[self.kind]
        if self._taken:
            for stack in self._stacks:
                stack.rotated.copy_(stack.rotate(stack.gradient))
            mean.lerp_(rotated, 1 - first)
            square.mul_(second).addcmul_(rotated, rotated, value=1 - second)
            torch.div(mean, square.sqrt().add_(rates.epsilon), out=update)
            for stack in self._stacks:
                stack.update.copy_(stack.rotate(stack.update, back=True))
            torch._foreach_mul_(self._active, rates.kept)
            if isinstance(rates.size, Tensor):
                update.mul_(rates.size)
            torch._foreach_sub_(self._active, self._updates, alpha=1 if isinstance(rates.size, Tensor) else rates.size)
        for stack in self._stacks:
            stack.observe(second)

    @property
    def _taken(self) -> int:
        """SOAP spends its first gradient on finding the bases."""
        return self._count - (self.kind == "soap")

    def next_rates(self, lr: float) -> Rates:
        """Count a step, and return its rates."""
        self._count += 1
        (first, second), taken = BETAS[self.kind], max(self._taken, 1)
        correction = math.sqrt(1 - second**taken)
        return Rates(1 - lr * WEIGHT_DECAY, lr * correction / (1 - first**taken), EPSILON * correction)

    def renew_bases(self) -> None:
        """Find SOAP's bases after its first step, and refine them now and then. This branches, so no graph holds it."""
        if self._taken % BASIS_EVERY:
            return
        for stack in self._stacks:
            if self._taken:
                stack.refine_bases()
            else:
                stack.first_bases()

    def _clipped(self, norm: Tensor) -> tuple[Tensor, Tensor]:
        """Return the share of the gradient to keep, and the new usual norm. A flow throws a spike now and then."""
        usual = self._usual_norm
        allowed = torch.where(usual > 0, torch.minimum(norm, SPIKE * usual), norm)
        share = torch.where(allowed < norm, allowed / norm, 1.0)
        return share, torch.where(usual > 0, usual.lerp(allowed, 0.05), allowed)

    def tensors(self) -> list[Tensor]:
        tables = (table for stack in self._stacks for table in (stack.covariances, stack.bases))
        return [self._buffers[2:4], self._usual_norm, *(tensor for table in tables for tensor in table.values())]

    def save(self) -> dict[str, Tensor]:
        layout = {"used": torch.tensor(self.used, dtype=torch.long), "count": torch.tensor(self._count)}
        return layout | {str(index): tensor for index, tensor in enumerate(self.tensors())}

    def restore(self, state: dict[str, Tensor]) -> None:
        self._count = int(state["count"])
        for index, tensor in enumerate(self.tensors()):
            tensor.copy_(state[str(index)])


class Optimizer:
    """AdamW, or SOAP (Vyas et al., 2024): AdamW in the eigenbasis of each weight matrix's gradients.

    It leaves a parameter alone until that has a gradient, as a pair has no use for some.
    """

    def __init__(self, kind: str, parameters: Sequence[nn.Parameter]) -> None:
        self.kind = kind
        self.parameters = list(parameters)
        self.groups: list[Group] = []
        self._idle = list(range(len(self.parameters)))

    def _take_up(self, used: list[int]) -> None:
        self.groups.append(Group(self.kind, self.parameters, used))
        self._idle = [index for index in self._idle if index not in used]

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    def step(self, lr: float) -> None:
        if woken := [index for index in self._idle if self.parameters[index].grad is not None]:
            self._take_up(woken)
        for group in self.groups:
            group.update(group.next_rates(lr))
            group.renew_bases()

    def save(self) -> dict[str, Tensor]:
        return {
            "later." * place + name: each
            for place, group in enumerate(self.groups)
            for name, each in group.save().items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        self.groups, self._idle = [], list(range(len(self.parameters)))
        while len(state.get("used", ())):
            self._take_up(state["used"].tolist())
            self.groups[-1].restore(state)
            state = under("later", state)
