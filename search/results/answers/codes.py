"""How well each of the winner's codes recurs when it is trained from another seed. This needs no factors."""

from dataclasses import dataclass

import numpy as np

from pairsmith.core._utils.errors import listing
from pairsmith.core.data.statistics import correlations
from pairsmith.core.metrics.factors import match
from pairsmith.search.results.markup import Document, Table
from pairsmith.search.results.stored_search import StoredSearch
from pairsmith.search.results.summary import PairRow
from pairsmith.search.results.wording import counted
from pairsmith.search.state.history import History, Run

COLUMNS = ("code", "reliability", "recurrence", "own_share", "factor", "features")
RELIABLE = 0.8
#: A code with less variance of its own than this share is spare, and marked down in proportion.
LEAST_OWN = 0.25


@dataclass(frozen=True)
class OtherSeed:
    """A run of the same config as the exported one."""

    run: Run
    #: For each of the exported seed's codes, this run's matching code, and their squared rank correlation.
    matched: np.ndarray
    shared: np.ndarray


def other_seeds(history: History, row: PairRow) -> list[OtherSeed]:
    """Return the pair's other fresh seeds, each with its codes matched one to one with those of the exported seed."""
    exported, found = history.runs.get(row.run or ""), []
    if exported is None or exported.codes is None:
        return []
    seeds = {each.seed for each in row.seeds} - {exported.config.seed}
    for run in history.runs.values():
        if run.codes and run.number == exported.number and run.config.seed in seeds:
            table = correlations(np.array(run.codes), np.array(exported.codes), ranks=True) ** 2
            matched = match(table)
            found.append(OtherSeed(run, matched, table[np.arange(len(table)), matched]))
    return found


def factor_names(row: PairRow) -> dict[int, str]:
    """Return the factor that each of the exported seed's codes is matched with, where the data has factors."""
    if not row.correlations:
        return {}
    return {int(code): name for code, name in zip(match(np.array(row.correlations)), row.factor_mcc, strict=False)}


def own_shares(codes: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Return the share of each standardised code's variance that those before it in `order` do not explain linearly."""
    shares = np.zeros(len(order))
    for place, code in enumerate(order):
        earlier = codes[:, order[:place]]
        shares[code] = np.var(codes[:, code] - earlier @ np.linalg.lstsq(earlier, codes[:, code], rcond=None)[0])
    return shares.clip(0, 1)


def _finding(reliability: np.ndarray, seeds: int) -> str:
    weak, codes = np.flatnonzero(reliability < RELIABLE), counted(len(reliability), "code")
    finding = f"Over {seeds} seeds, {len(reliability) - len(weak)} of the winner's {codes} "
    finding += f"reached a reliability of {RELIABLE}"
    if 0 < len(weak) < len(reliability):
        finding += f"; {'code' if len(weak) == 1 else 'codes'} {listing(weak)} did not"
    return f"{finding}."


def answer(search: StoredSearch) -> Document:
    best, history = search.summary.best, search.history
    table = Table(["Code", "Reliability", "Recurrence", "Own share", "Factor", "Moved most by"], [])
    if not best or not best.run or not (others := other_seeds(history, best)):
        why = "Reliability needs the winner's codes on two or more fresh seeds, which this search has not recorded."
        return Document(table, [], [f"{why} Search with --confirm-seeds 5."])
    recurrence = np.mean([each.shared for each in others], axis=0)
    own = own_shares(np.array(history.runs[best.run].codes), np.argsort(-recurrence))
    reliability = recurrence * np.minimum(own / LEAST_OWN, 1)
    factors, movers, records = factor_names(best), dict(enumerate(search.codes.movers)), []
    for code, numbers in enumerate(np.column_stack([reliability, recurrence, own]).tolist()):
        features = ", ".join(movers.get(code, []))
        records.append(dict(zip(COLUMNS, (code, *numbers, factors.get(code), features), strict=True)))
        table.rows.append([str(code), *(f"{each:.2f}" for each in numbers), factors.get(code, ""), features])
    table.footnotes = [
        "Recurrence is an exported code's mean squared rank correlation with its match in each other seed. "
        f"Reliability is that, marked down where less than {LEAST_OWN:.0%} of the code is its own, and not a linear "
        "mix of codes that recur better. A collapsed code gets 0. A reliable code may still mix factors."
    ]
    return Document(table.without_empty_columns(), records, [_finding(reliability, len(others) + 1)])
