"""The look that all figures share. The report's are narrow, so that each reads on a phone."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pairsmith.core._utils.errors import printable

INK, ACCENT, MUTED = "#1c2733", "#1f5fa8", "#b4bcc6"
COLOURS = (ACCENT, "#d9730d", "#1a9170", "#b8478f", "#7a5cc2", "#8a6d1f")
WIDTH = 4.4
MOST_NUMBERED = 8
STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "font.family": "sans-serif",
    "svg.fonttype": "none",
    "svg.hashsalt": "pairsmith",
    "pdf.fonttype": 42,
    # Users' names are text, whatever dollar signs they hold.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
}


@contextmanager
def styled() -> Iterator[None]:
    # Glyphs that matplotlib's font lacks are left to the browser.
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore"):
        yield


def canvas(height: float) -> Figure:
    return Figure((WIDTH, height), layout="constrained")


def small_multiples(
    count: int, columns: int, height: float, beside: float = 0, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its `count` panels of this `height`, with `beside` inches to spare."""
    rows = math.ceil(count / columns)
    figure = canvas(rows * height + beside)
    panels = list(figure.subplots(rows, min(columns, count), squeeze=False, **sharing).flat)
    for unused in panels[count:]:
        unused.remove()
    return figure, panels[:count]


def short(name: str, most: int = 44) -> str:
    return printable(name if len(name) <= most else f"{name[: most - 1]}…")


def matrix(axes: Axes, values: np.ndarray, rows: list[str], columns: list[str]) -> None:
    """Draw `values` shaded from 0 to 1, or to the highest value in a column that goes beyond."""
    shades = values / np.maximum(values.max(0), 1)
    axes.imshow(shades, vmin=0, vmax=1, cmap="Blues", aspect="auto", interpolation="none")
    numbered = len(columns) <= MOST_NUMBERED and len(rows) <= 2 * MOST_NUMBERED
    axes.set_yticks(range(len(rows)), [short(name, 20) for name in rows], fontsize=None if numbered else 8)
    axes.set_xticks(range(len(columns)), columns, fontsize=None if len(columns) <= 2 * MOST_NUMBERED else 6)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(values) if numbered else ():
        colour = "white" if shades[row, column] > 0.55 else INK
        axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour, fontsize=8.5)
