"""All that a search's folder holds for its readers."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from pairsmith.search.results.description import CodeDescription
from pairsmith.search.results.summarising import summarise
from pairsmith.search.results.summary import Summary
from pairsmith.search.state.folder import description_path
from pairsmith.search.state.history import History


@dataclass(frozen=True)
class Subject:
    """What answers and figures draw on: the record, its summary, and the description of the winner's codes."""

    history: History
    summary: Summary
    codes: CodeDescription

    @classmethod
    def of(cls, history: History, folder: Path) -> "Subject":
        """Suggested commands name `folder` as it is given here."""
        summary, codes = summarise(history, str(folder)), CodeDescription()
        if summary.best and summary.best.run and (path := description_path(folder, summary.best.run)).is_file():
            with suppress(OSError, ValidationError):
                codes = CodeDescription.model_validate_json(path.read_bytes())
        return cls(history, summary, codes)
