"""What in a data set makes its scores impossible, or easy to misread."""

import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data.categories import as_text
from pairsmith.core.data.dataset import Data
from pairsmith.core.data.splits import Splits
from pairsmith.core.data.statistics import SAME_QUANTITY, near_copies, observed_correlations, varies
from pairsmith.core.data.truth import truth_of

FEWEST_LABELLED = 40
# A score that is fitted needs one part of a held-out split to fit on, and another to score.
FEWEST_HELD_OUT, FEWEST_HELD_OUT_GROUPS = 6, 2
FEW_HELD_OUT, FEW_HELD_OUT_GROUPS = 100, 30
MOST_CLASS_NUMBERS = 50
ROWS_LOOKED_AT = 20_000
VALUES_LOOKED_AT = 2**25


def require_scorable(data: Data) -> None:
    if not data.has_factors.any():
        raise InputError(
            "The data has no factors to score, and MCC needs them. Name them with --factors, "
            "give the npz a 'factors' key, or pass factors= in Python. Without any, use --metric stability."
        )
    require_learnable(data)
    if not all(truth_of(data, samples).names for samples in data.splits):
        raise InputError(
            f"Every scored factor is constant in some split, so there are no factors to score. {_remedy(data)}"
        )


def require_learnable(data: Data) -> None:
    """Refuse data that is too little to search, counting only what can be scored if anything can."""
    kind = " with factors" if data.has_factors.any() else " with a label" if data.has_label.any() else ""
    if (count := len(_counted(data, np.arange(data.samples)))) < FEWEST_LABELLED:
        raise InputError(f"There are only {count} samples{kind}. A search needs at least {FEWEST_LABELLED}.")
    for name, samples in data.splits._asdict().items():
        count, groups = _size(data, samples)
        if count < FEWEST_HELD_OUT or groups < FEWEST_HELD_OUT_GROUPS:
            among = "" if groups == count else f" in {groups} groups"
            raise InputError(
                f"The {name} split has only {count:,} samples{kind}{among}. Each split needs {FEWEST_HELD_OUT} "
                f"samples, of at least {FEWEST_HELD_OUT_GROUPS} groups. Add data, or put more there with --split."
            )
    # The first samples nearly always settle it, which spares a copy of them all.
    parts = (data.splits.train[:FEW_HELD_OUT], data.splits.train)
    if not any(varies(data.as_table(data.x[samples])).any() for samples in parts):
        raise InputError("Every observation is constant, so there is nothing to learn. Name other columns.")


def _counted(data: Data, samples: np.ndarray) -> np.ndarray:
    return samples[data.scorable[samples].any(axis=1)] if data.scorable.any() else samples


def _size(data: Data, samples: np.ndarray) -> tuple[int, int]:
    """Return how many of `samples` count towards a score, and how many groups those are."""
    counted = _counted(data, samples)
    return len(counted), len(np.unique(data.owners[counted]))


def _remedy(data: Data) -> str:
    first = "Use" if data.split is None else "Add samples, change the split, or use"
    return f"{first} --stratify (stratify= in Python) to give each value its share of every split."


def _size_warnings(data: Data) -> Iterator[str]:
    sizes = [_size(data, samples) for samples in data.splits[1:]]
    if any(count < FEW_HELD_OUT or groups < FEW_HELD_OUT_GROUPS for count, groups in sizes):
        unit = "samples" if sizes[0][0] == sizes[0][1] else f"groups ({sizes[0][0]:,} and {sizes[1][0]:,} samples)"
        yield (
            f"Validation and test hold only {sizes[0][1]} and {sizes[1][1]} {unit}. Scores are noisy, and that is "
            "too few to rank pairs whose scores are close."
        )


def _absent(data: Data, values: np.ndarray, known: np.ndarray, names: Sequence[str], splits: Sequence[str]) -> str:
    """Return the categories among `values` `[samples, slots]` that each of `splits` lacks, in words."""
    present, gaps = np.unique(values[known]), []
    for split in splits:
        samples = getattr(data.splits, split)
        lacking = np.setdiff1d(present, values[samples][known[samples]]).tolist()
        texts = [f"'{names[int(each)] if names else as_text(each)}'" for each in lacking]
        if texts:
            gaps.append(f"the {split} split lacks {listing(texts, 5)}")
    return "; ".join(gaps)


def _split_warnings(data: Data) -> Iterator[str]:
    """Yield what makes the splits' scores mean different things."""
    if not all(_size(data, samples)[0] for samples in data.splits):
        return
    every, remedy = Splits._fields, _remedy(data)
    if data.factors is not None and data.has_factors.any():
        varying = np.array([varies(data.factors[samples][data.has_factors[samples]]) for samples in data.splits])
        anywhere = varies(data.factors[data.has_factors])
        for column in (column for column in data.scored if anywhere[column]):
            name, values = data.factor_names[column], data.factors[..., column]
            if constant := [split for split, kept in zip(every, varying[:, column], strict=True) if not kept]:
                where = " and the ".join(constant)
                yield f"Factor '{name}' is constant in the {where} split, where it cannot be scored. {remedy}"
            elif column in data.categorical and (
                gaps := _absent(data, values, data.has_factors, data.value_names.get(column, ()), every)
            ):
                yield f"Some categories of factor '{name}' miss a split: {gaps}. {remedy}"
    if data.labels is not None and data.class_count:
        name = f" '{data.source.label[0]}'" if data.source and data.source.label else ""
        if gaps := _absent(data, data.labels, data.has_label, data.value_names.get("labels", ()), every):
            yield f"Some classes of the label{name} miss a split: {gaps}. {remedy}"
    if data.domains is not None and (
        gaps := _absent(data, data.domains, data.domains >= 0, data.value_names.get("domains", ()), ["train"])
    ):
        yield f"Some domains are never trained on: {gaps}. If that is not meant, use --stratify (stratify= in Python)."


