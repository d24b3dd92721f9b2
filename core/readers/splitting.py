"""Which samples stay together, and how they are split: as the user says, and else as the values show."""

from dataclasses import replace
from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core.data import arrays, splits
from pairsmith.core.data.categories import coded
from pairsmith.core.data.dataset import AnyData, Data
from pairsmith.core.data.holders import as_array
from pairsmith.core.data.matching import Names
from pairsmith.core.data.neighbours import COLUMNS_SCREENED, are_stretches_alike, crossed, stretch_starts
from pairsmith.core.data.statistics import mean_filled
from pairsmith.core.readers.rows import Rows

OVERRIDE = """--group '' (groups="" for arrays)"""
SPELLINGS = {"train": 0, "val": 1, "validation": 1, "test": 2}


def _per_sample(name: str, values: Any) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return a number from 0 for each sample, and the names that the numbers stand for."""
    array = as_array(name, values)
    if array.shape[1:] not in ((), (1,)) or not array.ndim:
        raise InputError(f"{name} must hold one number or name for each sample, not {array.shape}.")
    codes, texts = arrays.named_categories(name, array, (len(array), 1))
    return codes[:, 0], texts


def with_split_numbers(rows: Rows) -> Rows:
    """Return `rows` with any given split as numbers. It is checked before a row moves, so messages have its place."""
    if rows.groups is not None:
        _per_sample("groups", rows.groups)
    if rows.split is None:
        return rows
    if rows.roles.stratify or rows.stratify is not None:
        raise InputError("Give split or stratify, not both: a given split leaves nothing to stratify.")
    codes, words = _per_sample("split", rows.split)
    numbers = np.array([SPELLINGS.get(word.strip().lower(), -1) for word in words])[codes]
    for row in np.flatnonzero(numbers < 0).tolist():
        raise InputError(
            f"{rows.place(row, 0, rows.roles.split or 'split')}: '{words[codes[row]]}' is no split. Write train, val "
            "or validation, or test; or give --split '' to draw a random split."
        )
    return replace(rows, split=numbers)


def with_given_split(data: AnyData, rows: Rows) -> AnyData:
    """Return `data` with the groups and the split that came with it."""
    groups, names = (None, ()) if rows.groups is None else _per_sample("groups", rows.groups)
    for name, values in (("groups", groups), ("split", rows.split)):
        if values is not None and len(values) != data.samples:
            raise InputError(f"{name} has {len(values):,} samples but x has {data.samples:,}. They must match.")
    data = replace(data, groups=groups, split=rows.split)
    if rows.split is not None:
        splits.require_whole(rows.split, data.owners, names)
    return data


def _stratum(data: Data, name: str) -> np.ndarray:
    """Return the factor, labels or domains called `name`, as numbers `[samples, slots]`."""
    known = {}
    for key, values in (("labels", data.labels), ("domains", data.domains)):
        if values is not None:
            known[key] = np.atleast_3d(values)[..., 0]
    if data.factors is not None:
        known.update(zip(data.factor_names, np.moveaxis(data.factors, -1, 0), strict=True))
    if not (places := Names(known).find(name)):
        raise unknown("name", name, known, "to stratify by")
    return coded([*known.values()][places[0]])[0]


def given_strata(data: Data, rows: Rows) -> np.ndarray | None:
    """Return what the user stratifies by, as numbers `[samples, slots, columns]`, or None."""
    names, values = rows.roles.stratify, rows.stratify
    if values is None and not names:
        return None
    if values is None:
        values = np.stack([_stratum(data, name) for name in names], -1)
    array = np.atleast_1d(as_array("stratify", values))
    array = array[..., None] if array.shape[1:] == (data.slots,) else arrays.per_slot_columns("stratify", array)
    # Having no value is one more stratum.
    columns = [coded(column)[0] + 1 for column in np.moveaxis(array, -1, 0)]
    strata = arrays.spread("stratify", np.stack(columns, axis=-1), data.x.shape[:2])
    for number, column in enumerate(np.moveaxis(strata, -1, 0)):
        splits.require_classes(column, f"'{names[number]}'" if len(names) == strata.shape[-1] else "what was given")
    return strata


def _columns(values: np.ndarray | None, samples: np.ndarray) -> np.ndarray:
    """Return `[samples, columns]`: of enough evenly spaced columns, the mean over slots."""
    if values is None:
        return np.zeros((len(samples), 0))
    values = np.atleast_3d(values)
    values = values[..., :: -(-values.shape[-1] // COLUMNS_SCREENED)]
    columns = values[:, 0] if values.shape[1] == 1 else values.mean(1, dtype=np.result_type(values, np.float32))
    # Large data is not copied without need.
    return columns if np.array_equal(samples, np.arange(len(columns))) else columns[samples]


def _observed_columns(data: Data, samples: np.ndarray) -> np.ndarray:
    """Return `_columns` of the observations. Where each domain has its own, a sample gives the first of those."""
    x = data.x
    if data.domains is not None and data.domain_columns:
        count = min(map(len, data.domain_columns.values()))
        own = np.array([columns[:count] for columns in data.domain_columns.values()])
        x = np.take_along_axis(x, own[data.domains], -1)
    return _columns(mean_filled(x.reshape(-1, x.shape[-1])).reshape(x.shape), samples)


def _classes(data: Data) -> list[np.ndarray]:
    """Return each sample's class and its domain, as far as the data has them."""
    kinds = (data.labels if data.class_count else None, data.domains)
    return [each[:, 0] for each in kinds if each is not None]


