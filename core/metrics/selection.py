"""The metrics that a search can maximise."""

from collections.abc import Callable

import numpy as np

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core.data.truth import Truth
from pairsmith.core.metrics import regression, structure
from pairsmith.core.metrics.agreement import STABILITY
from pairsmith.core.metrics.categories import factor_r2, strengths
from pairsmith.core.metrics.matching import matched_strengths

#: Scores codes `[rows, latent]`; higher is better.
Metric = Callable[[np.ndarray, Truth], float]


def mcc(codes: np.ndarray, truth: Truth) -> float:
    """Mean absolute Pearson correlation under the best one-to-one matching."""
    return float(matched_strengths(strengths(codes, truth)).mean())


def spearman(codes: np.ndarray, truth: Truth) -> float:
    """MCC on ranks, which forgives a monotone warp of each factor."""
    return float(matched_strengths(strengths(codes, truth, ranks=True)).mean())


def r2(codes: np.ndarray, truth: Truth) -> float:
    """Mean held-out R² of a linear map from the whole code."""
    return float(factor_r2(codes, truth, regression.linear).mean())


def nonlinear_r2(codes: np.ndarray, truth: Truth) -> float:
    """Mean held-out R² of a kernel regression from the whole code."""
    return float(factor_r2(codes, truth, regression.nonlinear).mean())


def block_gap(codes: np.ndarray, truth: Truth) -> float:
    """Block R² within the true blocks, less that across them."""
    within, across = structure.within_and_across(structure.block_r2(codes, truth))
    return within - max(across, 0.0)


def metric_name(metric: Metric) -> str:
    return getattr(metric, "__name__", type(metric).__name__).strip("<>").replace("_", "-")


METRICS: dict[str, Metric] = {metric_name(metric): metric for metric in (mcc, spearman, r2, nonlinear_r2, block_gap)}


def find_metric(metric: str | Metric) -> Metric:
    if isinstance(metric, str):
        if metric not in METRICS:
            raise unknown("metric", metric, [*METRICS, STABILITY])
        return METRICS[metric]
    if METRICS.get(metric_name(metric), metric) is not metric:
        raise InputError(f"Your metric has the name of the built-in '{metric_name(metric)}'. Rename it.")
    return metric
