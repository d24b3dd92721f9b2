"""Time and memory of reading files, beside pandas and as files grow. Prints figures for README.md.

python benchmarks/reading.py [csv] [growth]
"""

import gzip
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import scipy.io
from timing import heading, row, spread

from pairsmith import read_data

ROUNDS = 3
#: Rows, columns and how numbers are written.
TABLES = {
    "40 columns of 17 digits": (272_000, 40, None),
    "40 columns of 6 digits": (582_000, 40, "%.6g"),
    "25,000 columns, 60 rows": (60, 25_000, "%.6g"),
}


def apart(work: Callable[..., Any], *arguments: object) -> Any:
    """Return what `work` gives in a fresh process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def cost(path: Path, by_pandas: bool = False) -> tuple[float, float]:
    """Return the core-seconds, and the peak of the whole process in MB."""
    # Neither side pays for its imports.
    read_data(pd.DataFrame(np.eye(2)))
    began = time.process_time()
    pd.read_csv(path) if by_pandas else read_data(path, factors="c0")
    return time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def write(path: Path, rows: int, columns: int, form: str | None = "%.6g") -> None:
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns))).add_prefix("c")
    arrays = {"x": frame.to_numpy()[:, 1:], "c0": frame["c0"].to_numpy()}
    if path.suffix == ".csv":
        frame.to_csv(path, index=False, float_format=form)
    elif path.suffix == ".gz":
        path.write_bytes(gzip.compress(frame.to_csv(index=False, float_format=form).encode(), 1))
    elif path.suffix == ".xlsx":
        frame.to_excel(path, index=False)
    elif path.suffix == ".mat":
        scipy.io.savemat(path, arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)


def beside_pandas(scratch: Path) -> None:
    heading("CSV file", "MB", "Core-seconds", "Times pandas'", "Peak MB", "Times pandas'")
    for name, size in TABLES.items():
        apart(write, path := scratch / "table.csv", *size)
        ours, theirs = np.array([[apart(cost, path, by) for by in (False, True)] for _ in range(ROUNDS)]).swapaxes(0, 1)
        (seconds, peak), ratios = np.median(ours, axis=0), (ours / theirs).T
        row(name, path.stat().st_size // 10**6, f"{seconds:.1f}", spread(ratios[0]), f"{peak:.0f}", spread(ratios[1]))


def growth(scratch: Path) -> None:
    heading("File", "Rows × columns", "Ten times the", "Time grows", "Peak memory grows")
    for suffix, rows, columns, longer in [
        (".csv", 50_000, 40, True),
        (".csv", 60, 2_500, False),
        (".csv.gz", 20_000, 40, True),
        (".xlsx", 1_000, 40, True),
        (".h5", 50_000, 40, True),
        (".mat", 50_000, 40, True),
    ]:
        found = []
        for size in ((rows, columns), (10 * rows, columns) if longer else (rows, 10 * columns)):
            apart(write, path := scratch / f"data{suffix}", *size)
            found.append(np.median([apart(cost, path) for _ in range(ROUNDS)], axis=0))
        row(
            suffix,
            f"{rows:,} × {columns:,}",
            "rows" if longer else "columns",
            *(f"{r:.1f}×" for r in found[1] / found[0]),
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("csv", "growth"):
        with tempfile.TemporaryDirectory() as folder:
            {"csv": beside_pandas, "growth": growth}[part](Path(folder))
