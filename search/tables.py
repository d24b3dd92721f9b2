"""A result as text: for the terminal, CSV, Markdown, LaTeX or JSON."""

import csv
import io
import json
import re
import textwrap
from collections.abc import Callable
from typing import Any

from pairsmith.core.errors import printable, unknown
from pairsmith.search import wording
from pairsmith.search.summary import Summary

Rows = list[list[str]]
WIDTH = 100
WIDEST_GRID = 5
LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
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
    tuned = "tuned" if summary["shared_setting"] else "test"
    columns: list[tuple[str, Callable[[dict[str, Any]], str]]] = [
        ("#", lambda row: str(row["rank"] or "")),
        ("task", lambda row: row["task"]),
        ("constraint", lambda row: row["constraint"]),
        ("shared MCC", lambda row: _number(row["shared"] and row["shared"]["test_mcc"])),
        ("95% interval", lambda row: _span(row["shared"])),
        (f"{tuned} MCC", lambda row: _number(row["test_mcc"])),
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
        cells[row["task"], row["constraint"]] = _number(row["test_mcc"]) + mark if row["seeds"] else row["status"]
    tasks, constraints = (list(dict.fromkeys(row[key] for row in summary["pairs"])) for key in ("task", "constraint"))
    if not summary["confirm_seeds"] or len(tasks) < 2 or not 2 <= len(constraints) <= WIDEST_GRID:
        return []
    return [
        ["test MCC", *constraints],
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


def markdown(summary: Summary) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\|*_`<>\[\]&])", r"\\\1", printable(text))

    header, *rows = _ranking(summary)
    table = "\n".join(f"| {' | '.join(map(escaped, row))} |" for row in (header, ["---"] * len(header), *rows))
    after = wording.baselines(summary) + _notes(summary)
    return "\n\n".join([escaped(wording.answer(summary)), table, *map(escaped, after)])


def latex(summary: Summary) -> str:
    def escaped(text: str) -> str:
        return "".join(LATEX.get(char, char) for char in printable(text))

    header, *rows = _ranking(summary)
    lines = [" & ".join(map(escaped, row)) + r" \\" for row in (header, *rows)]
    footer = [
        rf"\multicolumn{{3}}{{l}}{{{escaped(name)}}} & \multicolumn{{{len(header) - 3}}}{{l}}{{{score:.3f}}} \\"
        for name, score in _baselines(summary).items()
    ]
    return "\n".join(
        [
            *(f"% {printable(note)}" for note in ("Needs \\usepackage{booktabs}.", *_notes(summary))),
            rf"\begin{{tabular}}{{{'l' * len(header)}}}",
            *(r"\toprule", lines[0], r"\midrule", *lines[1:]),
            *([r"\midrule", *footer] if footer else []),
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
        others = ("distinct_mcc", "published_mcc", "published_r2")
        row |= {name: pair["test_scores"][name] for name in others if name in pair["test_scores"]}
        if shared := pair["shared"]:
            row["shared_test_mcc"] = shared["test_mcc"]
            row["shared_interval_low"], row["shared_interval_high"] = shared["interval"] or (None, None)
        rows.append(row | same | pair["params"])
    file = io.StringIO()
    writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)), lineterminator="\n")
    writer.writeheader()
    for row in rows:
        # A spreadsheet would run text that starts like a formula.
        risky = {key: f"'{v}" for key, v in row.items() if isinstance(v, str) and v.startswith(tuple("=+-@"))}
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
