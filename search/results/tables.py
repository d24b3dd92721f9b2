"""A result as text: for the terminal, CSV, Markdown, LaTeX or JSON."""

import csv
import io
import json
import re
import textwrap
from collections.abc import Callable
from typing import Any

from pairsmith.core._utils.errors import printable, unknown
from pairsmith.search.results import wording
from pairsmith.search.results.summary import Summary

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


def _span(scores: dict[str, Any] | None) -> str:
    return "–".join(map(_number, scores["interval"])) if scores and scores["interval"] else ""


def _note(row: dict[str, Any]) -> str:
    marks = ["supervised"] * row["supervised"] + [row["status"]] * (row["status"] != "confirmed")
    return ", ".join(marks + ["cut short"] * row["cut_short"])


def _ranking(summary: Summary) -> Rows:
    """A header and a row for each pair, without the columns that have nothing to show."""
    tuned, name = "tuned" if summary["shared_setting"] else "test", wording.score_name(summary)
    columns: list[tuple[str, Callable[[dict[str, Any]], str]]] = [
        ("#", lambda row: str(row["rank"] or "")),
        ("task", lambda row: row["task"]),
        ("constraint", lambda row: row["constraint"]),
        (f"shared {name}", lambda row: _number(row["shared"] and row["shared"]["test_score"])),
        ("95% interval", lambda row: _span(row["shared"])),
        (f"{tuned} {name}", lambda row: _number(row["test_score"])),
        ("95% interval", _span),
        (f"{tuned} R²", lambda row: _number(row["test_r2"])),
        ("distinct MCC", lambda row: _number(row["test_scores"].get("distinct_mcc"))),
        ("CV MCC", lambda row: _number(row["test_scores"].get("published_mcc"))),
        ("CV R²", lambda row: _number(row["test_scores"].get("published_r2"))),
        ("validation", lambda row: _number(row["validation"])),
        ("search score", lambda row: _number(None if row["status"] == "confirmed" else row["search_score"])),
        ("trials", lambda row: str(row["trials"])),
        ("pruned", lambda row: str(row["states"]["pruned"])),
        ("note", _note),
    ]
    filled = [[title, *map(cell, summary["pairs"])] for title, cell in columns]
    return [list(row) for row in zip(*(column for column in filled if any(column[1:])), strict=True)]


def _grid(summary: Summary) -> Rows:
    """Test MCC with tasks down and constraints across, where that says more than the ranking."""
    cells = {(row["task"], row["constraint"]): "skipped" for row in summary["skipped"]}
    for row in summary["pairs"]:
        mark = " (supervised)" * row["supervised"]
        cells[row["task"], row["constraint"]] = _number(row["test_score"]) + mark if row["seeds"] else row["status"]
    tasks, constraints = (list(dict.fromkeys(row[key] for row in summary["pairs"])) for key in ("task", "constraint"))
    if not summary["confirm_seeds"] or len(tasks) < 2 or not 2 <= len(constraints) <= WIDEST_GRID:
        return []
    return [
        [f"test {wording.score_name(summary)}", *constraints],
        *([task, *(cells[task, each] for each in constraints)] for task in tasks),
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
    return wording.method(summary) + wording.troubles(summary)


def terminal(summary: Summary) -> str:
    opening = [wording.answer(summary), *(wording.details(summary["best"]) if summary["best"] else [])]
    blocks = [
        _wrapped(opening),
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
    after = ([] if baselines else wording.baselines(summary)) + _notes(summary)
    return "\n\n".join([escaped(wording.answer(summary)), table, *map(escaped, after)])


def latex(summary: Summary) -> str:
    def line(row: list[str], bold: bool = False) -> str:
        cells = ["".join(LATEX.get(char, char) for char in printable(cell)) for cell in row]
        return " & ".join(rf"\textbf{{{cell}}}" if bold and cell else cell for cell in cells) + r" \\"

    header, rows, baselines = _for_a_paper(summary)
    has_winner = bool(summary["best"] and summary["best"]["seeds"])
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
    floors = {f"floor: {wording.FLOORS.get(name, name)}": score for name, score in summary["floors"].items()}
    return floors | ({} if summary["ceiling"] is None else {"ceiling: supervised": summary["ceiling"]})


def delimited(summary: Summary) -> str:
    """One row for each pair, with a column for each parameter, floor and the ceiling."""
    same = {"protocol": summary["protocol"], "ceiling": summary["ceiling"]}
    same |= {f"floor_{name}": score for name, score in summary["floors"].items()}
    plain = ("task", "constraint", "rank", "status", "supervised", "test_mcc", "test_r2", "validation")
    rows = []
    for pair in summary["pairs"]:
        row = {key: pair[key] for key in (*plain, "search_score", "trials", "stop_step")}
        row["interval_low"], row["interval_high"] = pair["interval"] or (None, None)
        others = ("distinct_mcc", "published_mcc", "published_r2", "stability")
        row |= {name: pair["test_scores"][name] for name in others if name in pair["test_scores"]}
        if shared := pair["shared"]:
            row["shared_test_mcc"] = shared["test_mcc"]
            row["shared_interval_low"], row["shared_interval_high"] = shared["interval"] or (None, None)
        rows.append(row | same | pair["params"])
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
    "json": lambda summary: json.dumps(summary, indent=2, allow_nan=False),
    "csv": delimited,
    "markdown": markdown,
    "latex": latex,
}


def render(summary: Summary, format: str) -> str:
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    return FORMATS[format](summary)
