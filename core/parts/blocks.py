"""Rows of views with different features: a block of columns for each view, then a flag for each."""

from collections.abc import Sequence

import torch
from torch import Tensor


def own_columns(x: Tensor, views: Sequence[int]) -> Tensor:
    """1 in the block of each row's own view, and 0 elsewhere. `views` are the blocks' widths."""
    flags = x[..., -len(views) :]
    blocks = [flags[..., view, None].expand(*x.shape[:-1], width) for view, width in enumerate(views)]
    return torch.cat([*blocks, torch.zeros_like(flags)], dim=-1)


def confined(values: Tensor, x: Tensor, views: Sequence[int]) -> Tensor:
    """`values` as rows of the same views as those of `x`. Where all views have the same features, just `values`."""
    if not views:
        return values
    return torch.cat([(values * own_columns(x, views))[..., : -len(views)], x[..., -len(views) :]], dim=-1)
