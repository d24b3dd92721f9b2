"""Every score. Tables, JSON, MLflow, `ps.score` and `--metric` follow from these declarations."""

import inspect
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core.data.statistics import near_copies
from pairsmith.core.metrics import disentanglement, factors, probe, regression, structure
from pairsmith.core.metrics.measure import LABELS, NOTHING, Measure, Metric, Need
from pairsmith.core.metrics.scored import Scored

SCORES: dict[str, Measure] = {}
#: What is recorded of a test split beside its scores.
DETAILS = ("factor_mcc", "correlations", "graph", "as_trained", "resampled", "resampled_mcc", "resampled_groups")
LIKE_R2 = (-math.inf, 1.0)
BLOCKS = Need("two or more blocks of factors", lambda truth: truth.blocks is not None and len(set(truth.blocks)) > 1)
NUISANCE = Need("nuisance variables", lambda truth: truth.nuisance is not None)


class Declared(Measure):
    """A score of this module. Like a function, it is pickled by its name here, which is its key."""

    def __reduce__(self) -> str:
        return self.key


def declare(key: str, title: str, **about: Any) -> Measure:
    SCORES[key] = Declared(key, title, **about)
    return SCORES[key]


def score(title: str, **about: Any) -> Callable[[Callable[[Scored], float | None]], Measure]:
    """Declare a function as a score, under the function's name. See `Measure` for what it can say of itself."""

    def declared(function: Callable[[Scored], float | None]) -> Measure:
        return declare(function.__name__, title, function=function, about=inspect.getdoc(function) or "", **about)

    return declared


@score("MCC", name="mcc", column=True, draws=50)
def mcc(scored: Scored) -> float:
    """Mean absolute Pearson correlation under the best one-to-one matching."""
    return float(scored.strengths.per_factor.mean())


@score("Spearman MCC", name="spearman")
def spearman_mcc(scored: Scored) -> float:
    """MCC on ranks, which forgives a monotone warp of each factor."""
    return float(factors.strengths(scored.codes, scored.truth, ranks=True).per_factor.mean())


@score("R²", name="r2", bounds=LIKE_R2, column=True)
def r2(scored: Scored) -> float:
    """Mean held-out R² of a linear map from the whole code."""
    return float(factors.factor_r2(scored.codes, scored.truth, regression.linear).mean())


@score("distinct MCC", column=True)
def distinct_mcc(scored: Scored) -> float | None:
    """MCC without the factors that nearly copy an earlier one."""
    copies = list(near_copies(scored.truth.factors))
    return float(scored.strengths.without(copies).per_factor.mean()) if copies else None


@score("nonlinear R²", name="nonlinear-r2", bounds=LIKE_R2, costly=True, draws=10)
def nonlinear_r2(scored: Scored) -> float:
    """Mean held-out R² of a kernel regression from the whole code."""
    return float(scored.nonlinear_r2[: len(scored.truth.names)].mean())


@score("nuisance R²", needs=NUISANCE, lower_is_better=True, bounds=LIKE_R2)
def nuisance_r2(scored: Scored) -> float:
    """Nonlinear R² of the nuisance variables."""
    return float(scored.nonlinear_r2[len(scored.truth.names) :].mean())


@score("R² within blocks", needs=BLOCKS, bounds=LIKE_R2)
def block_r2(scored: Scored) -> float:
    """Nonlinear R² of each block of factors from its own codes."""
    return scored.block_r2[0]


@score("R² across blocks", needs=BLOCKS, lower_is_better=True, bounds=LIKE_R2)
def across_block_r2(scored: Scored) -> float:
    """Nonlinear R² of each block of factors from another block's codes."""
    return scored.block_r2[1]


@score("block gap", name="block-gap", needs=BLOCKS, bounds=LIKE_R2, costly=True, draws=10)
def block_gap(scored: Scored) -> float:
    """Block R² within the true blocks, less that across them."""
    within, across = scored.block_r2
    return within - max(across, 0.0)


