"""The report's figures. To add one, write a function here and give it a title and a caption with `@shown`."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from pairsmith.core._utils.errors import printable
from pairsmith.search.results.drawing import (
    ACCENT,
    COLOURS,
    INK,
    MOST_NUMBERED,
    MUTED,
    canvas,
    matrix,
    short,
    small_multiples,
    styled,
)
from pairsmith.search.results.report import analysis
from pairsmith.search.results.report.answer_figures import ANSWER_FIGURES
from pairsmith.search.results.stored_search import StoredSearch
from pairsmith.search.results.summary import Summary
from pairsmith.search.results.symbols import SYMBOLS
from pairsmith.search.state.history import Run

MOST_CURVES = 300


#: A function that draws a figure, or returns None if there is nothing to draw.
Draw = Callable[[StoredSearch], Figure | None]


@dataclass(frozen=True)
class Section:
    title: str
    caption: str
    draw: Draw


#: By the name of their file, in the report's order.
SECTIONS: dict[str, Section] = {}


def shown(title: str, caption: str) -> Callable[[Draw], Draw]:
    def add(draw: Draw) -> Draw:
        SECTIONS[draw.__name__] = Section(title, caption, draw)
        return draw

    return add


@shown(
    "Is the lead real?",
    "The winner's lead on the seeds that both have (ticks), with its mean and 95% interval. Orange pairs share first "
    "place with it. The intervals are not corrected for the number of pairs.",
)
def differences(search: StoredSearch) -> Figure | None:
    summary = search.summary
    if not (leads := summary.leads):
        return None
    figure = canvas(0.8 + 0.45 * len(leads))
    axes = figure.subplots()
    axes.axvline(0, color=INK, linewidth=0.8)
    for row, (label, lead) in enumerate(leads.items()):
        colour = COLOURS[1] if label in summary.tied_with_best else ACCENT
        axes.plot(list(lead.by_seed.values()), [row] * len(lead.by_seed), "|", color="#7d8894")
        axes.plot(lead.interval or (), [row, row], color=colour, linewidth=2)
        axes.plot(lead.mean, row, "o", color=colour)
    lines = (re.split(r"(?=× |\+)", label, maxsplit=2) for label in leads)
    axes.set_yticks(range(len(leads)), ["\n".join(short(line, 28) for line in each) for each in lines], fontsize=8.5)
    axes.set(ylim=(len(leads) - 0.5, -0.5), xlabel=f"lead in test {short(summary.shown.title)}")
    return figure


def _colours(figure: Figure, summary: Summary) -> Callable[[Run], str]:
    """Add a legend of the leading pairs, and return a function that gives a run its pair's colour."""
    leading = dict(zip((row.label for row in summary.pairs), COLOURS, strict=False))
    legend = {f" {printable(name)[:60]}": colour for name, colour in leading.items()}
    legend |= {" other pairs": MUTED} if len(summary.pairs) > len(leading) else {}
    handles = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in legend.values()]
    columns = 2 if max(map(len, legend)) < 30 else 1
    style: dict[str, Any] = {"frameon": False, "handletextpad": 0, "columnspacing": 0.5, "fontsize": 8.5}
    figure.set_figheight(figure.get_figheight() + 0.18 * len(legend) / columns)
    figure.legend(handles, list(legend), loc="outside lower center", ncols=columns, **style)
    return lambda run: leading.get(run.config.label, MUTED)


@shown(
    "Score against settings",
    "One point for each trial and searched setting. Hollow points were pruned, so their scores are from early on.",
)
def parameters(search: StoredSearch) -> Figure | None:
    history, summary = search.history, search.summary
    runs = [run for run in history.trials if run.usable]
    searched = {key: each for pair in history.plan.pairs for key, each in analysis.ranges(history, pair.label).items()}
    panels = []
    for _, ending, title in SYMBOLS:
        keys = [key for key in searched if key.endswith(ending)]
        if points := [(run.config.params[key], run) for run in runs for key in keys if key in run.config.params]:
            panels.append((title, points, all(searched[key].log for key in keys)))
    if not panels:
        return None
    figure, row = small_multiples(len(panels), 2, 1.9, beside=0.6, sharey=True)
    colour = _colours(figure, summary)
    for axes, (title, points, log) in zip(row, panels, strict=True):
        values, edges = [float(value) for value, _ in points], [colour(run) for _, run in points]
        faces = [colour(run) if run.state == "complete" else "none" for _, run in points]
        axes.scatter(values, [run.score or 0.0 for _, run in points], 24, facecolors=faces, edgecolors=edges)
        axes.set(xlabel=title, xscale="log" if log else "linear")
        if log and max(values) < 100 * min(values):
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    for axes in row[::2]:
        axes.set_ylabel(f"validation {short(summary.plan.measure.title)}")
    return figure


