"""Clears up after a search, even one that was killed: `cleanup.py FOLDER`.

Ray's agents outlive a killed driver by a minute, and its temporary folder for good. This waits for its standard
input to close, then ends the Ray that was started in the folder, if any, and removes the folder.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

SECONDS_BETWEEN_CHECKS = 5.0
# Ray's sockets lie in its temporary folder, and a socket's path holds 107 bytes.
LONGEST_TEMP_PATH = 25


@contextmanager
def temporary_folder() -> Iterator[str]:
    """A temporary folder with a short path, which goes however this process ends."""
    parent = os.environ.get("RAY_TMPDIR", tempfile.gettempdir())
    folder = tempfile.mkdtemp(prefix="ps", dir=parent if len(parent.encode()) <= LONGEST_TEMP_PATH else "/tmp")
    cleaner = subprocess.Popen(
        # By its path, which takes no time to import.
        [sys.executable, "-P", __file__, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield folder
    finally:
        # A byte as well as the close: a process forked meanwhile may hold the pipe open too.
        cleaner.communicate(b"\n")
        shutil.rmtree(folder, ignore_errors=True)


def _ray_of(folder: str) -> set[psutil.Process]:
    """Ray's programs name their temporary folder in their arguments. Workers rename themselves, but are children."""
    found = set()
    for process in psutil.process_iter(["cmdline"]):
        words = process.info["cmdline"] or []
        if any("/ray/" in word for word in words[:3]) and any(f"{folder}/" in word for word in words):
            with suppress(psutil.Error):
                found |= {process, *process.children(recursive=True)}
    return found


def main(folder: str) -> None:
    # Slurm signals every process of a job, and this one must outlast the others.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    ended = threading.Event()

    def wait_for_end() -> None:
        os.read(sys.stdin.fileno(), 1)
        ended.set()

    threading.Thread(target=wait_for_end, daemon=True).start()
    # Noted while their parents live. psutil never signals a later process with the same id.
    family: set[psutil.Process] = set()
    while not ended.wait(SECONDS_BETWEEN_CHECKS):
        family = {process for process in family if process.is_running()} | _ray_of(folder)
    # Twice, as Ray may have been starting another.
    for _ in range(2):
        if not (family := {process for process in family if process.is_running()} | _ray_of(folder)):
            break
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(list(family), timeout=0.3)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