@score("graph AUROC")
def graph_auroc(scored: Scored) -> float | None:
    """How well learned edges rank the true ones."""
    return None if scored.graph is None else structure.graph_auroc(scored.graph, scored.codes, scored.truth)


@score("DCI disentanglement", name="dci")
def dci(scored: Scored) -> float:
    """Whether each code matters to one factor only, by a lasso's weights."""
    return disentanglement.concentration(scored.importances)


@score("DCI completeness")
def dci_completeness(scored: Scored) -> float:
    """Whether each factor needs one code only, by a lasso's weights."""
    return disentanglement.concentration(scored.importances.T)


@score("DCI informativeness", bounds=LIKE_R2)
def dci_informativeness(scored: Scored) -> float:
    """Mean held-out R² of that lasso."""
    return float(factors.factor_r2(scored.codes, scored.truth, disentanglement.lasso).mean())


@score("MIG", name="mig")
def mig(scored: Scored) -> float:
    """The gap in mutual information between each factor's two best codes, as a share of its entropy."""
    return disentanglement.mig(scored.codes, scored.truth)


@score("SAP", name="sap", draws=50)
def sap(scored: Scored) -> float:
    """The gap in R² between each factor's two best single codes."""
    return disentanglement.sap(scored.strengths)


@score("linear probe", name="linear-probe", needs=LABELS, bounds=LIKE_R2, draws=50)
def linear_probe(scored: Scored) -> float | None:
    """Accuracy, or R² for values, of a linear model of the labels, fitted on training codes. It needs no factors."""
    labels = scored.truth.labels
    if scored.probe is None or labels is None:
        return None
    known = probe.has_label(labels)
    return scored.probe.score(scored.codes[known], labels[known]) if known.any() else None


published_mcc = declare("published_mcc", "CV MCC", column=True)
published_r2 = declare("published_r2", "CV R²", bounds=LIKE_R2, column=True)
published_dci = declare("published_dci", "lib DCI", column=True)
published_mig = declare("published_mig", "lib MIG", column=True)
published_sap = declare("published_sap", "lib SAP", column=True)
stability = declare(
    "stability",
    "stability",
    name="stability",
    about="Agreement of the codes of three seeds, after UDR. It needs no factors, at three times the cost.",
    needs=NOTHING,
    draws=10,
)
METRICS = {measure.name: measure for measure in SCORES.values() if measure.name}


def find_metric(metric: str | Metric) -> Measure:
    """Return a built-in metric by its name, or a user's function as a metric.

    A function that is named like something built in gets the prefix "own-", so that the two stay apart everywhere.
    """
    if isinstance(metric, str):
        if metric not in METRICS:
            raise unknown("metric", metric, METRICS)
        return METRICS[metric]
    if not callable(metric):
        raise InputError(f"metric must be a name or a function of (codes, truth), not {type(metric).__name__}.")
    measure = Measure.of_user(metric)
    if measure.key in SCORES or measure.key in DETAILS or measure.name in METRICS:
        return replace(measure, key=f"own_{measure.key}", title=f"own-{measure.name}", name=f"own-{measure.name}")
    return measure


def described(name: str, own: bool = False) -> Measure:
    """Return what is known of the metric of a stored search or config. Of a user's, that is only its name."""
    if name in METRICS and not own:
        return METRICS[name]
    return Measure(name.replace("-", "_"), name, name=name, bounds=(-math.inf, math.inf))


def every_score(scored: Scored, metric: Measure = mcc) -> dict[str, Any]:
    """Return every score as a plain JSON value. Those that need something that the data lacks are left out.

    The scores that tables show, and `metric`, read all rows. Of very many rows, the others read a sample.
    """
    scored = replace(scored, codes=np.asfortranarray(scored.codes))
    sample = scored.sample
    found: dict[str, Any] = {}
    for key, measure in SCORES.items():
        value = measure(scored if measure.column or key == metric.key else sample)
        if value is not None:
            found[key] = value
    if scored.truth.names:
        found["factor_mcc"] = dict(zip(scored.truth.names, scored.strengths.per_factor.tolist(), strict=True))
        found["correlations"] = scored.strengths.table.round(4).tolist()
    return found