@shown("Training and pruning", "A cross marks where a trial was pruned. Dotted lines are the steps where one can be.")
def curves(search: StoredSearch) -> Figure | None:
    history, summary = search.history, search.summary
    runs = [run for run in history.ranked_trials() if run.curve]
    if not runs:
        return None
    figure = canvas(3.2)
    colour, axes = _colours(figure, summary), figure.subplots()
    for rung in {rung for group in range(len(history.plan.first_rungs)) for rung in history.plan.rungs(group)}:
        axes.axvline(rung, color=MUTED, linewidth=0.8, linestyle=":")
    for run in reversed(runs[:: len(runs) // MOST_CURVES + 1]):
        steps, scores = zip(*((point.step, point.score) for point in run.curve), strict=True)
        ending: dict[str, Any] = {"marker": "x", "markevery": [-1]} if run.state == "pruned" else {}
        axes.plot(steps, scores, color=colour(run), linewidth=1.1, alpha=0.8, **ending)
    axes.set(xlabel="step", ylabel=f"validation {printable(summary.plan.measure.title)}", xlim=(0, history.plan.steps))
    return figure


def _show_pictures(axes: Axes, strip: np.ndarray) -> None:
    """Draw square pictures that stand side by side, with a line between them."""
    axes.imshow(strip, interpolation="none")
    axes.set(xticks=[], yticks=[], frame_on=False)
    for edge in range(len(strip), strip.shape[1], len(strip)):
        axes.axvline(edge - 0.5, color="white", linewidth=1.5)


def _strips(search: StoredSearch, strips: dict[int, np.ndarray]) -> Figure:
    """Return a row of pictures for each code, named also by the factor that it is matched with."""
    factors = {each.code: f"\n{short(each.factor, 12)}" for each in search.codes.scatters}
    figure, panels = small_multiples(len(strips), 1, 0.58)
    # The layout leaves too little room for the labels of pictures, whose aspect is fixed.
    figure.set_layout_engine("constrained", rect=(0.04, 0, 0.96, 1))
    for axes, (code, strip) in zip(panels, strips.items(), strict=True):
        _show_pictures(axes, strip)
        axes.set_ylabel(f"code {code}{factors.get(code, '')}", rotation=0, ha="right", va="center", fontsize=8.5)
    return figure


@shown(
    "Real images along each code",
    "Validation images from the winner's lowest values of a code to its highest. Of each seventh, this is the image "
    "whose other codes are most typical.",
)
def images(search: StoredSearch) -> Figure | None:
    strips = {code: strip.pixels() for code, strip in search.codes.images.items()}
    return _strips(search, strips) if strips else None


@shown("Where the winner looks", "The encoder's keypoints on validation images. A keypoint keeps its colour.")
def keypoints(search: StoredSearch) -> Figure | None:
    if not (strip := search.codes.keypoints):
        return None
    axes = (figure := canvas(1.2)).subplots()
    _show_pictures(axes, strip.pixels())
    for rows, columns in np.array(strip.keypoints).transpose(0, 2, 1):
        axes.scatter(columns, rows, 14, range(len(rows)), cmap="tab20", edgecolors="white", linewidths=0.4)
    return figure


@shown(
    "The winner's codes and the factors",
    "Absolute correlations on test data, for the exported seed. Codes are ordered by their matched factor.",
)
def correlations(search: StoredSearch) -> Figure | None:
    from pairsmith.core.metrics.factors import match

    best = search.summary.best
    if not best or not best.correlations:
        return None
    table = np.array(best.correlations)
    order = list(dict.fromkeys([*(code for code in match(table) if code >= 0), *range(table.shape[1])]))
    figure = canvas(0.7 + len(table) * (0.35 if max(table.shape) <= MOST_NUMBERED else 0.16))
    axes = figure.subplots()
    matrix(axes, table[:, order], list(best.factor_mcc), list(map(str, order)))
    axes.set_xlabel("code")
    return figure


@shown(
    "Each factor against its code",
    "Validation rows, for the exported seed. A curve means that the code warps its factor, and a cloud that it mixes "
    "in others.",
)
def codes(search: StoredSearch) -> Figure | None:
    if not search.codes.scatters:
        return None
    figure, panels = small_multiples(len(search.codes.scatters), 3, 1.5)
    for axes, each in zip(panels, search.codes.scatters, strict=True):
        axes.plot(each.factor_values, each.code_values, ".", color=ACCENT, markersize=3, alpha=0.6, markeredgewidth=0)
        axes.set(xlabel=short(each.factor, 16), ylabel=f"code {each.code}", yticks=[])
        axes.xaxis.set_major_locator(MaxNLocator(2))
    return figure


@shown(
    "Which inputs move each code",
    "How far a code moves when one feature is shuffled: 1 is as far as when all are, and correlated features can "
    "exceed that. This is what the encoder relies on, not what causes the code.",
)
def features(search: StoredSearch) -> Figure | None:
    if not search.codes.reliance:
        return None
    values = np.array(list(search.codes.reliance.values()))
    axes = (figure := canvas(0.7 + 0.24 * len(values))).subplots()
    matrix(axes, values, list(search.codes.reliance), list(map(str, range(values.shape[1]))))
    axes.set_xlabel("code")
    return figure


@shown(
    "What each code does to the output",
    "One code goes from its 5th to its 95th percentile while the others stay at a typical row's, and the decoder "
    "turns it into observations. Of a table, the features that change most are shown.",
)
def traversals(search: StoredSearch) -> Figure | None:
    if not (every := search.codes.traversals):
        return None
    if every[0].frames:
        return _strips(search, {each.code: np.hstack(list(np.array(each.frames, np.uint8))) for each in every})
    figure, panels = small_multiples(len(every), 2, 1.8, sharey=True)
    for axes, each in zip(panels, every, strict=True):
        for (name, change), colour in zip(each.features.items(), COLOURS, strict=False):
            axes.plot(each.code_values, change, color=colour, label=f" {short(name, 18)}")
        axes.set(xticks=[], xlabel=f"code {each.code}, low to high")
        tight = {"handlelength": 0.8, "handletextpad": 0.4, "labelspacing": 0.1, "borderpad": 0, "borderaxespad": 0}
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, fontsize=8.5, **tight)
    for axes in panels[::2]:
        axes.set_ylabel("change, in sds")
    return figure


def draw_all(search: StoredSearch) -> dict[str, bytes]:
    """Return the figures that there is something to draw in, as SVG, by name."""
    drawn = {}
    with styled():
        for name, draw in (ANSWER_FIGURES | {name: section.draw for name, section in SECTIONS.items()}).items():
            if figure := draw(search):
                figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
                drawn[name] = file.getvalue()
    return drawn
