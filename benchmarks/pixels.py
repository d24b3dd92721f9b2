"""The pendulum as flat rows, as pixels and through a frozen backbone, at one small budget.

python benchmarks/pixels.py [OUT]
"""

import sys
import time
from pathlib import Path

import numpy as np
from suite_data import FOLDER

import pairsmith as ps

BUDGET = {"trials": 6, "steps": 300, "confirm_seeds": 3, "backend": "local", "progress": False}

if __name__ == "__main__":
    out, file = Path(sys.argv[1] if sys.argv[1:] else "runs/pixels"), np.load(FOLDER / "suite" / "pendulum.npz")
    images = (file["x"] * 255).round().astype(np.uint8).reshape(-1, 32, 32, 1)
    for name, x, backbone in (("flat", file["x"], None), ("pixels", images, "none"), ("resnet18", images, None)):
        began, data = time.process_time(), ps.Data.from_arrays(x, file["factors"], backbone=backbone)
        result = ps.tune(data, ps.Space(["reconstruction", "neighbours"], "kl"), out=out / name, **BUDGET)
        print(f"{name}: {time.process_time() - began:.0f} core-seconds\n{result.table()}\n", flush=True)
