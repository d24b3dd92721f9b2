"""A comparison as a figure: a panel for each search, and a row for each pair."""

import io
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pairsmith.core._utils.errors import printable
from pairsmith.search.results.comparing.grid import Grid
from pairsmith.search.results.drawing import ACCENT, COLOURS, INK, styled

Style = dict[str, Any]
PAIR: Style = {"color": ACCENT, "marker": "o", "markersize": 4.5}
WINNER: Style = {"color": COLOURS[1], "marker": "D", "markersize": 5.5}
BASELINE: Style = {"color": INK, "linestyle": "--", "linewidth": 0.9}
BOUND: Style = {"color": INK, "linestyle": ":", "linewidth": 0.9}


def draw(grid: Grid, format: str) -> bytes:
    with styled():
        size = max(2.4 + 1.9 * len(grid.searches), 6), 1.5 + 0.28 * len(grid.pairs)
        figure = Figure(size, layout="constrained")
        panels = figure.subplots(1, len(grid.searches), sharey=True, squeeze=False)[0]
        for axes, column in zip(panels, grid.searches, strict=True):
            for down, row in enumerate(grid.pairs):
                cell = row.cells.get(column.name)
                if cell and cell.test_metric is not None:
                    style = WINNER if cell.rank == 1 else PAIR
                    axes.plot(cell.interval or (), [down] * len(cell.interval or ()), color=style["color"])
                    axes.plot(cell.test_metric, down, **style, fillstyle="none" if cell.supervised else "full")
            for score, line in ((max(column.floors.values(), default=None), BASELINE), (column.ceiling, BOUND)):
                if score is not None:
                    axes.axvline(score, **line)
            axes.set(title=printable(column.name), xlabel=f"test {printable(grid.title)}")
            axes.grid(axis="y", color="#eef1f4")
        ranks = [f" ({row.mean_rank:.2f})" if row.mean_rank else "" for row in grid.pairs]
        panels[0].set_yticks(
            range(len(ranks)), [printable(row.name) + r for row, r in zip(grid.pairs, ranks, strict=True)]
        )
        panels[0].set(ylim=(len(ranks) - 0.5, -0.5), ylabel="pair (mean rank)")
        legend = {"mean and 95% interval": PAIR, "winner on validation data": WINNER, "best baseline": BASELINE}
        legend |= {"supervised upper bound": BOUND} if any(each.ceiling is not None for each in grid.searches) else {}
        if any(cell.supervised for row in grid.pairs for cell in row.cells.values()):
            legend |= {"supervised pair": PAIR | {"fillstyle": "none"}}
        handles = [Line2D([], [], **style) for style in legend.values()]
        figure.legend(handles, list(legend), loc="outside lower center", ncols=2, frameon=False)
        figure.savefig(file := io.BytesIO(), format=format, dpi=200)
    return file.getvalue()
