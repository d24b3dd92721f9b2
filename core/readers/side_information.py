"""What is known of the samples beside their observations: factors, labels, domains and the like."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pairsmith.core.data import arrays, labelling
from pairsmith.core.data.categories import numbered
from pairsmith.core.data.dataset import AnyData
from pairsmith.core.data.declarations import declared
from pairsmith.core.data.holders import as_array
from pairsmith.core.data.outliers import described, wild_places
from pairsmith.core.readers.rows import Rows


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
    domains, domain_names = (None, ()) if domains is None else labelling.domains(domains, grid)
    labels, class_names = (None, ()) if rows.labels is None else labelling.labels(rows.labels, grid)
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
