"""The record: an append-only file of events, from which everything else is derived."""

import json
import os
import time
import zlib
from pathlib import Path
from typing import Any

from pairsmith.core._utils.errors import InputError
from pairsmith.core._utils.files import write_whole
from pairsmith.search.state.history import Event, History
from pairsmith.search.state.plan import Plan
from pairsmith.spaces import migration
from pairsmith.spaces.documents import require_version

RECORD = "record.jsonl"


def _checksum(event: Event, previous: int) -> int:
    """Chained through the lines before, so that a removed line shows as well as a changed one."""
    return zlib.crc32(json.dumps(event, allow_nan=False).encode(), previous)


def _line(event: Event, previous: int) -> bytes:
    return json.dumps(event | {"check": _checksum(event, previous)}).encode() + b"\n"


class Record:
    """Follows a record. Only the process that holds the folder's lock may `append`."""

    history: History

    def __init__(self, folder: Path) -> None:
        self.path = folder / RECORD
        self._offset = self._lines = self._check = 0
        self.refresh()
        if not self._lines:
            raise self._damaged()

    @classmethod
    def create(cls, folder: Path, plan: Plan) -> "Record":
        header = {"event": "search", "format_version": migration.FORMAT, "time": time.time()}
        write_whole(folder / RECORD, _line(header | {"plan": plan.model_dump(mode="json")}, 0))
        return cls(folder)

    def _damaged(self) -> InputError:
        return InputError(
            f"{self.path} is damaged at line {self._lines + 1}. Restore it from a copy, "
            + ("or delete that line and those after it to go on from there." if self._lines else "or start anew.")
        )

    def refresh(self) -> None:
        """Take in what has been appended since the last look."""
        with self.path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                # What follows the last newline is being written, or was torn by a crash.
                if not line.endswith(b"\n"):
                    break
                try:
                    self._take(json.loads(line))
                except InputError:
                    raise
                except (ValueError, LookupError, AttributeError, TypeError):
                    raise self._damaged() from None
                self._offset, self._lines = self._offset + len(line), self._lines + 1

    def _take(self, event: Event) -> None:
        if not self._lines:
            require_version(event.get("format_version"), migration.FORMAT, self.path)
            self._header = event
        check = event.pop("check")
        if check != _checksum(event, self._check):
            raise self._damaged()
        event = migration.event(event, self._header)
        if self._lines:
            self.history.apply(event)
        else:
            self.history = History(event)
        self._check = check

    def append(self, name: str, /, **fields: Any) -> None:
        line = _line({"event": name, "time": time.time(), **fields}, self._check)
        with self.path.open("r+b") as file:
            file.truncate(self._offset)
            file.seek(self._offset)
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self.refresh()
