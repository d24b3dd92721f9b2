"""The report's figures, as SVG."""

import io
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from pairsmith.core._utils.errors import printable
from pairsmith.search.results.drawing import ACCENT, COLOURS, INK, MUTED, styled
from pairsmith.search.results.report import analysis
from pairsmith.search.results.report.canvas import MOST_NUMBERED, canvas, matrix, short, small_multiples
from pairsmith.search.results.report.code_figures import OF_THE_CODES
from pairsmith.search.results.report.portrait import Portrait
from pairsmith.search.results.summary import Summary
from pairsmith.search.results.symbols import SYMBOLS
from pairsmith.search.state.history import History, Run

MOST_CURVES = 300


def _differences(history: History, summary: Summary) -> Figure | None:
    if not (found := analysis.differences(summary)):
        return None
    figure = canvas(0.8 + 0.45 * len(found))
    axes = figure.subplots()
    axes.axvline(0, color=INK, linewidth=0.8)
    for row, each in enumerate(found):
        colour = ACCENT if each.is_clear else COLOURS[1]
        axes.plot(each.values, [row] * len(each.values), "|", color="#7d8894")
        axes.plot(each.interval, [row, row], color=colour, linewidth=2)
        axes.plot(each.mean, row, "o", color=colour)
    lines = (re.split(r"(?=× |\+)", each.label, maxsplit=2) for each in found)
    axes.set_yticks(range(len(found)), ["\n".join(short(line, 28) for line in each) for each in lines], fontsize=8.5)
    axes.set(ylim=(len(found) - 0.5, -0.5), xlabel=f"lead in test {short(summary.lead.title)}")
    return figure


def _colours(figure: Figure, summary: Summary) -> Callable[[Run], str]:
    """A colour for each of the leading pairs, with their legend."""
    leading = dict(zip((row.label for row in summary.pairs), COLOURS, strict=False))
    legend = {f" {printable(name)[:60]}": colour for name, colour in leading.items()}
    legend |= {" other pairs": MUTED} if len(summary.pairs) > len(leading) else {}
    handles = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in legend.values()]
    columns = 2 if max(map(len, legend)) < 30 else 1
    style: dict[str, Any] = {"frameon": False, "handletextpad": 0, "columnspacing": 0.5, "fontsize": 8.5}
    figure.set_figheight(figure.get_figheight() + 0.18 * len(legend) / columns)
    figure.legend(handles, list(legend), loc="outside lower center", ncols=columns, **style)
    return lambda run: leading.get(run.config.label, MUTED)


def _parameters(history: History, summary: Summary) -> Figure | None:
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
        axes.set_ylabel(f"validation {short(summary.measure.title)}")
    return figure


def _curves(history: History, summary: Summary) -> Figure | None:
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
    axes.set(xlabel="step", ylabel=f"validation {printable(summary.measure.title)}", xlim=(0, history.plan.steps))
    return figure


def _correlations(history: History, summary: Summary) -> Figure | None:
    from pairsmith.core.metrics.matching import match

    best = summary.best
    if not best or not best.correlations:
        return None
    table = np.array(best.correlations)
    order = list(dict.fromkeys([*(code for code in match(table) if code >= 0), *range(table.shape[1])]))
    figure = canvas(0.7 + len(table) * (0.35 if max(table.shape) <= MOST_NUMBERED else 0.16))
    axes = figure.subplots()
    matrix(axes, table[:, order], list(best.factor_mcc), list(map(str, order)))
    axes.set_xlabel("code")
    return figure


def _graph(history: History, summary: Summary) -> Figure | None:
    if not summary.best or not summary.best.graph:
        return None
    graph = np.array(summary.best.graph)
    (figure, panels), codes = small_multiples(len(graph), 1, 2.8), list(map(str, range(graph.shape[1])))
    for lag, axes in enumerate(panels):
        matrix(axes, graph[lag], codes, codes)
        axes.set(title=f"lag {lag}" if lag else "within a step", xlabel="effect", ylabel="cause")
    return figure


OF_THE_SEARCH = (_differences, _parameters, _curves, _correlations, _graph)
NAMES = [draw.__name__.lstrip("_") for draw in (*OF_THE_SEARCH, *OF_THE_CODES)]


def figures(history: History, summary: Summary, portrait: Portrait | None) -> dict[str, bytes]:
    """Those figures that there is something to draw in, by name."""
    drawn = {}
    with styled():
        every = [
            *(draw(history, summary) for draw in OF_THE_SEARCH),
            *(draw(portrait) if portrait else None for draw in OF_THE_CODES),
        ]
        for name, figure in zip(NAMES, every, strict=True):
            if figure:
                figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
                drawn[name] = file.getvalue()
    return drawn
