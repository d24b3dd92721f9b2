"""The look that all figures share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib

INK, ACCENT, MUTED = "#1c2733", "#1f5fa8", "#b4bcc6"
COLOURS = (ACCENT, "#d9730d", "#1a9170", "#b8478f", "#7a5cc2", "#8a6d1f")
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