def _period_warnings(data: Data, factors: np.ndarray) -> Iterator[str]:
    for column, period in data.periods.items():
        # Degrees and radians differ 57-fold.
        if (span := np.ptp(factors[:, column])) and not period / 20 < span < period * 20:
            yield f"Factor '{data.factor_names[column]}' spans {span:g}, but its period is {period:g}. Check the units."


def _period_of(values: np.ndarray) -> float | None:
    """Return 360 or 2π if `values` fill that circle, from 0 or around 0, and else None."""
    for period in (360, 2 * np.pi):
        for start in (0, -period / 2):
            low, high = (values.min() - start) / period, (values.max() - start) / period
            # A bell-shaped quantity may have these extremes by chance, but has few values near them.
            near_ends = np.mean(np.abs((values - start) / period - 0.5) > 0.4)
            if -0.001 <= low <= 0.03 and 0.95 <= high <= 1.001 and near_ends > 0.08:
                return period
    return None


def undeclared_warnings(factors: np.ndarray, names: Sequence[str]) -> Iterator[str]:
    """Yield a warning for factors, all taken as plain quantities, that look like angles or like class numbers."""
    angles, classes = [], []
    for name, column in zip(names, factors.T, strict=True):
        values = np.unique(column)
        is_few = 2 < len(values) <= min(MOST_CLASS_NUMBERS, len(column) / 4)
        if is_few and values[0] in (0, 1) and (np.diff(values) == 1).all():
            classes.append(name)
        elif len(values) > 2 and (period := _period_of(values)):
            angles.append(f"{name}={period:.7g}")
    if angles:
        yield f"Some factors look like angles. If they wrap around, give --periodic {shlex.quote(','.join(angles))}."
    if classes:
        flag = f"--categorical {shlex.quote(','.join(classes))}"
        yield f"Some factors look like class numbers. If their order means nothing, give {flag}."


def factor_warnings(factors: np.ndarray, names: list[str]) -> list[str]:
    varying = varies(factors)
    constant = [f"'{name}'" for name, kept in zip(names, varying, strict=True) if not kept]
    warnings = [f"Factor {constant[0]} is constant, so MCC leaves it out."] if len(constant) == 1 else []
    if constant[1:]:
        warnings.append(f"{len(constant)} factors are constant, so MCC leaves them out: {listing(constant)}.")
    copies = [f"'{names[later]}' of '{names[first]}'" for later, first in near_copies(factors).items()]
    if copies:
        warnings.append(f"Some factors are near-copies, and MCC rewards that: {listing(copies)}.")
    return warnings


def data_warnings(data: Data) -> list[str]:
    """Return the warnings about `data`, as sentences."""
    warnings = list(data.notes)
    names = np.array(data.feature_names)[: data.features - len(data.views)]
    varying = varies(data.as_table(data.x))[: len(names)]
    # A backbone's features have no names that a user could act on.
    if not varying.all() and not data.images:
        warnings.append(f"Constant observations carry nothing: {listing(names[~varying])}.")
    warnings += [*_size_warnings(data), *_split_warnings(data)]
    if data.labels is not None and (without := int((data.present & ~data.has_label).sum())):
        warnings.append(f"{without:,} rows have no label. They train without one.")
    truth = "label" if data.factors is None else "factor"
    warnings += [
        f"The {trait} give away a {truth}, so pairs that read them are marked supervised and not ranked."
        for trait in sorted(data.supervising)
    ]
    if data.factors is None or not data.has_factors.any():
        instead = "Only stability can be scored."
        if data.labels is not None:
            instead = "The score is the linear probe: how well a linear model predicts the label from the codes."
        return [*warnings, f"There are no factors, so there is no MCC. {instead}"]

    if unlabelled := int((data.present & ~data.has_factors).sum()):
        warnings.append(f"{unlabelled:,} rows have no factors. They train and are not scored.")
    factors, scored = data.factors[data.has_factors], list(data.scored)
    warnings += factor_warnings(factors[:, scored], [data.factor_names[column] for column in scored])
    if kinds := [data.factor_names[column] for column in scored if column in data.categorical]:
        warnings.append(
            "A categorical factor is scored by how well its code tells each class from the nearest one: "
            f"{listing(kinds)}."
        )
    warnings += _period_warnings(data, factors)
    plain = [column for column in scored if column not in (*data.categorical, *data.periods)]
    warnings += undeclared_warnings(factors[:, plain], [data.factor_names[column] for column in plain])
    sample = slice(None, None, max(1, len(factors) // min(ROWS_LOOKED_AT, VALUES_LOOKED_AT // data.features + 100)))
    samples, slots = (each[sample] for each in np.nonzero(data.has_factors))
    rows = data.as_table(data.x[samples]) if data.views else data.x[samples, slots]
    is_filled = (~np.isnan(rows)).sum(0) >= min(FEWEST_LABELLED, len(rows))
    leaks = np.argwhere((np.abs(observed_correlations(rows, factors[sample])) >= SAME_QUANTITY) & is_filled)
    if len(leaks):
        pairs = listing(f"'{names[feature]}' of '{data.factor_names[factor]}'" for factor, feature in leaks)
        warnings.append(f"Some observations are copies of a factor, which gives the answer away: {pairs}.")
    return warnings
