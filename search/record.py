"""The record: an append-only file of events, from which everything else is derived."""

import json
import os
import time
import zlib
from pathlib import Path
from typing import Any

from pairsmith.core.errors import InputError
from pairsmith.core.files import write_whole
from pairsmith.search.history import Event, History
from pairsmith.search.plan import Plan
from pairsmith.spaces.documents import require_version

RECORD = "record.jsonl"
RECORD_FORMAT = 1


def _checksum(event: Event, previous: int) -> int:
    """Chained through the lines before, so that a removed line shows as well as a changed one."""
    return zlib.crc32(json.dumps(event, allow_nan=False).encode(), previous)


def _line(event: Event, previous: int) -> bytes:
    return json.dumps(event | {"check": _checksum(event, previous)}).encode() + b"\n"


class Record:
    """Follows a record. Only the process that holds the folder's lock may `append`."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / RECORD
        self._offset = self._lines = self._check = 0
        events = self._new_events()
        if not events:
            raise self._damaged()
        self.history = History(events[0])
        for event in events[1:]:
            self.history.apply(event)

    @classmethod
    def create(cls, folder: Path, plan: Plan) -> "Record":
        header = {"event": "search", "format_version": RECORD_FORMAT, "time": time.time()}
        write_whole(folder / RECORD, _line(header | {"plan": plan.model_dump(mode="json")}, 0))
        return cls(folder)

    def _damaged(self) -> InputError:
        return InputError(
            f"{self.path} is damaged at line {self._lines + 1}. Restore it from a copy, "
            + ("or delete that line and those after it to go on from there." if self._lines else "or start anew.")
        )

    def _new_events(self) -> list[Event]:
        with self.path.open("rb") as file:
            file.seek(self._offset)
            # What follows the last newline is being written, or was torn by a crash.
            *lines, _ = file.read().split(b"\n")
        events = []
        for line in lines:
            try:
                event = json.loads(line)
                if not self._lines:
                    require_version(event.get("format_version"), RECORD_FORMAT, self.path)
                check = event.pop("check")
                intact = check == _checksum(event, self._check)
            except InputError:
                raise
            except (ValueError, KeyError, AttributeError, TypeError):
                intact = False
            if not intact:
                raise self._damaged()
            events.append(event)
            self._offset, self._lines, self._check = self._offset + len(line) + 1, self._lines + 1, check
        return events

    def refresh(self) -> None:
        """Take in what has been appended since the last look."""
        for event in self._new_events():
            self.history.apply(event)

    def append(self, name: str, /, **fields: Any) -> None:
        line = _line({"event": name, "time": time.time(), **fields}, self._check)
        with self.path.open("r+b") as file:
            file.truncate(self._offset)
            file.seek(self._offset)
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self.refresh()
