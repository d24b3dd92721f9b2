"""The report as HTML, which holds its figures and runs no script."""

import base64
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from pairsmith.core._utils.files import write_whole
from pairsmith.search.results import wording
from pairsmith.search.results.report import advice, analysis, statements
from pairsmith.search.results.report.figures import NAMES, figures
from pairsmith.search.results.report.portrait import read_portrait
from pairsmith.search.results.summarising import summarise
from pairsmith.search.results.summary import Summary
from pairsmith.search.state.folder import FIGURES, REPORT, require_self_contained
from pairsmith.search.state.history import History


def _heat_map(summary: Summary) -> dict[str, Any]:
    cells = {(row.task, row.constraint): row for row in summary.pairs}
    scores = [row.lead.mean for row in summary.pairs if row.lead]
    low, high = min([*scores, *summary.baselines.values()], default=0), max(scores, default=1)
    tasks, constraints = summary.axes
    return {
        "cells": cells,
        "skipped": {(row.task, row.constraint): row.reason for row in summary.skipped},
        "tasks": tasks,
        "constraints": constraints,
        "shade": lambda score: (score - low) / (high - low) if high > low else 1.0,
    }


def render(history: History, folder: Path, *, whole_page: bool = True) -> tuple[str, dict[str, bytes]]:
    """The HTML, and its figures by name. Suggested commands name `folder` as it is given here."""
    summary = summarise(history, str(folder))
    drawn = figures(history, summary, read_portrait(history, folder))
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters |= {"score": "{:.3f}".format, "signed": "{:+.3f}".format, "span": wording.span}
    html = jinja.from_string(files(__package__).joinpath("page.html").read_text("utf-8")).render(
        whole_page=whole_page,
        name=folder.resolve().name,
        next_steps=list(advice.next_steps(history, summary)),
        summary=summary,
        score_name=summary.lead.title,
        verdict=statements.verdict(summary),
        details=wording.details(summary, summary.best) if summary.best else [],
        better_baseline=wording.better_baseline(summary),
        baselines=wording.baselines(summary),
        warnings=[*analysis.warnings(history, summary), *summary.cautions],
        grid=_heat_map(summary),
        variation=analysis.variation(summary),
        gains=statements.gains(summary),
        small_print=statements.small_print(summary),
        data_name=history.plan.data.name,
        figures={key: f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}" for key, svg in drawn.items()},
    )
    return html, drawn


def write_report(history: History, folder: Path, to: Path | None = None) -> Path:
    """Write the report to `to`, or into the search's folder with its figures beside it."""
    html, drawn = render(history, folder)
    if to is None:
        require_self_contained(folder)
        for stale in (
            path for path in (folder / FIGURES).glob("*.svg") if path.stem in NAMES and path.stem not in drawn
        ):
            stale.unlink(missing_ok=True)
        for name, svg in drawn.items():
            write_whole(folder / FIGURES / f"{name}.svg", svg)
    write_whole(to or folder / REPORT, html.encode())
    return to or folder / REPORT
