"""What a finished search leaves for people and for MLflow: its report, and its winner as a program."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path

from pairsmith.core._utils.files import write_whole
from pairsmith.core.data.dataset import Data
from pairsmith.search.results.report.codes import describe_codes
from pairsmith.search.results.report.page import write_report
from pairsmith.search.results.summarising import summarise
from pairsmith.search.state.folder import REPORT, description_path, program_path
from pairsmith.search.state.history import History
from pairsmith.trials.export import programs
from pairsmith.trials.export.representation import Representation


def _keep(path: Path, make: Callable[[], bytes], loss: str, warn: Callable[[str], None]) -> None:
    """Write `path` in place of an earlier winner's. The result stands without it."""
    if path.exists():
        return
    try:
        content = make()
    except Exception as error:
        warn(f"{loss}: {(str(error).strip() or repr(error)).splitlines()[0]}")
        return
    for earlier in path.parent.glob(f"*{path.suffix}"):
        earlier.unlink()
    write_whole(path, content)


def _program(model: Representation) -> bytes:
    return programs.image_program(model.module, model.backbone) if model.backbone else programs.program(model.module)


def publish(
    history: History, folder: Path, load: Callable[[], Representation], warn: Callable[[str], None], data: Data
) -> None:
    """Write whatever the folder lacks or has from an earlier result. `load` returns the winner's model."""
    winner, changed, best = cache(load), history.updated + 0.01, summarise(history).best
    if best and best.run:
        # A user's encoder may be beyond torch.export.
        loss = "The winner cannot be exported, so MLflow gets no model"
        _keep(program_path(folder, best.run), lambda: _program(winner()), loss, warn)
        if not (path := description_path(folder, best.run)).exists():
            loss, changed = "The report cannot show what the winner's codes mean", math.inf
            _keep(path, lambda: describe_codes(winner(), data).model_dump_json().encode(), loss, warn)
    if not (folder / REPORT).exists() or (folder / REPORT).stat().st_mtime < changed:
        write_report(history, folder)
