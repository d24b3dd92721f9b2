"""Every strict score of one model on one split."""

from dataclasses import replace
from typing import Any

import numpy as np

from pairsmith.core.data.statistics import near_copies
from pairsmith.core.data.truth import Truth
from pairsmith.core.metrics import categories, regression, selection, structure
from pairsmith.core.metrics.matching import matched_strengths


def summarise(codes: np.ndarray, truth: Truth, graph: np.ndarray | None = None) -> dict[str, Any]:
    """Scores as plain JSON values. Those that need something the data lacks are left out."""
    strengths = categories.strengths(codes, truth)
    per_factor = matched_strengths(strengths)
    extra = [] if truth.nuisance is None or np.isnan(truth.nuisance).any() else [truth.nuisance]
    # The kernel regression is most of the cost, and one fit serves the factors and the nuisance.
    both = replace(truth, factors=np.hstack([truth.factors, *extra]))
    nonlinear, nuisance = np.split(categories.factor_r2(codes, both, regression.nonlinear), [len(truth.names)])
    scores: dict[str, Any] = {
        "mcc": float(per_factor.mean()),
        "spearman_mcc": selection.spearman(codes, truth),
        "r2": selection.r2(codes, truth),
        "nonlinear_r2": float(nonlinear.mean()),
        "factor_mcc": dict(zip(truth.names, per_factor.tolist(), strict=True)),
        "correlations": strengths.round(4).tolist(),
    }
    if copies := near_copies(truth.factors):
        scores["distinct_mcc"] = float(matched_strengths(np.delete(strengths, list(copies), axis=0)).mean())
    if truth.blocks is not None and len(set(truth.blocks)) > 1:
        scores["block_r2"], scores["across_block_r2"] = structure.within_and_across(structure.block_r2(codes, truth))
    if extra:
        scores["nuisance_r2"] = float(nuisance.mean())
    if graph is not None:
        scores["graph"] = graph.round(4).tolist()
        if (auroc := structure.graph_auroc(graph, codes, truth)) is not None:
            scores["graph_auroc"] = auroc
    return scores
