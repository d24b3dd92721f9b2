"""Rows of text as a table for the terminal, Markdown, LaTeX or CSV. Whatever a cell holds stays text."""

import csv
import io
import json
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pairsmith.core._utils.errors import printable, unknown
from pairsmith.search.results.latex import escaped

Rows = list[list[str]]
FORMATS = ("table", "json", "csv", "markdown", "latex")
WIDTH = 100
#: A longer line would stretch the table above it.
FOOTNOTE_WIDTH = 80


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


@dataclass
class Table:
    """A table for a paper. A cell is known by its row among `rows`, and its column."""

    header: list[str]
    rows: Rows
    #: The rows that stand under a rule, for baselines and the like.
    references: Rows = field(default_factory=list)
    bold: set[tuple[int, int]] = field(default_factory=set)
    #: What follows a cell. LaTeX puts it beneath, or three data sets would not fit across a page.
    small_print: dict[tuple[int, int], str] = field(default_factory=dict)
    footnotes: list[str] = field(default_factory=list)

    def marked(self, escape: Callable[[str], str], bold: str, with_small_print: bool = True) -> Rows:
        """Return the rows with every cell escaped, and the bold ones put into the template `bold`."""

        def cell(text: str, at: tuple[int, int]) -> str:
            if with_small_print and at in self.small_print:
                text += f" {self.small_print[at]}"
            return bold.format(escape(text)) if text and at in self.bold else escape(text)

        return [[cell(text, (down, across)) for across, text in enumerate(row)] for down, row in enumerate(self.rows)]

    def without_empty_columns(self) -> "Table":
        kept = [across for across in range(len(self.header)) if any(row[across] for row in self.rows)]
        header, *rows = ([row[across] for across in kept] for row in (self.header, *self.rows))
        return Table(header, rows, footnotes=self.footnotes)

    def markdown(self) -> str:
        header, *references = ([markdown_text(cell) for cell in row] for row in (self.header, *self.references))
        rows = [header, ["---"] * len(header), *self.marked(markdown_text, "**{}**"), *references]
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        return "\n\n".join([table, *map(markdown_text, self.footnotes)])

    def latex(self, comments: Sequence[str]) -> str:
        """Return a booktabs table. The `comments` are for its author, and are not printed."""
        width = len(self.header)
        header, *references = (" & ".join(map(escaped, row)) + r" \\" for row in (self.header, *self.references))
        lines = [f"% {printable(note)}" for note in (r"Needs \usepackage{booktabs}.", *comments)]
        if self.small_print:
            lines.append(r"\setlength{\tabcolsep}{4pt}")
        lines += [rf"\begin{{tabular}}{{{'l' * width}}}", r"\toprule", header, r"\midrule"]
        for down, row in enumerate(self.marked(escaped, r"\textbf{{{}}}", with_small_print=False)):
            lines.append(" & ".join(row) + r" \\")
            beneath = [escaped(self.small_print.get((down, across), "").strip("()")) for across in range(width)]
            if any(beneath):
                lines[-1] += "[-3pt]"
                lines.append(" & ".join(text and rf"\scriptsize {text}" for text in beneath) + r" \\")
        if references:
            lines += [r"\midrule", *references]
        lines.append(r"\bottomrule")
        for text in (line for note in self.footnotes for line in textwrap.wrap(note, FOOTNOTE_WIDTH)):
            lines.append(rf"\multicolumn{{{width}}}{{l}}{{\footnotesize {escaped(text)}}} \\")
        return "\n".join([*lines, r"\end{tabular}"])


def _no_formula(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r")) else value


def delimited(records: Sequence[Mapping[str, Any]]) -> str:
    keys, file = list(dict.fromkeys(key for record in records for key in record)), io.StringIO()
    lines: list[list[Any]] = [keys, *([record.get(key) for key in keys] for record in records)]
    csv.writer(file, lineterminator="\n").writerows(map(_no_formula, line) for line in lines)
    return file.getvalue().rstrip("\n")


@dataclass
class Document:
    """A table with the sentences around it for people, and its values for programs."""

    table: Table
    records: list[dict[str, Any]]
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    #: A command that `after` leads up to.
    command: str = ""
    #: What JSON holds, if more than the records.
    nested: dict[str, Any] | None = None

    def render(self, format: str) -> str:
        table, command = self.table, "\n".join(f"    {printable(line)}" for line in self.command.splitlines())
        rows = [*table.marked(str, "{} *"), *table.references]
        if format == "json":
            return json.dumps(self.nested or self.records, indent=2, allow_nan=False)
        if format == "csv":
            return delimited(self.records)
        if format == "latex":
            return table.latex([*self.before, *self.after, *self.command.splitlines()])
        if format == "markdown":
            blocks = [*map(markdown_text, self.before), table.markdown() if rows else ""]
            blocks += [*map(markdown_text, self.after), command]
        elif format == "table":
            grid = aligned([table.header, *rows]) if rows else ""
            blocks = [wrapped(self.before), grid, wrapped([*table.footnotes, *self.after]), command]
        else:
            raise unknown("format", format, FORMATS)
        return "\n\n".join(filter(None, blocks))
