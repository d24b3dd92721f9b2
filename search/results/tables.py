"""A result as text: for the terminal, CSV, Markdown, LaTeX or JSON."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from pairsmith.core._utils.errors import printable, unknown
from pairsmith.core.metrics.scores import SCORES
from pairsmith.search.results import markup, wording
from pairsmith.search.results.estimate import Interval
from pairsmith.search.results.markup import Rows
from pairsmith.search.results.summary import PairRow, Scores, Summary

WIDEST_GRID = 5
WHY_BOLD = "Bold: the winner by validation data, and any pair that is not clearly behind it on test data."
#: The cells of a table by the title of their column, with one for each pair.
Columns = dict[str, list[str]]


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _test_score(scores: Scores | None) -> str:
    return wording.with_interval(scores.estimate) if scores and scores.estimate else ""


def _note(row: PairRow) -> str:
    marks = {"supervised": row.supervised, row.status: row.status != "confirmed"}
    marks |= {"dropped": row.dropped, "cut short": row.cut_short}
    return ", ".join(mark for mark, applies in marks.items() if applies)


def _test_title(summary: Summary) -> str:
    return f"{'tuned' if summary.plan.shared_setting else 'test'} {summary.shown.title}"


def _columns(summary: Summary) -> Columns:
    """Return the columns that have something to show."""
    pairs = summary.pairs
    columns = {
        "#": [row.place_text for row in pairs],
        "task": [row.task for row in pairs],
        "constraint": [row.constraint for row in pairs],
        f"shared {summary.shown.title}": [_test_score(row.shared) for row in pairs],
        _test_title(summary): [_test_score(row) for row in pairs],
        "seeds": [str(len(row.estimate.by_seed)) if row.estimate else "" for row in pairs],
        "as trained": [_number(row.as_trained) for row in pairs] if summary.has_readouts else [],
    }
    for score in SCORES.values():
        if score.column and score.key != summary.shown.key:
            columns[score.title] = [_number(row.test_scores.get(score.key)) for row in pairs]
    columns |= {
        "validation": [_number(row.validation) for row in pairs],
        "search score": ["" if row.status == "confirmed" else _number(row.search_score) for row in pairs],
        "trials": [str(row.trials) for row in pairs],
        "pruned": [str(row.states["pruned"]) for row in pairs],
        "note": [_note(row) for row in pairs],
    }
    return {title: cells for title, cells in columns.items() if any(cells)}


def _rows(columns: Columns) -> Rows:
    return [list(row) for row in zip(*columns.values(), strict=True)]


def _grid(summary: Summary) -> str:
    """Return the test scores with tasks down and constraints across, where that says more than the ranking."""
    tasks, constraints = summary.axes
    if not summary.confirm_seeds or len(tasks) < 2 or not 2 <= len(constraints) <= WIDEST_GRID:
        return ""
    cells = {(row.task, row.constraint): "skipped" for row in summary.plan.skipped}
    for row in summary.pairs:
        text = _number(row.estimate.mean) if row.estimate else row.status
        cells[row.task, row.constraint] = f"{text} (supervised)" if row.supervised else text
    rows = [[task, *(cells.get((task, each), "") for each in constraints)] for task in tasks]
    return markup.aligned([[f"test {summary.shown.title}", *constraints], *rows])


def _notes(summary: Summary) -> list[str]:
    return [*wording.method(summary), *wording.troubles(summary), *(f"Warning: {each}" for each in summary.warnings)]


def terminal(summary: Summary, findings: Sequence[str] = ()) -> str:
    columns = _columns(summary)
    blocks = [
        markup.wrapped(wording.answer(summary)),
        markup.wrapped(wording.details(summary, summary.best) if summary.best else []),
        "\n  ".join(map(printable, wording.better_baseline(summary))),
        _grid(summary),
        markup.aligned([list(columns), *_rows(columns)]),
        markup.wrapped(wording.references(summary)),
        markup.wrapped(findings),
        markup.wrapped(_notes(summary)),
    ]
    return "\n\n".join(filter(None, blocks))


def _for_a_paper(summary: Summary) -> markup.Table:
    """Return a table in the shape of the paper's Table 4, with the references under the pairs' test scores."""
    left_out = ("#", "validation", "trials", "pruned")
    columns = {title: cells for title, cells in _columns(summary).items() if title not in left_out}
    table = markup.Table([title[0].upper() + title[1:] for title in columns], _rows(columns))
    if _test_title(summary) in columns:
        for each in summary.references:
            cells = {"task": each.label, _test_title(summary): _number(each.score)}
            table.references.append([cells.get(title, "") for title in columns])
        first = [down for down, row in enumerate(summary.pairs) if row.place == 1]
        table.bold = {(down, across) for down in first for across in range(len(columns))}
        table.footnotes = [wording.coverage(summary), WHY_BOLD]
    return table


def markdown(summary: Summary) -> str:
    table = _for_a_paper(summary)
    references = [] if table.references else wording.references(summary)
    details = wording.without_factors(summary)
    after = map(markup.markdown_text, [*wording.better_baseline(summary), *details, *references, *_notes(summary)])
    table.footnotes = [WHY_BOLD] if table.bold else []
    return "\n\n".join([markup.markdown_text(" ".join(wording.answer(summary))), table.markdown(), *after])


def latex(summary: Summary) -> str:
    table = _for_a_paper(summary)
    if summary.plan.metric == "stability":
        table.footnotes.append(wording.NOT_RECOVERY)
    return table.latex(_notes(summary))


def ends(name: str, interval: Interval | None) -> dict[str, float | None]:
    low, high = interval or (None, None)
    return {f"{name}_low": low, f"{name}_high": high}


def flat(summary: Summary, pair: PairRow) -> dict[str, Any]:
    """Return a pair as one row, with a column for each score, baseline and parameter."""
    headline = summary.plan.headline.key
    metric = {"metric": summary.plan.metric, "test_metric": pair.test_metric}
    metric |= ends("metric_interval", pair.metric_interval)
    row = {key: getattr(pair, key) for key in ("task", "constraint", "rank", "place", "status", "supervised")}
    if summary.shown.key != headline:
        row |= metric
    for key in ("test_mcc", "test_r2", "validation", "search_score", "trials", "stop_step"):
        row[key] = getattr(pair, key)
    row |= ends("interval", pair.interval) | metric | ends("sample_interval", pair.sample_interval)
    row |= {"seeds": len(pair.estimate.by_seed) if pair.estimate else 0, "as_trained": pair.as_trained}
    row |= {key: score for key, score in pair.test_scores.items() if f"test_{key}" not in row}
    if shared := pair.shared:
        row |= {"shared_test_mcc": shared.test_mcc, **ends("shared_interval", shared.interval)}
        row["shared_test_metric"] = shared.test_metric
    bound = summary.upper_bound
    row |= {"protocol": summary.protocol, "chance": summary.chance, "ceiling": bound and bound.scores.get("mcc")}
    row |= {f"floor_{each.name}": each.scores[headline] for each in summary.baselines}
    if summary.shown.key != headline:
        row |= {f"floor_{each.name}_metric": each.score for each in summary.baselines}
        row["ceiling_metric"] = bound and bound.score
    return row | pair.params


FORMATS: dict[str, Callable[[Summary], str]] = {
    "table": terminal,
    "json": lambda summary: json.dumps(summary.document(), indent=2, allow_nan=False),
    "csv": lambda summary: markup.delimited([flat(summary, pair) for pair in summary.pairs]),
    "markdown": markdown,
    "latex": latex,
}


def render(summary: Summary, format: str) -> str:
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    return FORMATS[format](summary)
