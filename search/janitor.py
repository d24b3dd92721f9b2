"""Clears up after a local Ray, even one whose driver was killed: `janitor.py FOLDER PID...`.

Ray's agents outlive a killed driver by a minute, and its temporary folder for good. This waits for its
standard input to close, then ends the given processes and their children, and removes the folder.
"""

import os
import shutil
import sys
from contextlib import suppress

import psutil


def _with_children(processes: list[psutil.Process]) -> list[psutil.Process]:
    family = list(processes)
    for process in processes:
        with suppress(psutil.Error):
            family += process.children(recursive=True)
    return family


def main(folder: str, pids: list[int]) -> None:
    # Found now, while they are known to be Ray's: psutil never signals a later process with the same id.
    family = _with_children([process for process in psutil.process_iter() if process.pid in pids])
    os.read(sys.stdin.fileno(), 1)
    for process in _with_children(family):
        with suppress(psutil.Error):
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1], [int(pid) for pid in sys.argv[2:]])
