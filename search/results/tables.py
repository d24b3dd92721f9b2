"""A result as text: for the terminal, CSV, Markdown, LaTeX or JSON."""

import csv
import io
import json
import re
import textwrap
from collections.abc import Callable
from typing import Any

from pairsmith.core._utils.errors import printable, unknown
from pairsmith.core.metrics.scores import SCORES
from pairsmith.search.results import wording
from pairsmith.search.results.intervals import Interval
from pairsmith.search.results.summary import PairRow, Scores, Summary

Rows = list[list[str]]
WIDTH = 100
WIDEST_GRID = 5
GREEK = "alpha beta gamma delta epsilon theta lambda mu pi rho sigma tau phi omega"
LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    **{char: f"$\\{name}$" for char, name in zip("αβγδεθλμπρστφω", GREEK.split(), strict=True)},
    "[": "{[}",
    "*": "{*}",
    "²": "$^2$",
    "–": "--",
    "×": r"$\times$",
}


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


def _aligned(rows: Rows) -> str:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["─" * width for width in widths], *rows[1:]]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _wrapped(sentences: list[str]) -> str:
    return "\n".join(
        textwrap.fill(printable(each), WIDTH, subsequent_indent="  ", break_on_hyphens=False) for each in sentences
    )


def _notes(summary: Summary) -> list[str]:
    return [*wording.method(summary), *wording.troubles(summary), *(f"Warning: {each}" for each in summary.cautions)]


def terminal(summary: Summary) -> str:
    opening = [wording.answer(summary), *(wording.details(summary, summary.best) if summary.best else [])]
    blocks = [
        _wrapped(opening),
        "\n  ".join(map(printable, wording.better_baseline(summary))),
        *(_aligned(rows) for rows in (_grid(summary), _ranking(summary)) if rows),
        _wrapped(wording.baselines(summary)),
        _wrapped(_notes(summary)),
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
    def escaped(text: str) -> str:
        return re.sub(r"([\\|*_`<>\[\]&$~])", r"\\\1", printable(text))

    header, rows, baselines = _for_a_paper(summary)
    lines = (header, ["---"] * len(header), *rows, *baselines)
    table = "\n".join(f"| {' | '.join(map(escaped, row))} |" for row in lines)
    after = wording.better_baseline(summary) + ([] if baselines else wording.baselines(summary)) + _notes(summary)
    return "\n\n".join([escaped(wording.answer(summary)), table, *map(escaped, after)])


def latex(summary: Summary) -> str:
    def line(row: list[str], bold: bool = False) -> str:
        cells = ["".join(LATEX.get(char, char) for char in printable(cell)) for cell in row]
        return " & ".join(rf"\textbf{{{cell}}}" if bold and cell else cell for cell in cells) + r" \\"

    header, rows, baselines = _for_a_paper(summary)
    has_winner = bool(summary.best and summary.best.lead)
    return "\n".join(
        [
            *(f"% {printable(note)}" for note in ("Needs \\usepackage{booktabs}.", *_notes(summary))),
            rf"\begin{{tabular}}{{{'l' * len(header)}}}",
            *(r"\toprule", line(header), r"\midrule"),
            *(line(row, bold=has_winner and not number) for number, row in enumerate(rows)),
            *([r"\midrule", *map(line, baselines)] if baselines else []),
            *(r"\bottomrule", r"\end{tabular}"),
        ]
    )


def _baselines(summary: Summary) -> dict[str, float]:
    floors = {f"baseline: {wording.baseline_title(name)}": score for name, score in summary.baselines.items()}
    return floors | ({} if summary.upper_bound is None else {"supervised upper bound": summary.upper_bound})


def _ends(name: str, interval: Interval | None) -> dict[str, float | None]:
    return dict(zip((f"{name}_low", f"{name}_high"), interval or (None, None), strict=True))


def _flat(summary: Summary, pair: PairRow) -> dict[str, Any]:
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


def delimited(summary: Summary) -> str:
    """One row for each pair, with a column for each score, baseline and parameter."""
    rows = [_flat(summary, pair) for pair in summary.pairs]
    file = io.StringIO()
    writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)), lineterminator="\n")
    writer.writerow({key: f"'{key}" if key.startswith(tuple("=+-@\t\r")) else key for key in writer.fieldnames})
    for row in rows:
        # A spreadsheet would run text that starts like a formula.
        risky = {key: f"'{v}" for key, v in row.items() if isinstance(v, str) and v.startswith(tuple("=+-@\t\r"))}
        writer.writerow(row | risky)
    return file.getvalue().rstrip("\n")


FORMATS: dict[str, Callable[[Summary], str]] = {
    "table": terminal,
    "json": lambda summary: json.dumps(summary.document(), indent=2, allow_nan=False),
    "csv": delimited,
    "markdown": markdown,
    "latex": latex,
}


def render(summary: Summary, format: str) -> str:
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    return FORMATS[format](summary)
