"""The rows of a data set that an evaluation reads. Their number is bounded, but for those of the test split."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pairsmith.core.data.dataset import Data
from pairsmith.core.data.statistics import column_pieces, mean_filled, standardise
from pairsmith.core.data.truth import Truth, truth_of
from pairsmith.core.metrics.agreement import Agreement
from pairsmith.core.metrics.resampling import subsample
from pairsmith.trials.training.codes import Rows, RowView

#: Validation scores, readouts and stability each read this many rows. Wide rows lower it, down to `FEWEST_ROWS`.
MOST_ROWS = 2000
FEWEST_ROWS = 1000
MOST_VALUES = 2**22
#: Readouts need fewer rows than scores do, and keep a second copy of them.
FEWEST_FITTING_ROWS = 400
MOST_VALIDATION_SAMPLES = 10_000
MOST_TRAINING_SAMPLES = 100_000
PROBE_ROWS = 5000
UNRELATED_ROWS = 4000


class RowsWithTruth(NamedTuple):
    x: Rows
    truth: Truth


class FittingRows(NamedTuple):
    """The training samples that readouts are fitted on."""

    #: `[rows, features]`.
    raw: np.ndarray
    #: `[samples, slots, features]`.
    standardised: np.ndarray
    domains: np.ndarray | None
    #: Which factors were intervened on in each pair, `[samples, factors]`.
    intervened: np.ndarray | None


class AgreementRows(NamedTuple):
    """The rows on which the codes of several seeds are compared. They need no factors."""

    x: np.ndarray
    ids: np.ndarray
    agreement: Agreement


class LabelledRows(NamedTuple):
    x: RowView
    ids: np.ndarray
    labels: np.ndarray


class EvaluationRows:
    """Picks each set of rows once, so that every model is scored on the same ones.

    Args:
        whole_samples: Keep all slots of each validation sample, for a metric that may compare them.
    """

    def __init__(self, data: Data, whole_samples: bool = False) -> None:
        self._data, self._whole_samples = data, whole_samples
        self._most_rows = int(np.clip(MOST_VALUES // data.features, FEWEST_ROWS, MOST_ROWS))

    def _with_truth(self, samples: np.ndarray) -> RowsWithTruth:
        data = self._data
        index, slots = np.nonzero(data.scorable[samples])
        return RowsWithTruth(RowView(data.x, samples[index], slots), truth_of(data, samples))

    @cached_property
    def validation(self) -> RowsWithTruth:
        samples = self._data.splits.validation
        x, truth = self._with_truth(samples[subsample(len(samples), MOST_VALIDATION_SAMPLES)])
        kept = subsample(len(x), len(x) if self._whole_samples else self._most_rows)
        return RowsWithTruth(x[kept], truth.taking(kept))

    @cached_property
    def test(self) -> RowsWithTruth:
        return self._with_truth(self._data.splits.test)

    def training(self) -> RowsWithTruth:
        """Return training rows with their truth. Only the supervised upper bound may read them."""
        samples = self._data.splits.train
        samples = samples[self._data.scorable[samples].any(1)]
        return self._with_truth(samples[subsample(len(samples), MOST_TRAINING_SAMPLES)])

    @cached_property
    def fitting(self) -> FittingRows:
        data, train = self._data, self._data.splits.train
        rows = int(np.clip(MOST_VALUES // data.features, FEWEST_FITTING_ROWS, MOST_ROWS))
        samples = train[subsample(len(train), max(rows // data.slots, 2))]
        index = data.stand_ins(samples)
        raw = data.x[index].reshape(-1, data.features)
        standardised = np.empty(raw.shape, np.float32)
        for columns in column_pieces(raw):
            standardised[:, columns] = standardise(mean_filled(raw[:, columns]))
        domains = None if data.domains is None else data.domains[index]
        intervened = data.intervened[samples] if data.intervened is not None and data.intervened.ndim == 2 else None
        return FittingRows(raw, standardised.reshape(len(samples), data.slots, -1), domains, intervened)

    def _for_agreement(self, samples: np.ndarray) -> AgreementRows:
        data = self._data
        index, slots = np.nonzero(data.present[samples])
        kept = subsample(len(index), self._most_rows)
        index, slots = index[kept], slots[kept]
        x = data.x[samples[index], slots]
        return AgreementRows(x, data.owners[samples[index]], Agreement(mean_filled(x)))

    @cached_property
    def validation_agreement(self) -> AgreementRows:
        data, samples = self._data, self._data.splits.validation
        if data.has_factors.any() and not data.has_factors.any(1).all():
            # Only samples with factors are held out, and they may be too few to correlate.
            missing = max(self._most_rows // data.slots - len(samples), 0)
            samples = np.concatenate([samples, data.splits.train[subsample(len(data.splits.train), missing)]])
        return self._for_agreement(samples)

    @cached_property
    def test_agreement(self) -> AgreementRows:
        return self._for_agreement(self._data.splits.test)

    def unrelated(self) -> tuple[RowView, np.ndarray]:
        """Return training rows and their ids. They have nothing to do with the truth of the test rows."""
        data, train = self._data, self._data.splits.train
        samples = train[subsample(len(train), max(UNRELATED_ROWS // data.slots, 2))]
        index, slots = np.nonzero(data.present[samples])
        return RowView(data.x, samples[index], slots), data.owners[samples[index]]

    def labelled(self, most: int) -> LabelledRows | None:
        """Return at most `most` training rows that have a label, or None if there are none."""
        data = self._data
        index, slots = np.nonzero(data.has_label[data.splits.train])
        if data.labels is None or not len(index):
            return None
        kept = subsample(len(index), most)
        samples, slots = data.splits.train[index[kept]], slots[kept]
        return LabelledRows(RowView(data.x, samples, slots), data.owners[samples], data.labels[samples, slots])

    @cached_property
    def probe(self) -> LabelledRows | None:
        return self.labelled(PROBE_ROWS)
