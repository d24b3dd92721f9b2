"""What in a data set makes its scores impossible, or easy to misread."""

import numpy as np

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data.dataset import SAME_QUANTITY, Data
from pairsmith.core.data.statistics import correlations, near_copies, varies
from pairsmith.core.data.truth import scored_rows

FEWEST_LABELLED = 40
FEW_HELD_OUT = 100
ROWS_LOOKED_AT = 20_000
VALUES_LOOKED_AT = 2**25


def require_scorable(data: Data) -> None:
    if not data.labelled.any():
        raise InputError(
            "The data has no factors to score, and MCC needs them. Name them with --factors, "
            "give the npz a 'factors' key, or pass factors= in Python. Without any, use --metric stability."
        )
    count = len(np.unique(data.owners[data.labelled.any(axis=1)]))
    unit = "samples" if data.groups is None else "groups of samples"
    if count < FEWEST_LABELLED:
        raise InputError(
            f"Only {count} {unit} have factors. Validation and test splits need at least {FEWEST_LABELLED}."
        )
    if not all(scored_rows(data, samples)[1].names for samples in data.splits):
        raise InputError("Every scored factor is constant in some split, so there are no factors to score.")
    require_learnable(data)


def require_learnable(data: Data) -> None:
    if (count := len(np.unique(data.owners))) < FEWEST_LABELLED:
        raise InputError(f"There are only {count} samples, or groups of them. A search needs {FEWEST_LABELLED}.")
    if not varies(data.x[data.splits.train].reshape(-1, data.features)).any():
        raise InputError("Every observation is constant, so there is nothing to learn. Name other columns.")


def factor_cautions(factors: np.ndarray, names: list[str]) -> list[str]:
    varying = varies(factors)
    constant = [f"'{name}'" for name, kept in zip(names, varying, strict=True) if not kept]
    cautions = [f"Factor {constant[0]} is constant, so MCC leaves it out."] if len(constant) == 1 else []
    if constant[1:]:
        cautions.append(f"{len(constant)} factors are constant, so MCC leaves them out: {listing(constant)}.")
    copies = [f"'{names[later]}' of '{names[first]}'" for later, first in near_copies(factors).items()]
    if copies:
        cautions.append(f"Some factors are near-copies, and MCC rewards that: {listing(copies)}.")
    return cautions


def data_cautions(data: Data) -> list[str]:
    """Warnings about `data`, as sentences."""
    cautions = list(data.notes)
    rows = data.x.reshape(-1, data.features)
    names = np.array(data.feature_names)
    varying = varies(rows)
    # A backbone's features have no names that a user could act on.
    if not varying.all() and not data.images:
        cautions.append(f"Constant observations carry nothing: {listing(names[~varying])}.")
    coarse = varying & (np.ptp(rows, axis=0) < 100 * np.spacing(np.abs(rows).max(0)))
    if coarse.any() and not data.images:
        cautions.append(f"float32 barely resolves {listing(names[coarse])}. Subtract their offset first.")
    keys = [hash(sample.tobytes()) for sample in data.x]
    if (repeats := data.samples - len(set(keys))) > 0:
        cautions.append(f"{repeats:,} samples repeat another exactly, and a copy can land in another split.")
    if data.factors is None or not data.labelled.any():
        return [*cautions, "There are no factors, so there is no MCC. Only stability can be scored."]

    if unlabelled := int((~data.labelled).sum()):
        cautions.append(f"{unlabelled:,} rows have no factors. They train and are not scored.")
    if (held := int(data.labelled[data.splits.test].any(1).sum())) < FEW_HELD_OUT:
        cautions.append(f"Validation and test hold {held} samples each, so scores are noisy.")
    factors, scored = data.factors[data.labelled], list(data.scored)
    cautions += factor_cautions(factors[:, scored], [data.factor_names[column] for column in scored])
    if kinds := [data.factor_names[column] for column in scored if column in data.categorical]:
        cautions.append(f"Categorical factors are scored by the correlation ratio: {listing(kinds)}.")
    sample = slice(None, None, max(1, len(factors) // min(ROWS_LOOKED_AT, VALUES_LOOKED_AT // data.features + 100)))
    leaks = np.argwhere(correlations(data.x[data.labelled][sample], factors[sample]) >= SAME_QUANTITY)
    if len(leaks):
        pairs = listing(f"'{names[feature]}' of '{data.factor_names[factor]}'" for factor, feature in leaks)
        cautions.append(f"Some observations are copies of a factor, which gives the answer away: {pairs}.")
    cautions += [
        f"The {trait} give away a factor, so pairs that read them are marked supervised and not ranked."
        for trait in sorted(data.supervising)
    ]
    return cautions
