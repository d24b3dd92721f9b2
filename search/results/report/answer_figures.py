"""The figures of the answers that have one. Each has its answer's name."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from pairsmith.search.results.answers.effects import effects as effects_of
from pairsmith.search.results.answers.graph import graph_of
from pairsmith.search.results.answers.sweeps import curves
from pairsmith.search.results.drawing import ACCENT, COLOURS, INK, MUTED, canvas, short, small_multiples
from pairsmith.search.results.stored_search import StoredSearch
from pairsmith.search.results.wording import value_text

MOST_EDGES = 60


def effects(search: StoredSearch) -> Figure | None:
    """Draw tasks down and constraints across. Only an effect whose interval leaves out 0 is coloured."""
    found = [each for each in effects_of(search.summary) if each.difference]
    if not found:
        return None
    tasks = list(dict.fromkeys(each.pair.task for each in found))
    constraints = list(dict.fromkeys(each.pair.constraint for each in found))
    figure = Figure((max(4.4, 1.3 + 1.15 * len(constraints)), 0.6 + 0.5 * len(tasks)), layout="constrained")
    axes = figure.subplots()
    for each in found:
        assert each.difference is not None
        down, across = tasks.index(each.pair.task), constraints.index(each.pair.constraint)
        colour, interval = {"helped": ACCENT, "hurt": COLOURS[1]}.get(each.verdict), each.difference.interval
        axes.barh(down, 0.96, 0.92, across - 0.48, color=colour or "#f2f4f6")
        span = "{:+.3f} to {:+.3f}".format(*interval) if interval else "one seed"
        ink = "white" if colour else INK
        axes.text(across, down - 0.14, f"{each.difference.mean:+.3f}", ha="center", va="center", color=ink)
        axes.text(across, down + 0.2, span, ha="center", va="center", color=ink, fontsize=7.5)
    axes.set_yticks(range(len(tasks)), [short(name, 20) for name in tasks])
    axes.set_xticks(
        range(len(constraints)), [short(name, 40).replace("+", "\n+") for name in constraints], fontsize=8.5
    )
    axes.set(xlim=(-0.5, len(constraints) - 0.5), ylim=(len(tasks) - 0.5, -0.5), frame_on=False)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    return figure


def sweeps(search: StoredSearch) -> Figure | None:
    """Draw each sweep's test score with its 95% band. A dotted line marks the value that the search chose."""
    if not (found := curves(search.history, search.history.sweep_runs.values())):
        return None
    figure, panels = small_multiples(len(found), 1, 2.2)
    for axes, curve in zip(panels, found, strict=True):
        values = [curve.searched, *(point.value for point in curve.points)]
        drawn: list[Any] = [value_text(each) if isinstance(each, bool | str) else each for each in values]
        searched, *places = drawn
        low, high = np.transpose([point.test.interval or (np.nan, np.nan) for point in curve.points])
        axes.plot(places, [point.test.mean for point in curve.points], "o-", color=ACCENT, markersize=4)
        axes.fill_between(places, low, high, color=ACCENT, alpha=0.2, linewidth=0)
        axes.axvline(searched, color=INK, linewidth=0.8, linestyle=":")
        positive = [each for each in places if not isinstance(each, str) and each > 0]
        if positive and max(positive) > 20 * min(positive):
            if len(positive) == len(places):
                axes.set_xscale("log")
            else:
                axes.set_xscale("symlog", linthresh=min(positive))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set(xlabel=short(curve.param), ylabel=f"test {short(search.summary.plan.measure.title)}")
        axes.set_title(short(curve.label), fontsize=9.5)
    return figure


def graph(search: StoredSearch) -> Figure | None:
    """Draw a column of codes for each time step, with an arrow for each edge that most seeds have."""
    if not (found := graph_of(search)) or not (edges := found.agreed[:MOST_EDGES]):
        return None
    count, lags = len(found.pair.graph[0]), max(edge.lag for edge in edges)  # type: ignore[index]
    axes = (figure := canvas(0.6 + 0.4 * count)).subplots()
    for lag in range(lags + 1):
        axes.plot([-lag] * count, range(count), "o", color=MUTED, markersize=9)
    for edge in edges:
        arrow = {
            "arrowstyle": "-|>",
            "color": ACCENT if edge.lag else COLOURS[1],
            "linewidth": 2.5 * edge.strength / edges[0].strength,
            "connectionstyle": f"arc3,rad={0 if edge.lag == 1 else 0.3}",
            "shrinkA": 6,
            "shrinkB": 6,
        }
        axes.annotate("", (0, edge.effect), (-edge.lag, edge.cause), arrowprops=arrow)
    axes.set_xticks(range(-lags, 1), [*(f"t − {lag}" for lag in range(lags, 0, -1)), "t"])
    axes.set_yticks(range(count), [short(f"code {found.name(code)}", 22) for code in range(count)])
    axes.set(xlim=(-lags - 0.2, 0.5), ylim=(count - 0.5, -0.5), frame_on=False)
    axes.tick_params(length=0)
    return figure


ANSWER_FIGURES = {"effects": effects, "sweeps": sweeps, "graph": graph}
