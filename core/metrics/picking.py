"""Which columns of a wide code to keep. Only validation data may be handed in."""

import numpy as np

from pairsmith.core.data.truth import Truth
from pairsmith.core.metrics import categories, probe
from pairsmith.core.metrics.factors import Strengths, correlations, strengths


def _by_labels(codes: np.ndarray, labels: np.ndarray) -> Strengths:
    known = probe.has_label(labels)
    targets = categories.indicators(labels[known]) if labels.ndim == 1 else labels[known]
    return Strengths(correlations(codes[known], targets), np.arange(targets.shape[1]))


def pick(codes: np.ndarray, truth: Truth, count: int) -> np.ndarray:
    """Return the numbers of `count` columns, in order.

    Columns that are matched with a factor come first, or with a class where there are no factors. The rest are
    those that follow one most closely.
    """
    found = strengths(codes, truth) if truth.names or truth.labels is None else _by_labels(codes, truth.labels)
    matched = found.matched[np.argsort(-found.of_matched, kind="stable")]
    ranked = dict.fromkeys([*matched[matched >= 0], *np.argsort(-found.rows.max(0), kind="stable")])
    return np.sort(list(ranked)[:count])
