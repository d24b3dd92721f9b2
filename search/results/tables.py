"""A result as text: for the terminal, CSV, Markdown, LaTeX or JSON."""

import json
from collections.abc import Callable
from typing import Any

from pairsmith.core._utils.errors import printable, unknown
from pairsmith.core.metrics.scores import SCORES
from pairsmith.search.results import markup, wording
from pairsmith.search.results.intervals import Interval
from pairsmith.search.results.markup import Rows
from pairsmith.search.results.summary import PairRow, Scores, Summary

WIDEST_GRID = 5
WHY_BOLD = "Bold: the winner. Validation data chose it and orders the rows, so another may score higher on test data."


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _mean(scores: Scores | None) -> str:
    return _number(scores.lead.mean) if scores and scores.lead else ""


def _span(scores: Scores | None) -> str:
    return wording.span(scores.lead.interval) if scores and scores.lead else ""


def _note(row: PairRow) -> str:
    marks = ["supervised"] * row.supervised + [row.status] * (row.status != "confirmed")
    return ", ".join(marks + ["cut short"] * row.cut_short)


def _other_score(key: str) -> Callable[[PairRow], str]:
    return lambda row: _number(row.test_scores.get(key))


def _ranking(summary: Summary) -> Rows:
    """A header and a row for each pair, without the columns that have nothing to show."""
    tuned, name = "tuned" if summary.shared_setting else "test", summary.lead.title
    others = [each for each in SCORES.values() if each.column and each.key != summary.lead.key]
    columns: list[tuple[str, Callable[[PairRow], str]]] = [
        ("#", lambda row: str(row.rank or "")),
        ("task", lambda row: row.task),
        ("constraint", lambda row: row.constraint),
        (f"shared {name}", lambda row: _mean(row.shared)),
        ("95% interval", lambda row: _span(row.shared)),
        (f"{tuned} {name}", _mean),
        ("95% interval", _span),
        ("as trained", lambda row: _number(row.as_trained) * summary.has_readouts),
        *((each.title, _other_score(each.key)) for each in others),
        ("validation", lambda row: _number(row.validation)),
        ("search score", lambda row: _number(None if row.status == "confirmed" else row.search_score)),
        ("trials", lambda row: str(row.trials)),
        ("pruned", lambda row: str(row.states["pruned"])),
        ("note", _note),
    ]
    filled = [[title, *map(cell, summary.pairs)] for title, cell in columns]
    return [list(row) for row in zip(*(column for column in filled if any(column[1:])), strict=True)]


def _grid(summary: Summary) -> Rows:
    """The test score with tasks down and constraints across, where that says more than the ranking."""
    cells = {(row.task, row.constraint): "skipped" for row in summary.skipped}
    for row in summary.pairs:
        cells[row.task, row.constraint] = _mean(row) + " (supervised)" * row.supervised if row.lead else row.status
    tasks, constraints = summary.axes
    if not summary.confirm_seeds or len(tasks) < 2 or not 2 <= len(constraints) <= WIDEST_GRID:
        return []
    return [
        [f"test {summary.lead.title}", *constraints],
        *([task, *(cells.get((task, each), "") for each in constraints)] for task in tasks),
    ]


def _notes(summary: Summary) -> list[str]:
    return [*wording.method(summary), *wording.troubles(summary), *(f"Warning: {each}" for each in summary.cautions)]


def terminal(summary: Summary) -> str:
    opening = [wording.answer(summary), *(wording.details(summary, summary.best) if summary.best else [])]
    blocks = [
        markup.wrapped(opening),
        "\n  ".join(map(printable, wording.better_baseline(summary))),
        *(markup.aligned(rows) for rows in (_grid(summary), _ranking(summary)) if rows),
        markup.wrapped(wording.baselines(summary)),
        markup.wrapped(_notes(summary)),
    ]
    return "\n\n".join(filter(None, blocks))


def _for_a_paper(summary: Summary) -> tuple[list[str], Rows, Rows]:
    """The shape of the paper's Table 4: a header, a row for each pair, and the baselines under the same columns."""
    header, *rows = _ranking(summary)
    kept = [n for n, title in enumerate(header) if title not in ("#", "validation", "trials", "pruned", "95% interval")]

    def cells(row: list[str]) -> list[str]:
        spans = {n - 1: f" ({row[n]})" for n, title in enumerate(header) if title == "95% interval" and row[n]}
        return [row[n] + spans.get(n, "") for n in kept]

    titles = [header[n][0].upper() + header[n][1:] for n in kept]
    under = next((n for n, title in enumerate(titles) if title.startswith(("Test", "Tuned"))), None)
    baselines = [
        [name if n == 0 else f"{score:.3f}" * (n == under) for n in range(len(titles))]
        for name, score in _baselines(summary).items()
    ]
    return titles, list(map(cells, rows)), baselines if under else []


def markdown(summary: Summary) -> str:
    header, rows, baselines = _for_a_paper(summary)
    answer, *after = map(
        markup.markdown_text,
        [
            wording.answer(summary),
            *wording.better_baseline(summary),
            *([] if baselines else wording.baselines(summary)),
            *_notes(summary),
        ],
    )
    return "\n\n".join([answer, markup.markdown(header, rows + baselines), *after])


def latex(summary: Summary) -> str:
    header, rows, baselines = _for_a_paper(summary)
    bold = {(0, across) for across in range(len(header)) if summary.best and summary.best.lead}
    return markup.latex(header, rows, baselines, bold, [WHY_BOLD] * bool(bold), _notes(summary))


def _baselines(summary: Summary) -> dict[str, float]:
    floors = {f"baseline: {wording.baseline_title(name)}": score for name, score in summary.baselines.items()}
    return floors | ({} if summary.upper_bound is None else {"supervised upper bound": summary.upper_bound})


def _ends(name: str, interval: Interval | None) -> dict[str, float | None]:
    return dict(zip((f"{name}_low", f"{name}_high"), interval or (None, None), strict=True))


def flat(summary: Summary, pair: PairRow) -> dict[str, Any]:
    """A pair as one row, with a column for each score, baseline and parameter."""
    metric = {
        "metric": summary.metric,
        "test_metric": pair.test_metric,
        **_ends("metric_interval", pair.metric_interval),
    }
    leads = summary.lead.key != summary.headline
    row = {key: getattr(pair, key) for key in ("task", "constraint", "rank", "status", "supervised")}
    row |= metric if leads else {}
    row |= {
        key: getattr(pair, key) for key in ("test_mcc", "test_r2", "validation", "search_score", "trials", "stop_step")
    }
    row |= _ends("interval", pair.interval) | metric | _ends("sample_interval", pair.sample_interval)
    row |= {"as_trained": pair.as_trained}
    row |= {key: score for key, score in pair.test_scores.items() if f"test_{key}" not in row}
    if shared := pair.shared:
        row |= {"shared_test_mcc": shared.test_mcc, **_ends("shared_interval", shared.interval)}
        row |= {"shared_test_metric": shared.test_metric}
    row |= {"protocol": summary.protocol, "ceiling": summary.ceiling}
    row |= {f"floor_{name}": score for name, score in summary.floors.items()}
    if leads:
        row |= {f"floor_{name}_metric": score for name, score in summary.baselines.items()}
        row |= {"ceiling_metric": summary.upper_bound}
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
