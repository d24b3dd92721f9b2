"""`compare`, and what it returns."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core._utils.files import write_whole
from pairsmith.search.results.comparing import formats
from pairsmith.search.results.comparing.formats import Searches, pair_rows
from pairsmith.search.results.summarising import summarise
from pairsmith.search.results.summary import Summary
from pairsmith.search.state.folder import distinct_names, search_folder
from pairsmith.search.state.plan import METRIC_CODE
from pairsmith.search.state.record import Record

if TYPE_CHECKING:
    import pandas as pd

#: A folder, or a `Result`, which stands for its folder.
Search = str | os.PathLike[str]
FIGURE_FORMATS = ("pdf", "svg", "png")


class Comparison:
    """Several searches side by side, as `compare` returns them."""

    def __init__(self, searches: Searches, labels: Mapping[str, str]) -> None:
        self._searches, self._rows = searches, pair_rows(searches, labels)

    def table(self, format: str = "table") -> str:
        """Return it as "table", "json", "csv", "markdown" or "latex". Another format raises InputError."""
        return formats.render(self._searches, self._rows, format)

    def figure(self, to: str | os.PathLike[str]) -> Path:
        """Draw it into a .pdf, .svg or .png file, and return that path. Another ending raises InputError."""
        from pairsmith.search.results.comparing.figure import draw

        path = Path(to).expanduser()
        if (format := path.suffix[1:].lower()) not in FIGURE_FORMATS or path.is_dir():
            raise InputError(f"A figure's name must end in .pdf, .svg or .png, unlike '{to}'.")
        write_whole(path, draw(self._searches, self._rows, format))
        return path

    def to_dataframe(self) -> "pd.DataFrame":
        """Return a row for each pair and baseline, with the columns of the CSV."""
        import pandas as pd

        return pd.DataFrame(formats.records(self._searches, self._rows))

    def __repr__(self) -> str:
        return self.table()

    def _repr_markdown_(self) -> str:
        return self.table("markdown")


def _opened(search: object) -> Summary:
    if not isinstance(search, str | os.PathLike):
        raise InputError(f"A search to compare is a folder or a Result, not {type(search).__name__}.")
    return summarise(Record(search_folder(search)).history, os.fspath(search))


def _protocol(summary: Summary) -> str:
    protocol = f"{summary.protocol} test {summary.shown.title}"
    return f"{protocol}, where {summary.plan.outdated}" if summary.plan.outdated else protocol


def _require_comparable(searches: Searches) -> None:
    def require_one(values: list[str], difference: str, fix: str) -> None:
        if len(set(values)) > 1:
            each = listing(f"{name}: {value}" for name, value in zip(searches, values, strict=True))
            raise InputError(f"These searches {difference} ({each}). Compare those that agree, or search again {fix}.")

    for name, summary in searches.items():
        if not summary.estimates:
            raise InputError(
                f"'{name}' has no test scores, as none of its pairs has been retrained on fresh seeds. "
                "Run it to its end, with --confirm-seeds above 0."
            )
    plans = [summary.plan for summary in searches.values()]
    require_one([plan.metric for plan in plans], "maximised different metrics", "with one --metric")
    functions = [plan.code.get(METRIC_CODE, "built in") for plan in plans]
    require_one(functions, "had different code for their metric", "with one function")
    protocols = [_protocol(summary) for summary in searches.values()]
    require_one(protocols, "were scored by different protocols", "the older ones with this release")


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
    given = [searches] if isinstance(searches, str | os.PathLike) else searches
    summaries = [_opened(each) for each in (given.values() if isinstance(given, Mapping) else given)]
    folders = [Path(each.folder).expanduser().resolve() for each in summaries]
    if not folders or len(set(folders)) < len(folders):
        raise InputError("Give one or more searches to compare, each of them once.")
    if isinstance(given, Mapping):
        names = [str(name) for name in given]
    else:
        names = [each.plan.data.name for each in summaries if each.plan.data.source]
    if len(set(names)) < len(folders):
        names = distinct_names(folders)
    by_name = dict(zip(names, summaries, strict=True))
    _require_comparable(by_name)
    return Comparison(by_name, {str(key): str(text) for key, text in (labels or {}).items()})
