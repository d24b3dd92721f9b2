"""A comparison as a figure: a panel for each search, and a row for each pair."""

import io
import textwrap
from typing import Any

from matplotlib.figure import Figure

from pairsmith.core._utils.errors import printable
from pairsmith.search.results.comparing.formats import Row, Searches, key
from pairsmith.search.results.drawing import ACCENT, COLOURS, INK, styled

Style = dict[str, Any]
PAIR: Style = {"color": ACCENT, "marker": "o", "label": "mean and 95% interval"}
FIRST: Style = {"color": COLOURS[1], "marker": "D", "label": "winner, or not clearly behind it"}
SUPERVISED: Style = PAIR | {"fillstyle": "none", "label": "supervised pair"}
REFERENCES = {
    "chance": ("chance", "-."),
    "baseline": ("best baseline", "--"),
    "upper-bound": ("supervised upper bound", ":"),
}


def draw(searches: Searches, rows: list[Row], format: str) -> bytes:
    with styled():
        figure = Figure((max(2.4 + 1.9 * len(searches), 6), 2 + 0.28 * len(rows)), layout="constrained")
        panels = figure.subplots(1, len(searches), sharey=True, squeeze=False)[0]
        for axes, (search, summary) in zip(panels, searches.items(), strict=True):
            for down, row in enumerate(rows):
                if (pair := row.cells.get(search)) and pair.estimate:
                    style = SUPERVISED if pair.supervised else FIRST if pair.place == 1 else PAIR
                    if pair.estimate.interval:
                        axes.plot(pair.estimate.interval, [down, down], color=style["color"])
                    axes.plot(pair.estimate.mean, down, markersize=5, **style)
                    beside = axes.get_yaxis_transform()
                    axes.text(1.01, down, f"n={len(pair.estimate.by_seed)}", transform=beside, va="center", size=7)
            for kind, (label, dashes) in REFERENCES.items():
                if scores := [each.score for each in summary.references if each.kind == kind]:
                    axes.axvline(max(scores), color=INK, linewidth=0.9, linestyle=dashes, label=label)
            axes.set(title=printable(search), xlabel=f"test {printable(summary.shown.title)}")
            axes.grid(axis="y", color="#eef1f4")
        names = [f"{row.name} ({row.mean_rank:.2f})" if row.mean_rank else row.name for row in rows]
        panels[0].set_yticks(range(len(rows)), map(printable, names))
        panels[0].set(ylim=(len(rows) - 0.5, -0.5), ylabel="pair (mean rank)")
        lines = {line.get_label(): line for axes in panels for line in axes.get_legend_handles_labels()[0]}
        about = textwrap.fill(printable(" ".join(key(searches))), 90)
        figure.legend(
            handles=lines.values(), loc="outside lower center", ncols=2, frameon=False, title=about, title_fontsize=8
        )
        figure.savefig(file := io.BytesIO(), format=format, dpi=200)
    return file.getvalue()
