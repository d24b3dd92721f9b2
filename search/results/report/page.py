"""The report as HTML, which holds its figures and runs no script."""

import base64
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from pairsmith.core._utils.files import write_whole
from pairsmith.search.results import wording
from pairsmith.search.results.answers import ANSWERS, answered
from pairsmith.search.results.report import advice, analysis
from pairsmith.search.results.report.answer_figures import ANSWER_FIGURES
from pairsmith.search.results.report.figures import SECTIONS, draw_all
from pairsmith.search.results.stored_search import StoredSearch
from pairsmith.search.results.summary import Summary
from pairsmith.search.state.folder import FIGURES, REPORT, require_self_contained
from pairsmith.search.state.history import History


def _shades(summary: Summary) -> dict[str, float]:
    """Return how dark each pair's cell is: 0 for the lowest score of a pair or baseline, and 1 for the best pair."""
    means = {row.label: row.estimate.mean for row in summary.pairs if row.estimate}
    low = min([*means.values(), *(each.score for each in summary.baselines)], default=0)
    high = max(means.values(), default=1)
    return {label: (mean - low) / (high - low) if high > low else 1.0 for label, mean in means.items()}


def render(history: History, folder: Path, *, whole_page: bool = True) -> tuple[str, dict[str, bytes]]:
    """Return the HTML, and its figures by name. Suggested commands name `folder` as it is given here."""
    search = StoredSearch.of(history, folder)
    summary, drawn = search.summary, draw_all(search)
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters |= {"score": "{:.3f}".format, "signed": "{:+.3f}".format}
    html = jinja.from_string(files(__package__).joinpath("page.html").read_text("utf-8")).render(
        whole_page=whole_page,
        name=folder.resolve().name,
        summary=summary,
        plan=summary.plan,
        wording=wording,
        warnings=[*analysis.warnings(history, summary), *summary.warnings],
        cells={(row.task, row.constraint): row for row in summary.pairs},
        skipped={(row.task, row.constraint): row.reason for row in summary.plan.skipped},
        shades=_shades(summary),
        variation=analysis.variation(summary),
        answers=[(ANSWERS[name].question, each, name) for name, each in answered(search).items()],
        figures=[(section, name) for name, section in SECTIONS.items() if name in drawn],
        svg={name: base64.b64encode(svg).decode() for name, svg in drawn.items()},
        answer_figures=ANSWER_FIGURES.keys() & drawn.keys(),
        next_steps=list(advice.next_steps(history, summary)),
    )
    return html, drawn


def write_report(history: History, folder: Path, to: Path | None = None) -> Path:
    """Write the report to `to`, or into the search's folder with its figures beside it."""
    html, drawn = render(history, folder)
    if to is None:
        require_self_contained(folder)
        for stale in {*SECTIONS, *ANSWER_FIGURES} - drawn.keys():
            (folder / FIGURES / f"{stale}.svg").unlink(missing_ok=True)
        for name, svg in drawn.items():
            write_whole(folder / FIGURES / f"{name}.svg", svg)
    write_whole(to or folder / REPORT, html.encode())
    return to or folder / REPORT
