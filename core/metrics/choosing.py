"""Which metric a data set can be searched by."""

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.dataset import Data
from pairsmith.core.data.truth import scored_rows
from pairsmith.core.data.warnings import FEWEST_LABELLED, require_learnable, require_scorable
from pairsmith.core.metrics import scores
from pairsmith.core.metrics.measure import Measure, Metric


def _require_labels(data: Data) -> None:
    if (count := data.has_label.any(1).sum()) < FEWEST_LABELLED:
        raise InputError(
            f"Only {count} samples have a label, and scoring needs {FEWEST_LABELLED}. "
            "Name the labels with --label, label more, or use --metric stability."
        )
    assert data.labels is not None
    for split, samples in data.splits._asdict().items():
        labels = data.labels[samples][(data.scorable & data.has_label)[samples]]
        if not (labels != labels[:1]).any():
            raise InputError(f"The {split} split has fewer than two different labels. Try --stratify, or label more.")


def metric_for(data: Data, metric: str | Metric | None) -> Measure:
    """Return `metric` if `data` has what it needs. The default is MCC, or the linear probe for labels alone."""
    with_factors, with_labels = data.has_factors.any(), data.has_label.any()
    measure = scores.find_metric(metric or ("linear-probe" if with_labels and not with_factors else "mcc"))
    by_labels = measure.scores_labels(with_factors or not with_labels)
    if with_factors or (measure.uses_factors and not by_labels):
        require_scorable(data)
    if by_labels:
        _require_labels(data)
    require_learnable(data)
    if not measure.needs.met(scored_rows(data, data.splits.validation)[1]):
        raise InputError(f"The metric {measure.name} needs the data to have {measure.needs.words}. Choose another.")
    return measure
