"""Rows of text as a table for the terminal, Markdown, LaTeX or CSV. Whatever a cell holds stays text."""

import csv
import io
import re
import textwrap
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pairsmith.core._utils.errors import printable

Rows = list[list[str]]
WIDTH = 100
#: A longer line would stretch the table above it.
FOOTNOTE_WIDTH = 75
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


def aligned(rows: Rows) -> str:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["─" * width for width in widths], *rows[1:]]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def wrapped(sentences: Sequence[str]) -> str:
    return "\n".join(
        textwrap.fill(printable(each), WIDTH, subsequent_indent="  ", break_on_hyphens=False) for each in sentences
    )


def markdown_text(text: str) -> str:
    return re.sub(r"([\\|*_`<>\[\]&$~])", r"\\\1", printable(text))


def markdown(header: list[str], rows: Rows, bold: Collection[tuple[int, int]] = ()) -> str:
    """`bold` holds the row and column of some cells."""
    cells = [
        [
            f"**{markdown_text(cell)}**" if (down, across) in bold else markdown_text(cell)
            for across, cell in enumerate(row)
        ]
        for down, row in enumerate(rows)
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in ([*map(markdown_text, header)], ["---"] * len(header), *cells))


def _latex_text(text: str) -> str:
    return "".join(LATEX.get(char, char) for char in printable(text))


def latex(
    header: list[str],
    rows: Rows,
    baselines: Rows,
    bold: Collection[tuple[int, int]],
    footnotes: Sequence[str],
    comments: Sequence[str],
    beneath: Rows | None = None,
) -> str:
    """A booktabs table. `footnotes` are printed in it, and `comments` are for its author.

    `beneath` holds a line of small print for each of `rows`.
    """

    def line(row: list[str], down: int = -1) -> str:
        cells = enumerate(map(_latex_text, row))
        text = " & ".join(rf"\textbf{{{cell}}}" if cell and (down, n) in bold else cell for n, cell in cells) + r" \\"
        if beneath and down >= 0 and any(beneath[down]):
            text += (
                "[-3pt]\n" + " & ".join(cell and rf"\scriptsize {_latex_text(cell)}" for cell in beneath[down]) + r" \\"
            )
        return text

    footnotes = [each for note in footnotes for each in textwrap.wrap(note, FOOTNOTE_WIDTH)]

    return "\n".join(
        [
            *(f"% {printable(note)}" for note in ("Needs \\usepackage{booktabs}.", *comments)),
            rf"\begin{{tabular}}{{{'l' * len(header)}}}",
            *(r"\toprule", line(header), r"\midrule"),
            *(line(row, down) for down, row in enumerate(rows)),
            *([r"\midrule", *map(line, baselines)] if baselines else []),
            r"\bottomrule",
            *(rf"\multicolumn{{{len(header)}}}{{l}}{{\footnotesize {_latex_text(note)}}} \\" for note in footnotes),
            r"\end{tabular}",
        ]
    )


def _no_formula(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r")) else value


def delimited(records: Sequence[Mapping[str, Any]]) -> str:
    keys, file = list(dict.fromkeys(key for record in records for key in record)), io.StringIO()
    lines: list[list[Any]] = [keys, *([record.get(key) for key in keys] for record in records)]
    csv.writer(file, lineterminator="\n").writerows(map(_no_formula, line) for line in lines)
    return file.getvalue().rstrip("\n")
