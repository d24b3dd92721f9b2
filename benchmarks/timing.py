"""Reading times, ratios with their spread, and the Markdown that benchmarks print."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np


def events(folder: Path) -> list[dict[str, Any]]:
    """The whole lines of a search's record, which may be running or not yet begun."""
    record = folder / "record.jsonl"
    return [json.loads(line) for line in record.read_text().split("\n")[:-1]] if record.exists() else []


def spread(values: Sequence[float] | np.ndarray, form: str = ".2f") -> str:
    """The median, and the least and the greatest."""
    return f"{np.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")
