"""What a finished search leaves for people and for MLflow: its report, and its winner as a program."""

from collections.abc import Callable
from pathlib import Path

from pairsmith.core._utils.files import write_whole
from pairsmith.search.results.report.page import write_report
from pairsmith.search.results.result import Result
from pairsmith.search.results.standings import winning_run
from pairsmith.search.state.folder import REPORT, program_path
from pairsmith.search.state.history import History
from pairsmith.trials import export


def publish(history: History, folder: Path, result: Result, warn: Callable[[str], None]) -> None:
    run = winning_run(history)
    if run and not (path := program_path(folder, run.name)).exists():
        try:
            model = result.best.load()
            program = (
                export.image_program(model.module, model.backbone) if model.backbone else export.program(model.module)
            )
        except Exception as error:
            # The result stands without it, and a user's encoder may be beyond torch.export.
            warn(f"The winner cannot be exported, so MLflow gets no model: {str(error).strip().splitlines()[0]}")
        else:
            for earlier in path.parent.glob("*.pt2"):
                earlier.unlink()
            write_whole(path, program)
    if not (folder / REPORT).exists() or (folder / REPORT).stat().st_mtime < history.updated + 0.01:
        write_report(history, folder)
