"""A task for discrete observations."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pairsmith.core.data.dataset import Data
from pairsmith.core.model.networks import activate
from pairsmith.core.parts.base import Task
from pairsmith.core.parts.formulas import own_columns, without
from pairsmith.core.parts.forward import Batch, Forward
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import Value, uniform
from pairsmith.core.parts.shape import Shape

__all__ = ["MaskedTokens"]

BINS = 16
# Whole numbers that span more than this are counts or readings, not tokens.
LARGEST_VOCABULARY = 256
# Keeps the head small on wide data.
MOST_LOGITS = 2**16


class MaskedTokens(Task):
    """Name the hidden tokens: −log p(x_M | z), with a softmax for each feature (eq. 21).

    A feature's tokens are its distinct values in the training split. One with more values than
    `vocabulary` is cut into that many bins of about equal counts.
    """

    edges: Tensor
    ratio = Param(0.25, uniform(0.05, 0.75), "share of features hidden", above=0, below=1)
    vocabulary = Param(BINS, about="tokens per feature; for small whole numbers, their span", at_least=2)

    def defaults_for(self, data: Data) -> Mapping[str, Value | None]:
        size, train = BINS, data.splits.train
        if not (data.x[train[:64]] % 1 > 0).any():
            rows = data.x[train].reshape(-1, data.features)
            span = int(np.nanmax(np.fmax.reduce(rows) - np.fmin.reduce(rows))) + 1
            size = span if span <= LARGEST_VOCABULARY else BINS
        return {"vocabulary": max(min(size, MOST_LOGITS // data.features), 2)}

    def build(self, shape: Shape) -> None:
        self.register_buffer("edges", torch.full((shape.features, self.vocabulary - 1), torch.inf))
        self.head = nn.Linear(shape.width, shape.features * self.vocabulary)

    def observe(self, x: Tensor) -> None:
        for edges, column in zip(self.edges, x.flatten(0, 1).T, strict=True):
            values, counts = column.unique(return_counts=True)
            between = (values[1:] + values[:-1]) / 2
            if len(values) > self.vocabulary:
                ranks = torch.arange(1, self.vocabulary, device=x.device) * len(column) // self.vocabulary
                between = between[torch.searchsorted(counts.cumsum(0), ranks).clamp(max=len(between) - 1)]
            edges[: len(between)] = between

    def view(self, batch: Batch) -> Batch:
        hidden = torch.rand_like(batch.x) < self.ratio
        return batch.showing(batch.x * ~hidden, secret=hidden)

    def loss(self, out: Forward) -> Tensor:
        assert out.batch.secret is not None
        tokens = (out.x[..., None] > self.edges).sum(-1)
        logits = self.head(activate(out.decoded_features)).view(-1, self.vocabulary)
        surprise = F.cross_entropy(logits, tokens.flatten(), reduction="none").view_as(tokens)
        surprise = surprise * own_columns(out.x, out.shape.views) if out.shape.views else surprise
        return (without(surprise, out.batch.missing) * out.batch.secret).sum(-1).mean()
