"""A comparison as text."""

from collections.abc import Callable
from typing import Any

from pairsmith.search.results import markup, wording
from pairsmith.search.results.comparing.grid import Cell, Grid
from pairsmith.search.results.markup import Rows

ABSENT = "–"


def _mean(cell: Cell | None) -> str:
    if cell is None or cell.test_metric is None:
        return cell.status if cell else ABSENT
    return f"{cell.test_metric:.3f}"


def _small_print(cell: Cell | None) -> str:
    if cell is None or cell.test_metric is None:
        return ""
    return " ".join([f"({wording.span(cell.interval)})"] * bool(cell.interval) + ["supervised"] * cell.supervised)


def _whole(cell: Cell | None) -> str:
    return f"{_mean(cell)} {_small_print(cell)}".rstrip()


def _layout(
    grid: Grid, text: Callable[[Cell | None], str] = _whole
) -> tuple[list[str], Rows, Rows, set[tuple[int, int]]]:
    """The header, the pairs, the baselines, and the cell of each search's winner."""
    names = [column.name for column in grid.searches]
    rows = [
        [row.name, *(text(row.cells.get(name)) for name in names), f"{row.mean_rank:.2f}" if row.mean_rank else ""]
        for row in grid.pairs
    ]
    baselines = [
        [title, *(f"{scores[name]:.3f}" if name in scores else ABSENT for name in names), ""]
        for title, scores in grid.baselines.items()
    ]
    winners = {
        (down, 1 + names.index(name))
        for down, row in enumerate(grid.pairs)
        for name, cell in row.cells.items()
        if cell.rank == 1
    }
    return ["Pair", *names, "Mean rank"], rows, baselines, winners


def _key(grid: Grid, mark: str) -> list[str]:
    counts = [str(column.confirm_seeds) for column in grid.searches]
    seeds = wording.counted(int(counts[0]), "fresh seed") if len({*counts}) == 1 else f"{', '.join(counts)} fresh seeds"
    return [
        f"Test {grid.title} ({grid.protocol} protocol): mean and 95% interval over {seeds}.",
        f"{mark}: each search's winner. It and the ranks are by validation data, not by these test scores.",
    ]


def terminal(grid: Grid) -> str:
    header, rows, baselines, winners = _layout(grid)
    for down, across in winners:
        rows[down][across] += " *"
    return f"{markup.aligned([header, *rows, *baselines])}\n\n{markup.wrapped(_key(grid, '*') + grid.notes)}"


def markdown(grid: Grid) -> str:
    header, rows, baselines, winners = _layout(grid)
    after = map(markup.markdown_text, _key(grid, "Bold") + grid.notes)
    return "\n\n".join([markup.markdown(header, rows + baselines, winners), *after])


def latex(grid: Grid) -> str:
    """Intervals stand under their means, or three data sets would not fit across a page."""
    beneath = [["", *(_small_print(row.cells.get(each.name)) for each in grid.searches), ""] for row in grid.pairs]
    return markup.latex(*_layout(grid, _mean), _key(grid, "Bold"), grid.notes, beneath)


def records(grid: Grid) -> list[dict[str, Any]]:
    """One for each pair and baseline, with the columns `<search>.<value>`."""
    found = []
    for row in grid.pairs:
        record: dict[str, Any] = {"name": row.name, "kind": "pair", "task": row.task, "constraint": row.constraint}
        record |= {"metric": grid.metric, "mean_rank": row.mean_rank}
        for name in (column.name for column in grid.searches):
            cell = row.cells.get(name) or Cell(status="absent")
            low, high = cell.interval or (None, None)
            values: dict[str, Any] = {
                "test_metric": cell.test_metric,
                "interval_low": low,
                "interval_high": high,
                "rank": cell.rank,
            }
            values |= {"status": "supervised" if cell.supervised else cell.status}
            record |= {f"{name}.{key}": value for key, value in values.items()}
        found.append(record)
    return found + [
        {"name": title, "kind": "baseline" if title.startswith("baseline") else "upper-bound", "metric": grid.metric}
        | {f"{name}.test_metric": score for name, score in scores.items()}
        for title, scores in grid.baselines.items()
    ]


FORMATS: dict[str, Callable[[Grid], str]] = {
    "table": terminal,
    "json": lambda grid: grid.model_dump_json(indent=2),
    "csv": lambda grid: markup.delimited(records(grid)),
    "markdown": markdown,
    "latex": latex,
}