def _is_slow(data: Data, stretches: np.ndarray) -> bool:
    """Return whether even whole stretches resemble their neighbours, so that the last ones must be held out."""
    if data.categorical or any(np.ptp(each) for each in _classes(data)):
        return False
    scored = np.flatnonzero(data.scorable.any(1)) if data.scorable.any() else np.arange(data.samples)
    truth = np.hstack([np.nan_to_num(_columns(each, scored)) for each in (data.factors, data.labels)])
    numbers = crossed(np.zeros(len(scored), np.int64), stretches[scored])
    return are_stretches_alike(_observed_columns(data, scored), numbers) and are_stretches_alike(truth, numbers)


def _in_stretches(data: AnyData, order: np.ndarray, notes: list[str]) -> AnyData:
    """Return `data` with unbroken stretches as its groups, if its samples depend on their neighbours in `order`."""
    places = np.flatnonzero(data.scorable[order].any(1)) if data.scorable.any() else np.arange(data.samples)
    scored, none = order[places], np.zeros(len(places), np.int64)
    x, classes = _observed_columns(data, scored), _classes(data)
    factors, labels = (np.nan_to_num(_columns(each, scored)) for each in (data.factors, data.labels))
    domains = none if data.domains is None else crossed(none, data.domains[scored, 0])
    starts = stretch_starts(x, factors, labels, crossed(none, *(each[scored] for each in classes)), domains)
    if starts is None:
        return data
    stretches = np.searchsorted(places[starts], np.argsort(order), side="right")
    if data.split is not None:
        return replace(data, groups=crossed(stretches, data.split))

    split, how = None, f"in {len(starts) + 1} unbroken stretches"
    if any(np.ptp(each) for each in classes):
        # A class or a domain may fill only a few stretches, and must not miss a split by chance.
        split = splits.stratified(data.scorable.max(axis=1), stretches, np.stack(classes, -1)[:, None] + 1)
    elif _is_slow(data, stretches):
        split, how = splits.in_order(stretches), f"{how}, of which the last are held out"
    notes.append(
        f"Neighbouring samples depend on each other, so they are split {how}. "
        f"--group names other groups, and {OVERRIDE} splits sample by sample."
    )
    return replace(data, groups=stretches, split=split)


def _with_copies_together(data: AnyData, split_is_given: bool, notes: list[str]) -> AnyData:
    original = splits.originals(data.images.digests if data.images and not data.pixels else data.x)
    if (original == np.arange(data.samples)).all():
        return data
    place = np.zeros(data.samples, np.int64)
    place[data.splits.validation], place[data.splits.test] = 1, 2
    if not (apart := int((place != place[original]).sum())):
        return data
    owners = splits.joined(data.owners, original)
    # A value that recurs by chance, such as a blank frame, would chain most groups into one.
    is_chained = data.owners.max() + 1 < data.samples and 2 * owners.max() < data.owners.max()
    if split_is_given or is_chained:
        notes.append(f"{apart:,} samples are exact copies of a sample in another split, which can flatter scores.")
        return data
    count = (original != np.arange(data.samples)).sum()
    notes.append(f"{count:,} samples are exact copies of another, and share its split. {OVERRIDE} turns this off.")
    # Each joins its original, so that a few copies do not reshuffle the rest.
    firsts = np.unique(owners, return_index=True)[1]
    return replace(data, groups=owners, split=place[firsts[owners]])


def with_split(data: AnyData, rows: Rows, strata: np.ndarray | None, notes: list[str]) -> AnyData:
    """Return `data` with the groups that its values show, and with a stratified split if one is called for."""
    if rows.roles.group != "" and data.groups is None:
        order = np.arange(data.samples)
        if rows.order is not None:
            order = np.argsort(np.reshape(rows.order, (data.samples, -1))[:, 0], kind="stable")
        data = _in_stretches(data, order, notes)
    elif rows.groups_are_stretches and data.split is None and strata is None and _is_slow(data, data.owners):
        notes.append("The recording changes so slowly that its last stretches are held out, and not random ones.")
        data = replace(data, split=splits.in_order(data.owners))
    if strata is not None:
        data = replace(data, split=splits.stratified(data.scorable.max(axis=1), data.owners, strata))
    return data if rows.roles.group == "" else _with_copies_together(data, rows.split is not None, notes)
