"""Features on disk: one SQLite file for each backbone, with a row for each picture and alteration."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

import numpy as np

from pairsmith.core._utils.errors import InputError
from pairsmith.core._utils.files import cache_folder

CACHE_FORMAT = 1
SECONDS_FOR_A_LOCK = 120


class Cache:
    """An entry is a hash of the decoded picture, and its features."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, pixels BLOB, features BLOB)")

    def get(self, key: bytes) -> tuple[bytes, np.ndarray] | None:
        row = self._connection.execute("SELECT pixels, features FROM features WHERE key = ?", (key,)).fetchone()
        return row and (row[0], np.frombuffer(row[1], "<f4"))

    def put(self, entries: Iterable[tuple[bytes, bytes, np.ndarray]]) -> None:
        """Store all of `entries` or, after a kill, none."""
        rows = [(key, pixels, features.astype("<f4").tobytes()) for key, pixels, features in entries]
        with self._connection:
            self._connection.executemany("INSERT OR IGNORE INTO features VALUES (?, ?, ?)", rows)


@contextmanager
def opened(backbone: str) -> Iterator[Cache]:
    path = cache_folder() / f"features-v{CACHE_FORMAT}" / f"{backbone}.sqlite"
    elsewhere = "set PAIRSMITH_CACHE to a folder with room that you can write to"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the feature cache '{path.parent}' ({error.strerror}): {elsewhere}.") from None
    try:
        with closing(sqlite3.connect(path, timeout=SECONDS_FOR_A_LOCK)) as connection:
            yield Cache(connection)
    except sqlite3.DatabaseError as error:
        raise InputError(f"Cannot use the feature cache '{path}' ({error}). Delete it, or {elsewhere}.") from None
