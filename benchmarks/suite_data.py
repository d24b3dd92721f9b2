"""The suite's data sets. benchmarks/README.md says where each is published."""

import os
from pathlib import Path

import pairsmith as ps
from pairsmith.core.datasets.scenes.writing import write_scene

FOLDER = Path(os.environ.get("PAIRSMITH_DATA", "data"))
FILES = ("icebeem_tcl_l4", "gas_drift", "samson", "sarcos", "pendulum", "imu_orientation", "rat_place")
SUITE = ("light_tunnel", *FILES, "ble")
TUNNEL = {
    "observations": "current,ir_1,ir_2,ir_3,vis_1,vis_2,vis_3,angle_1,angle_2",
    "factors": "red,green,blue,pol_1,pol_2",
    "domain": "@file",
}
BLE = {"observations": "rssi_*", "factors": "x,y", "time": "ts", "window": 4}
SPRITES = {"periodic": "3=1", "categorical": "5"}
PIXELS = {
    "sprites": SPRITES,
    "sprites_pairs": SPRITES,
    "pong": {"periodic": "2=6.283185"},
    "kitti_masks": {},
    "yaleb": {},
}
SCENES = {"slope": {"count": 2000}, "arm": {"count": 600, "cameras": 1}}
# One frame from the front shows neither speeds, nor the wrist's turn, nor which object is listed first.
VISIBLE = {"arm": "joint_pos0,joint_pos1,joint_pos2,joint_pos3,eef_pos0,eef_pos1,eef_pos2"}


def read_scene(name: str, **options: str) -> ps.Data:
    """Return a stand-in scene, which is rendered on first use."""
    folder = Path("runs/scenes") / name
    if not any(folder.glob("[!.]*")):
        write_scene(name, folder, **SCENES[name])
    return ps.read_data(folder, score=VISIBLE.get(name), **options)


def read(name: str, folder: Path) -> ps.Data:
    """Return a simulator, a scene, or a data set in `folder`, which holds light_tunnel/, ble/, suite/ and pixels/."""
    if name.startswith("sim:"):
        return ps.read_data(name)
    if name in SCENES:
        return read_scene(name, backbone="none")
    if name in PIXELS:
        return ps.read_data(folder / "pixels" / f"{name}.npz", backbone="none", **PIXELS[name])
    if name == "light_tunnel":
        return ps.read_data(folder / name, **TUNNEL)
    if name == "ble":
        return ps.read_data(folder / name / "calibration.csv", **BLE)
    return ps.read_data(folder / "suite" / f"{name}.npz")
