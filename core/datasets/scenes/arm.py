"""A seven-joint arm reaches over a table, and pushes aside the objects that it meets."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from pairsmith.core._utils.errors import optional
from pairsmith.core.datasets.scenes.drawing import Camera, Scene, tiles
from pairsmith.core.readers.formats.robotics import CAMERAS, CLIP_FRAMES
from pairsmith.core.readers.formats.robotics_factors import CATEGORY_FILE

# A Panda arm's modified Denavit-Hartenberg parameters: a, d, and the twist in quarter turns.
LINKS = ((0, 0.333, 0), (0, 0, -1), (0, 0.316, 1), (0.0825, 0, 1), (-0.0825, 0.384, -1), (0, 0, 1), (0.088, 0.107, 1))
HOME = np.array([0.0, 0.15, 0.0, -2.1, 0.0, 2.25, 0.8])
REACH = np.array([0.45, 0.22, 0.35, 0.25, 0.5, 0.35, 0.9])
SECONDS_PER_FRAME = 0.25
WIDEST_GRIP = 0.04
PUSH_RADIUS = 0.2
#: Size and colour.
OBJECTS = {
    "book": ((0.2, 0.13, 0.04), (240, 205, 50)),
    "bottle": ((0.06, 0.06, 0.22), (40, 150, 70)),
    "box": ((0.14, 0.09, 0.12), (215, 50, 45)),
    "can": ((0.08, 0.08, 0.12), (50, 100, 220)),
    "carton": ((0.07, 0.11, 0.18), (245, 245, 245)),
    "tray": ((0.22, 0.16, 0.03), (150, 60, 190)),
}
FIXED_CAMERAS = {
    "frontview": Camera((2.0, 0.0, 1.0), (0.35, 0.0, 0.27), 1.55),
    "sideview": Camera((0.35, 1.8, 0.9), (0.35, 0.0, 0.27), 1.55),
    "birdview": Camera((0.4, 0.0, 2.2), (0.4, 0.0, 0.0), 1.6, up=(-1.0, 0.0, 0.0)),
    "agentview": Camera((1.25, 0.0, 1.0), (0.42, 0.0, 0.15), 1.2),
}
States = dict[str, np.ndarray]


def joint_frames(angles: np.ndarray) -> np.ndarray:
    """Each joint's pose as a 4 × 4 matrix. The last is the hand's."""
    poses = [np.eye(4)]
    for (a, d, quarters), angle in zip(LINKS, angles, strict=True):
        c, s, ct, st = np.cos(angle), np.sin(angle), 1 - abs(quarters), quarters
        step = [[c, -s, 0, a], [s * ct, c * ct, -st, -d * st], [s * st, c * st, ct, d * ct], [0, 0, 0, 1]]
        poses.append(poses[-1] @ np.array(step))
    return np.array(poses[1:])


def episode(random: np.random.RandomState) -> tuple[list[str], States]:
    """Joints and grip are damped springs around a goal, each driven by noise of its own."""
    names = random.choice(list(OBJECTS), random.randint(3, 5), replace=False).tolist()
    places = random.uniform((0.3, -0.42), (0.8, 0.42), (len(names), 2))
    headings, heights = random.uniform(0, np.pi, len(names)), [OBJECTS[name][0][2] / 2 for name in names]
    (position, goal), speed = random.uniform(-1, 1, (2, 8)), np.zeros(8)
    steps = []
    for _ in range(CLIP_FRAMES):
        speed = 0.7 * speed + 0.25 * (goal - position) + random.normal(0, 0.3, 8)
        position = position + SECONDS_PER_FRAME * speed
        angles, grip = HOME + REACH * position[:7], np.tanh(position[7])
        hand = joint_frames(angles)[-1]
        away = places - hand[:2, 3]
        push = np.maximum(PUSH_RADIUS - np.linalg.norm(away, axis=1), 0) * (hand[2, 3] < 0.35)
        places, headings = places + 2 * push[:, None] * away, headings + 2 * push
        steps.append(
            {
                "joint_pos": angles,
                "joint_vel": REACH * speed[:7],
                "eef_pos": hand[:3, 3],
                # The hand points down, so its x part stays clear of 0 and can fix the sign.
                "eef_quat": (turn := Rotation.from_matrix(hand[:3, :3]).as_quat()) * np.copysign(1, turn[0]),
                "gripper_qpos": WIDEST_GRIP / 2 * (1 + grip) * np.array([1, -1]),
                "gripper_qvel": WIDEST_GRIP / 2 * (1 - grip**2) * speed[7] * np.array([1, -1]),
                "pos_objects": np.column_stack([places, heights]),
                "rot_objects": Rotation.from_rotvec(headings[:, None] * (0, 0, 1)).as_quat(),
            }
        )
    return names, {key: np.stack([step[key] for step in steps], axis=int("objects" in key)) for key in steps[0]}


TABLE = tiles((-0.25, -0.65), (1.05, 0.65), (5, 5), 0.0)


def build(names: list[str], states: States, step: int) -> tuple[Scene, dict[str, Camera]]:
    scene, poses = Scene((205, 208, 200)), joint_frames(states["joint_pos"][step])
    scene.faces(TABLE, (176, 134, 90), layer=0)
    turns = Rotation.from_quat(states["rot_objects"][:, step]).as_matrix()
    for name, centre, turn in zip(names, states["pos_objects"][:, step], turns, strict=True):
        scene.box(centre, *OBJECTS[name], layer=1, turn=turn)
    joints = np.vstack([np.zeros(3), poses[:, :3, 3]])
    for start, end, pose in zip(joints, joints[1:], poses, strict=False):
        if (length := float(np.linalg.norm(end - start))) > 0:
            along = (end - start) / length
            across = np.cross(along, pose[:3, :3] @ (0.6, 0.8, 0.0))
            across /= np.linalg.norm(across)
            turn = np.column_stack([across, np.cross(along, across), along])
            scene.box((start + end) / 2, (0.085, 0.085, length), (238, 238, 242), layer=1, turn=turn)
            scene.ball(end, 0.055, (60, 62, 70), layer=1)
    turn, hand = poses[-1, :3, :3], poses[-1, :3, 3]
    scene.box(hand + turn @ (0, 0, 0.05), (0.06, 0.2, 0.06), (250, 130, 30), layer=1, turn=turn)
    for opening in states["gripper_qpos"][step]:
        centre = hand + turn @ (0, opening + np.copysign(0.015, opening), 0.12)
        scene.box(centre, (0.03, 0.03, 0.09), (25, 25, 28), layer=1, turn=turn)
    wrist = Camera(hand + turn @ (0.09, 0, 0), hand + turn @ (0.03, 0, 0.4), 0.6, up=turn[:, 0])
    return scene, FIXED_CAMERAS | {"robot0_eye_in_hand": wrist}


def write_video(path: Path, frames: Iterable[np.ndarray], size: int) -> None:
    av = optional("av")
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=round(1 / SECONDS_PER_FRAME), options={"crf": "14"})
        stream.width, stream.height, stream.pix_fmt, stream.thread_count = size, size, "yuv420p", 1
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())


def write(folder: Path, ids: Iterable[int], cameras: int, size: int, seed: int) -> None:
    for inner in ("video", "meta"):
        (folder / inner).mkdir()
    (folder / CATEGORY_FILE).write_text("\n".join(OBJECTS) + "\n")
    for id in ids:
        random = np.random.RandomState([seed, id])
        uuid, (names, states) = random.bytes(16).hex(), episode(random)
        things = [{"instance_name": f"{name}_1", "path": f"assets/objects/{name}"} for name in names]
        (folder / "meta" / f"{uuid}.json").write_text(json.dumps({"uuid": uuid, "Global": {"Object": things}}))
        np.savez(folder / "meta" / f"{uuid}.npz", **states)  # type: ignore[arg-type]
        scenes = [build(names, states, step) for step in range(CLIP_FRAMES)]
        for camera in list(CAMERAS)[:cameras]:
            frames = (np.asarray(scene.render(own[camera], size)) for scene, own in scenes)
            write_video(folder / "video" / f"{uuid}_{camera}.mp4", frames, size)
