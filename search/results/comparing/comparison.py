"""`compare`, and what it returns."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core._utils.files import write_whole
from pairsmith.search.results.comparing import formats
from pairsmith.search.results.comparing.grid import Grid, make_grid
from pairsmith.search.results.result import Result
from pairsmith.search.results.summarising import summarise
from pairsmith.search.state.folder import distinct_names, search_folder
from pairsmith.search.state.record import Record

if TYPE_CHECKING:
    import pandas as pd

Search = Result | str | os.PathLike[str]
FIGURE_FORMATS = ("pdf", "svg", "png")


class Comparison:
    """Several searches side by side, as `compare` returns them."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid

    def table(self, format: str = "table") -> str:
        """The comparison as "table", "json", "csv", "markdown" or "latex". Another format raises InputError."""
        if format not in formats.FORMATS:
            raise unknown("format", format, formats.FORMATS)
        return formats.FORMATS[format](self._grid)

    def figure(self, to: str | os.PathLike[str]) -> Path:
        """Draw it into a .pdf, .svg or .png file, and return that path. Another ending raises InputError."""
        from pairsmith.search.results.comparing.figure import draw

        path = Path(to).expanduser()
        if (format := path.suffix[1:].lower()) not in FIGURE_FORMATS or path.is_dir():
            raise InputError(f"A figure's name must end in .pdf, .svg or .png, unlike '{to}'.")
        write_whole(path, draw(self._grid, format))
        return path

    def to_dataframe(self) -> "pd.DataFrame":
        """A row for each pair and baseline, with the columns of the CSV."""
        import pandas as pd

        return pd.DataFrame(formats.records(self._grid))

    def __repr__(self) -> str:
        return self.table()

    def _repr_markdown_(self) -> str:
        return self.table("markdown")


def _folder(search: object) -> Path:
    if not isinstance(search, Result | str | os.PathLike):
        raise InputError(f"A search to compare is a folder or a Result, not {type(search).__name__}.")
    return search.folder if isinstance(search, Result) else search_folder(search)


def compare(
    searches: Iterable[Search] | Mapping[str, Search], *, labels: Mapping[str, str] | None = None
) -> Comparison:
    """Put searches into one table: each pair's test score on each data set, its mean rank, and the baselines.

    Args:
        searches: Search folders or `Result`s. A mapping's keys name the columns, which otherwise take the data's
            names, or the folders' where those repeat.
        labels: What to call a pair (`"masked:kl"`), a task or a constraint.

    Returns:
        A `Comparison`, which gives tables, a figure and a data frame.

    Raises:
        InputError: If the searches differ in metric or protocol, one has no test scores, or a label names nothing.
    """
    given = [searches] if isinstance(searches, Result | str | os.PathLike) else searches
    folders = [_folder(each) for each in (given.values() if isinstance(given, Mapping) else given)]
    if not folders or len({folder.resolve() for folder in folders}) < len(folders):
        raise InputError("Give one or more searches to compare, each of them once.")
    histories = [Record(folder).history for folder in folders]
    names = [*map(str, given)] if isinstance(given, Mapping) else [each.plan.data.name for each in histories]
    if len({*names}) < len(names) or not (
        isinstance(given, Mapping) or all(each.plan.data.source for each in histories)
    ):
        names = distinct_names(folders)
    found = zip(names, histories, folders, strict=True)
    columns = {name: (history.plan, summarise(history, str(folder))) for name, history, folder in found}
    return Comparison(make_grid(columns, {str(key): str(text) for key, text in (labels or {}).items()}))
