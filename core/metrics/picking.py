"""Which columns of a wide code to keep. Only validation data may be handed in."""

import numpy as np

from pairsmith.core.data.statistics import correlations
from pairsmith.core.data.truth import Truth
from pairsmith.core.metrics import categories, probe
from pairsmith.core.metrics.factors import Strengths, strengths


def _by_labels(codes: np.ndarray, labels: np.ndarray) -> Strengths:
    codes, labels = codes[probe.has_label(labels)], labels[probe.has_label(labels)]
    return Strengths.of(
        list(correlations(codes, categories.indicators(labels) if labels.ndim == 1 else labels)[:, None])
    )


def pick(codes: np.ndarray, truth: Truth, count: int) -> np.ndarray:
    """`count` columns, in their order: those matched with a factor, or without any with a class; then the closest."""
    found = strengths(codes, truth) if truth.names or truth.labels is None else _by_labels(codes, truth.labels)
    matched = found.matched[np.argsort(-found.of_matched, kind="stable")]
    ranked = dict.fromkeys([*matched[matched >= 0], *np.argsort(-found.rows.max(0), kind="stable")])
    return np.sort(list(ranked)[:count])
