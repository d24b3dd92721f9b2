"""The report's figures of what the winner's codes mean."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pairsmith.search.results.drawing import ACCENT, COLOURS
from pairsmith.search.results.report.canvas import canvas, matrix, short, small_multiples
from pairsmith.search.results.report.portrait import Portrait


def _codes(portrait: Portrait) -> Figure | None:
    if not portrait.scatters:
        return None
    figure, panels = small_multiples(len(portrait.scatters), 3, 1.5)
    for axes, each in zip(panels, portrait.scatters, strict=True):
        axes.plot(each.factor_values, each.code_values, ".", color=ACCENT, markersize=3, alpha=0.6, markeredgewidth=0)
        axes.set(xlabel=short(each.factor, 16), ylabel=f"code {each.code}", yticks=[])
        axes.xaxis.set_major_locator(MaxNLocator(2))
    return figure


def _features(portrait: Portrait) -> Figure | None:
    if not portrait.reliance:
        return None
    values = np.array(list(portrait.reliance.values()))
    axes = (figure := canvas(0.7 + 0.24 * len(values))).subplots()
    matrix(axes, values, list(portrait.reliance), list(map(str, range(values.shape[1]))))
    axes.set_xlabel("code")
    return figure


def _traversals(portrait: Portrait) -> Figure | None:
    if not (every := portrait.traversals):
        return None
    if every[0].frames:
        figure, panels = small_multiples(len(every), 1, 0.65)
        for axes, each in zip(panels, every, strict=True):
            axes.imshow(np.concatenate(np.array(each.frames, np.uint8), axis=1), interpolation="none")
            axes.set(xticks=[], yticks=[], ylabel=f"code {each.code}")
        return figure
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


OF_THE_CODES = (_codes, _features, _traversals)
