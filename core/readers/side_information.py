"""What is known of the samples beside their observations: factors, labels, domains and the like."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data import arrays
from pairsmith.core.data.arrays import Grid
from pairsmith.core.data.categories import MOST_CLASSES, coded, declared, is_blank, numbered, pandas_categoricals
from pairsmith.core.data.dataset import AnyData
from pairsmith.core.data.holders import as_array
from pairsmith.core.data.outliers import described, wild_places
from pairsmith.core.readers.rows import Rows

FEWEST_ROWS_PER_DOMAIN = 4


def _domains(values: Any, grid: Grid) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each row's domain `[samples, slots]`, and the domains' names."""
    codes, texts = arrays.named_categories("domains", values, grid)
    if len(texts) > max(MOST_CLASSES, codes.size / FEWEST_ROWS_PER_DOMAIN):
        raise InputError(
            f"There are {len(texts):,} different domains in {codes.size:,} rows. A domain is a category that many "
            "rows share: bin a continuous value, or give it as the label."
        )
    return codes, texts


def _labels(values: Any, grid: Grid) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return classes `[samples, slots]` and their names, or else values `[samples, slots, columns]` and no names.

    Text, a pandas categorical and a few whole numbers are classes. A row without a label gets the class -1, or NaN.
    """
    array = np.atleast_1d(as_array("labels", values))
    blank = is_blank(array)
    if array.size and blank.all():
        raise InputError("Every label is empty. Fill some in, or leave the labels out.")
    if array.dtype.kind == "O" and any(isinstance(cell, float) for cell in array[~blank]):
        array = np.array(np.where(blank, np.nan, array).tolist())
    if array.dtype.kind not in "iuf" or (array.size == len(array) and pandas_categoricals(values)):
        return _classes(array, grid)
    if array.ndim == 2 and array.shape[1] == grid[1] > 1:
        raise InputError(
            f"labels of shape {array.shape} could be one per slot or {grid[1]} per sample. "
            "Give [samples, slots, 1] for the first, or [samples, 1, values] for the second."
        )
    columns = arrays.factors("labels", array, grid)
    distinct = np.unique(array[~blank])
    is_whole = (distinct.astype(columns.dtype) % 1 == 0).all()
    if columns.shape[-1] == 1 and is_whole and np.count_nonzero(distinct != -1) <= MOST_CLASSES:
        return _classes(array if array.dtype.kind in "iu" else columns, grid)
    return columns, ()


def _classes(array: np.ndarray, grid: Grid) -> tuple[np.ndarray, tuple[str, ...]]:
    codes, names = coded(arrays.per_slot("labels", array))
    # As in scikit-learn, -1 beside classes numbered from 0 means none. Beside a single other value it is a class.
    if len(names) > 2 and names[0] == "-1" and all(name.isdecimal() for name in names[1:]):
        codes, names = np.maximum(codes - 1, -1), names[1:]
    return arrays.spread("labels", codes, grid), names


def _without_wild_rows(
    kind: str, values: np.ndarray, quantities: Sequence[int], names: Sequence[str], rows: Rows, notes: list[str]
) -> np.ndarray:
    """Return `values` with NaN in each row that has a wild cell, as a code for "missing" is, among `quantities`."""
    measured = values[..., quantities]
    # The factors of a published benchmark are exact, and its protocol scores every row.
    if rows.protocol or not len(cells := wild_places(measured)):
        return values
    where = described(cells, measured, [names[column] for column in quantities], rows.place)
    notes.append(f"Some {kind} are extreme outliers, so their rows count as having no {kind}: {where}.")
    values = values.copy()
    values[cells[:, 0], cells[:, 1]] = np.nan
    return values


def with_factors(data: AnyData, rows: Rows, notes: list[str]) -> AnyData:
    """Return `data` with its checked factors, and with what is declared of them."""
    source = rows.roles
    if rows.factors is None:
        source.refuse("Data without factors", "periodic", "categorical")
        return data
    count = arrays.per_slot_columns("factors", np.atleast_1d(as_array("factors", rows.factors))).shape[-1]
    names = arrays.names("factor_names", rows.factor_names, rows.factors, count, "z")
    numbers, words = numbered(rows.factors, declared(names, None, source.categorical)[1])
    words.update(rows.categories)
    periods, categorical = declared(names, source.periodic, source.categorical, words)
    factors = arrays.factors("factors", numbers, data.x.shape[:2])
    quantities = [column for column in range(count) if column not in categorical]
    return replace(
        data,
        factors=_without_wild_rows("factors", factors, quantities, names, rows, notes),
        factor_names=names,
        scored=tuple(range(count)),
        categorical=categorical,
        periods=periods,
        value_names=dict(words.items()),
    )


def with_side_information(data: AnyData, rows: Rows, notes: list[str]) -> AnyData:
    """Return `data` with its checked domains, labels, interventions, graph, blocks and nuisance variables."""
    grid, count, domains = data.x.shape[:2], len(data.factor_names), rows.domains
    if domains is None and data.layout == "views" and rows.intervened is None:
        domains = np.broadcast_to(np.arange(grid[1]), grid)
    domains, domain_names = (None, ()) if domains is None else _domains(domains, grid)
    labels, class_names = (None, ()) if rows.labels is None else _labels(rows.labels, grid)
    if labels is not None and not class_names:
        columns = range(labels.shape[-1])
        names = rows.roles.label if len(rows.roles.label) == len(columns) else [f"label{each}" for each in columns]
        labels = _without_wild_rows("labels", labels, columns, names, rows, notes)
    return replace(
        data,
        domains=domains,
        labels=labels,
        value_names={**data.value_names, "domains": domain_names, "labels": class_names},
        intervened=None if rows.intervened is None else arrays.intervened(rows.intervened, grid, count, data.layout),
        graph=None if rows.graph is None else arrays.graph(rows.graph, count),
        blocks=None if rows.blocks is None else arrays.blocks(rows.blocks, count),
        nuisance=None if rows.nuisance is None else arrays.factors("nuisance", rows.nuisance, grid),
    )
