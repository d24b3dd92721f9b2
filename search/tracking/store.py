"""The SQLite store in a search folder."""

import sqlite3
import tempfile
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path

from pairsmith.core._utils.files import cache_folder, write_whole

DATABASE = "mlflow.db"
ARTIFACTS = "mlflow-artifacts"
EXPERIMENT = "pairsmith"


def sqlite_uri(database: Path) -> str:
    # SQLAlchemy unquotes the path, and would end it at a question mark.
    return "sqlite:///" + str(database.resolve()).replace("%", "%25").replace("?", "%3F")


def artifact_root(folder: Path, server: str) -> Path | None:
    """Where artifacts go. A server decides for itself; a bare database would use the working directory."""
    if server.startswith("sqlite:///"):
        return Path(server.removeprefix("sqlite:///")).parent / ARTIFACTS
    return None if server else folder / ARTIFACTS


def _empty_store() -> bytes:
    """A new store's bytes. Its migrations take seconds, so the result is cached for each MLflow version."""
    cached = cache_folder() / f"mlflow-{version('mlflow')}.db"
    with suppress(OSError):
        return cached.read_bytes()
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with tempfile.TemporaryDirectory() as scratch:
        database = Path(scratch) / DATABASE
        SqlAlchemyStore(sqlite_uri(database), str(Path(scratch) / ARTIFACTS)).engine.dispose()
        content = database.read_bytes()
    with suppress(OSError):
        write_whole(cached, content)
    return content


def open_store(folder: Path) -> str:
    """The URI of the folder's store, which is created whole or not at all, and pointed at its artifacts."""
    database = folder / DATABASE
    if not database.exists():
        write_whole(database, _empty_store())
    try:
        _point_at_artifacts(database, folder)
    except sqlite3.DatabaseError as error:
        raise OSError(f"{database} cannot be opened ({error}). Delete it: it is rebuilt from the record.") from None
    return sqlite_uri(database)


def _point_at_artifacts(database: Path, folder: Path) -> None:
    root = (folder / ARTIFACTS).resolve().as_uri()
    # MLflow stores absolute artifact paths and has no call to change them, but a folder may move.
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        for table, column in (
            ("experiments", "artifact_location"),
            ("runs", "artifact_uri"),
            ("logged_models", "artifact_location"),
        ):
            for row, location in connection.execute(f"SELECT rowid, {column} FROM {table}").fetchall():
                _, found, rest = location.rpartition(f"/{ARTIFACTS}")
                if found and location != root + rest:
                    connection.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (root + rest, row))
