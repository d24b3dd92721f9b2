"""Formulas that several parts share. Errors and densities sum over the last axis."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

LOG_TWO_PI = math.log(2 * math.pi)


def without(values: Tensor, missing: Tensor | None) -> Tensor:
    """`values` with 0 in the `missing` cells, if there are any."""
    return values if missing is None else values.masked_fill(missing, 0)


def squared_error(prediction: Tensor, target: Tensor, missing: Tensor | None = None) -> Tensor:
    """‖prediction − target‖² over the cells that are not `missing`, averaged over everything but features."""
    return without(prediction - target, missing).square().sum(-1).mean()


def normal_log_density(z: Tensor) -> Tensor:
    """log N(z; 0, I)."""
    return -0.5 * (z.square() + LOG_TWO_PI).sum(-1)


def negative_entropy(log_variance: Tensor) -> Tensor:
    """E_q[log q] of a diagonal Gaussian, in closed form."""
    return -0.5 * (log_variance + 1 + LOG_TWO_PI).sum(-1)


def normal_kl(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL(N(mean, exp(log_variance)) ‖ N(0, I))."""
    return 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance).sum(-1)


def one_hot(numbers: Tensor, count: int) -> Tensor:
    """torch's own looks at the values, which a CUDA graph cannot."""
    return (numbers[..., None] == torch.arange(count, device=numbers.device)).long()


def pixel_places(side: int) -> Tensor:
    """Return the row and column of each pixel of a square, `[side², 2]`, on a scale from −1 to 1."""
    centres = (torch.arange(side) + 0.5) / side * 2 - 1
    return torch.stack([centres.repeat_interleave(side), centres.repeat(side)], dim=1)


def own_columns(x: Tensor, views: Sequence[int]) -> Tensor:
    """Return 1 in the block of each row's own view, and 0 elsewhere.

    Where views differ in their features, a row has a block of columns for each view, and then a flag for each.
    `views` are the widths of the blocks.
    """
    flags = x[..., -len(views) :]
    blocks = [flags[..., view, None].expand(*x.shape[:-1], width) for view, width in enumerate(views)]
    return torch.cat([*blocks, torch.zeros_like(flags)], dim=-1)


def confined(values: Tensor, x: Tensor, views: Sequence[int]) -> Tensor:
    """Return `values` as rows of the same views as those of `x`, or unchanged where all views share features."""
    if not views:
        return values
    return torch.cat([(values * own_columns(x, views))[..., : -len(views)], x[..., -len(views) :]], dim=-1)
