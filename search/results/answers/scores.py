"""How the search's models score against factors that were measured since."""

from pairsmith.core._utils.errors import listing
from pairsmith.search.results import tables, wording
from pairsmith.search.results.markup import Document, Table
from pairsmith.search.results.stored_search import StoredSearch
from pairsmith.search.state.history import RescoredRow, Rescoring


def _name(row: RescoredRow) -> str:
    if row.kind == "baseline":
        return f"baseline: {row.task}"
    return f"{row.label} (supervised)" if row.kind == "supervised" else row.label


def _finding(scoring: Rescoring) -> str:
    first = scoring.rows[0]
    finding = f"On {wording.counted(scoring.samples, 'held-out sample')} of {scoring.data}, "
    finding += f"the search's first choice, {_name(first)}, has an MCC of {first.scores['mcc']:.3f}"
    rivals = []
    for kind, words in (("pair", "the best other pair"), ("baseline", "the best baseline")):
        if rows := [row for row in scoring.rows[1:] if row.kind == kind]:
            top = max(rows, key=lambda row: row.scores["mcc"])
            rivals.append(f"{top.scores['mcc']:.3f} for {words} ({top.task if kind == 'baseline' else top.label})")
    return f"{finding}, against {' and '.join(rivals)}." if rivals else f"{finding}."


def document(scoring: Rescoring) -> Document:
    table, records = Table(["Model", "MCC", "95% interval", "R²", "Seeds"], []), []
    for row in scoring.rows:
        cells = [_name(row), f"{row.scores['mcc']:.3f}", wording.span(row.interval), f"{row.scores['r2']:.3f}"]
        (table.references if row.kind == "baseline" else table.rows).append([*cells, str(row.seeds)])
        record = row.model_dump(include={"task", "constraint", "kind", "seeds"}) | {"test_mcc": row.scores["mcc"]}
        scores = {f"test_{key}": score for key, score in row.scores.items()}
        records.append(record | tables.ends("interval", row.interval) | scores)
    table.footnotes = [
        f"Scored against {listing(scoring.factors)}. Left out, as the search trained on them or chose by them: "
        f"{wording.counted(scoring.left_out, 'sample')}. A baseline is its one stored model. Pairs are in the "
        "search's order; to pick another by these scores would make its score too high to report."
    ]
    return Document(table, records, [_finding(scoring)])


def answer(search: StoredSearch) -> Document:
    if search.history.rescoring is None:
        return Document(Table([], []), [], ["No other factors have been scored. `pairsmith score DIR DATA` does that."])
    return document(search.history.rescoring)
