"""The suite's data sets. benchmarks/README.md says where each is published."""

import os
from pathlib import Path

import pairsmith as ps

FOLDER = Path(os.environ.get("PAIRSMITH_DATA", "data"))
FILES = ("icebeem_tcl_l4", "gas_drift", "samson", "sarcos", "pendulum", "imu_orientation", "rat_place")
SUITE = ("light_tunnel", *FILES)
TUNNEL = {
    "observations": "current,ir_1,ir_2,ir_3,vis_1,vis_2,vis_3,angle_1,angle_2",
    "factors": "red,green,blue,pol_1,pol_2",
    "domain": "@file",
}


def read(name: str, folder: Path) -> ps.Data:
    """A simulator, or a data set in `folder`, which holds light_tunnel/ and suite/."""
    if name.startswith("sim:"):
        return ps.read_data(name)
    if name == "light_tunnel":
        return ps.read_data(folder / name, **TUNNEL)
    return ps.read_data(folder / "suite" / f"{name}.npz")
