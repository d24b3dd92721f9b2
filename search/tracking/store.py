"""The SQLite store in a search folder."""

import sqlite3
import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from pairsmith.core._utils.files import cache_folder, write_whole
from pairsmith.search.execution.environment import QUIET_MLFLOW, variables
from pairsmith.search.state.history import EXPERIMENT
from pairsmith.search.state.mlflow_internals import ARTIFACTS, DATABASE, point_at_artifacts


def sqlite_uri(database: Path) -> str:
    # SQLAlchemy unquotes the path, and would end it at a question mark.
    return "sqlite:///" + str(database.resolve()).replace("%", "%25").replace("?", "%3F")


def artifact_root(folder: Path, server: str) -> Path | None:
    """Return where artifacts go. A server decides for itself; a bare database would use the working directory."""
    if server.startswith("sqlite:///"):
        return Path(server.removeprefix("sqlite:///")).parent / ARTIFACTS
    return None if server else folder / ARTIFACTS


def _empty_store() -> bytes:
    """Return a new store's bytes. Its migrations take seconds, so they are cached for each MLflow version."""
    cached = cache_folder() / f"mlflow-{version('mlflow')}.db"
    with suppress(OSError):
        return cached.read_bytes()
    with variables(QUIET_MLFLOW), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        from mlflow import MlflowClient

        database = Path(scratch) / DATABASE
        MlflowClient(sqlite_uri(database)).search_experiments()
        # The default experiment would name the working directory, in every folder that is made from this.
        point_at_artifacts(Path(scratch))
        content = database.read_bytes()
    with suppress(OSError):
        write_whole(cached, content)
    return content


def open_store(folder: Path, experiment: str = EXPERIMENT) -> str:
    """Return the URI of the folder's store, which is created whole or not at all, and pointed at its artifacts."""
    database = folder / DATABASE
    if not database.exists():
        write_whole(database, _empty_store())
    try:
        point_at_artifacts(folder, experiment)
    except sqlite3.DatabaseError as error:
        raise OSError(f"{database} cannot be opened ({error}). Delete it: it is rebuilt from the record.") from None
    return sqlite_uri(database)
