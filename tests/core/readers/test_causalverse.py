"""The readers of CausalVerse's layouts, on the stand-in scenes and on files built to its description."""

import base64
import json
import shutil
import struct

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import cli, search_here, shared, shown

import pairsmith as ps
from pairsmith.core.datasets.scenes import arm
from pairsmith.core.datasets.scenes.writing import write_scene
from pairsmith.core.readers.formats import robotics_factors
from pairsmith.core.readers.formats.robotics import clip_frames
from pairsmith.core.vision import video


@pytest.mark.slow
def test_both_layouts_of_the_slope_give_the_same_data(slope, tiny):
    places = ["hub", "hub/data", "hub/data/slope", "exported", "exported/image/SLOPE/SLOPE.csv"]
    first, *others = (ps.read_data(slope / place, **tiny) for place in places)
    assert {data.fingerprint for data in others} == {first.fingerprint} and not first.notes
    assert (first.samples, first.slots, first.domain_count, first.layout) == (48, 4, 4, "views")
    assert first.factor_names == ("roughness", "theta", "mu_2", "mu_1", "l", "v1", "v0")
    roughness, theta, mu_2, mu_1, length, v1, v0 = first.factors.T
    slowing = 19.62 * (np.sin(np.radians(theta)) + mu_2 * np.cos(np.radians(theta)))
    expected = [0.9 * roughness + 0.1, 0.5 * roughness + 0.1, v0 - 9.81 * mu_1, v1**2 / slowing]
    np.testing.assert_allclose([mu_1, mu_2, v1, length], expected, rtol=1e-4)


def test_shards_as_the_hub_varies_them(slope, tiny, tmp_path):
    expected = ps.read_data(slope / "hub", **tiny).fingerprint
    rows = pd.concat(map(pd.read_parquet, sorted((slope / "hub" / "data").iterdir()))).sample(frac=1, random_state=0)
    records = [json.loads(text) for text in rows.metavalue]
    rows["metavalue"] = [repr({k: str(v) for k, v in r.items()}) if n % 2 else repr(r) for n, r in enumerate(records)]
    rows[:70].to_parquet(tmp_path / "0000.parquet", index=False)
    rows[70:].to_parquet(tmp_path / "0001.parquet", index=False)
    assert ps.read_data(tmp_path, **tiny).fingerprint == expected
    rows.assign(metavalue=["{'id': print(1)}", *rows.metavalue[1:]]).to_parquet(tmp_path / "0001.parquet", index=False)
    with pytest.raises(ps.InputError, match=r"0001\.parquet, row 0, column 'metavalue'"):
        ps.read_data(tmp_path, **tiny)


def test_missing_views_and_shards_are_reported(slope, tiny):
    data = ps.read_data(next((slope / "hub" / "data").glob("slope-00000-*")), **tiny)
    assert data.samples == 25 and "Only 1 of 2 shards" in data.notes[0]
    assert "1 of 26 ids are left out, as a view is missing: id 25 lacks view 2, 3" in data.notes[1]


def test_a_scene_without_ids_and_paths_beside_the_table(slope, tiny, tmp_path):
    folder = shutil.copytree(slope / "exported" / "image" / "SLOPE", tmp_path / "SCENE1")
    table = pd.read_csv(folder / "SLOPE.csv").drop(columns=["id", "view"]).assign(domain="scene1")
    table.assign(render_path=table.render_path.str.removeprefix("SLOPE/")).to_csv(folder / "SLOPE.csv", index=False)
    data = ps.read_data(folder, **tiny)
    assert (data.samples, data.layout, len(data.factor_names)) == (192, "single", 7)


def test_a_split_by_name_comes_through_the_hubs_cache(slope, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    repository = tmp_path / "datasets--CausalVerse--CausalVerse_Image"
    shards = shutil.copytree(slope / "hub", repository / "snapshots" / ("0" * 40)) / "data"
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("0" * 40)
    shutil.copy(next(shards.iterdir()), shards / "fall-00000-of-00002.parquet")
    data = ps.read_data("causalverse:slope", subset=10, **tiny)
    assert (data.samples, data.source.location) == (10, "causalverse:slope")
    for location, message in [
        ("causalverse:fall", "Cannot download 'fall'"),
        ("causalverse:slop", "Did you mean 'causalverse:slope'"),
        (shards, "several splits: fall, slope"),
    ]:
        with pytest.raises(ps.InputError, match=message):
            ps.read_data(location, **tiny)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    pytest.importorskip("av")
    folder = tmp_path_factory.mktemp("arm")
    write_scene("arm", folder, count=7, size=32, cameras=2)
    return folder


@pytest.fixture
def latents(tmp_path):
    """40 episodes of two clips each, as precomputed latents."""
    for inner in ("meta", "latent/front"):
        (tmp_path / inner).mkdir(parents=True)
    random = np.random.RandomState(0)
    names, states = arm.episode(random)
    for episode in range(40):
        record = {"Global": {"Object": [{"path": f"assets/{name}"} for name in names]}}
        (tmp_path / "meta" / f"e{episode}_meta.json").write_text(json.dumps(record))
        np.savez(tmp_path / "meta" / f"e{episode}.npz", **{key: each + random.rand() for key, each in states.items()})
        for clip, frames in enumerate([[0, 5, 10], np.array([1, 6, 99])]):
            saved = {"latents": torch.tensor(random.randn(3, 4, 8, 8)).half(), "frame_numbers": frames}
            torch.save(saved, tmp_path / "latent" / "front" / f"e{episode}_{clip}.pt")
    return tmp_path


def test_the_57_factors_by_column(tmp_path):
    (tmp_path / "meta").mkdir()
    shutil.copy(shared("causalverse/kitchen_record.json"), tmp_path / "meta" / "u.json")
    shutil.copy(shared("causalverse/object_categories.txt"), tmp_path)
    objects = robotics_factors.objects(tmp_path / "meta", "u")
    assert robotics_factors.numbered([objects], tmp_path, []).tolist() == [[0, 18 / 49, 26 / 49, -1]]
    steps = np.arange(5.0)[:, None] * 100 + np.arange(57)
    spans = {"joint_pos": (4, 11), "joint_vel": (11, 18), "eef_pos": (18, 21), "eef_quat": (21, 25)}
    spans |= {"gripper_qpos": (25, 27), "gripper_qvel": (27, 29)}
    arrays = {key: steps[:, start:end] for key, (start, end) in spans.items()}
    arrays["pos_objects"] = np.stack([steps[:, 29 + 3 * n : 32 + 3 * n] for n in range(3)])
    arrays["rot_objects"] = np.stack([steps[:, 41 + 4 * n : 45 + 4 * n] for n in range(3)])
    np.savez(tmp_path / "u.npz", **arrays)
    steps[:, 38:41] = steps[:, 53:] = 0
    assert (robotics_factors.states(tmp_path / "u.npz", np.array([1, 30])) == steps[[1, 4], 4:]).all()


def test_clips_take_every_30th_frame_or_spread_over_a_short_video():
    assert clip_frames(451).tolist() == clip_frames(900).tolist() == list(range(0, 451, 30))
    assert clip_frames(31).tolist() == list(range(0, 31, 2))


@pytest.mark.slow
def test_mp4_frames_meet_their_own_factors(videos, tiny, tmp_path):
    folder = shutil.copytree(videos, tmp_path / "arm")
    data = ps.read_data(folder, **tiny)
    assert (data.samples, data.slots, len(data.factor_names), data.domain_count) == (14, 16, 57, 2)
    assert all(len({*data.groups[split]}) * 2 == len(split) for split in data.splits)
    first = sorted((folder / "video").iterdir())[0]
    greys = np.arange(0, 248, 8, dtype=np.uint8)[:, None, None, None] + np.zeros((32, 32, 3), np.uint8)
    arm.write_video(first, greys, 32)
    image_set = ps.read_data(folder, view="front", **tiny).images.extractor.image_set
    seen = [picture.pixels().mean() for picture in image_set.pictures(image_set.numbers[0])]
    np.testing.assert_allclose(seen, np.arange(0, 248, 16), atol=3)
    first.write_bytes(first.read_bytes()[:400])
    with pytest.raises(ps.InputError, match=f"{first.name}' is truncated"):
        ps.read_data(folder, **tiny)


def shown_frames(content):
    clip = video.Video(content, "it")
    frames = np.arange(video.frame_count(clip))
    return [each.pixels() for each in video.clip_pictures(lambda _: iter([clip]), frames[None])(frames)]


def test_mp4_files_are_read_as_a_player_shows_them(tmp_path):
    pytest.importorskip("av")
    frames = np.zeros((12, 32, 32, 3), np.uint8)
    frames[:, :16, :16] = np.arange(20, 260, 20)[:, None, None, None]
    arm.write_video(tmp_path / "v.mp4", frames, 32)
    content = bytearray((tmp_path / "v.mp4").read_bytes())
    # The track's matrix, as a phone that is held upright writes it: a quarter turn clockwise.
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, 0, 2**16, 0, -(2**16), 0)
    edit, scale = content.index(b"elst") + 12, struct.unpack_from(">I", content, content.index(b"mdhd") + 16)[0]
    length, start = struct.unpack_from(">2I", content, edit)
    struct.pack_into(">2I", content, edit, length // 2, start + round(3 * arm.SECONDS_PER_FRAME * scale))
    seen = np.array(shown_frames(bytes(content)))
    np.testing.assert_allclose(seen[:, 8, 24, 0], np.arange(80, 200, 20), atol=4)
    assert seen[:, 8, 8].max() < 5


@pytest.mark.slow
def test_the_hubs_robotics_shards_give_what_the_exported_folder_gives(tiny, tmp_path):
    pytest.importorskip("av")
    write_scene("arm", folder := tmp_path / "arm", count=3, size=32)
    rows = []
    for number, record in enumerate(sorted((folder / "meta").glob("*.json"))):
        arrays = dict(np.load(record.with_suffix(".npz")))
        plain = {key: each.tolist() for key, each in arrays.items()}
        packed = {"obs": {key: {"data": each.ravel().tolist(), "shape": each.shape} for key, each in arrays.items()}}
        files = sorted((folder / "video").glob(f"{record.stem}_*"))
        encoded = [base64.b64encode(file.read_bytes()).decode() for file in files]
        rows.append((encoded, record.read_text(), json.dumps(packed if number else plain)))
    table, data = pd.DataFrame(rows, columns=["videos", "metavalue", "npz_data"]), tmp_path / "hub" / "data"
    data.mkdir(parents=True)
    shutil.copy(folder / "object_categories.txt", data.parent)
    table[:2].to_parquet(data / "study-00000-of-00002.parquet")
    table[2:].to_parquet(last := data / "study-00001-of-00002.parquet")
    for place, options in ((data.parent, {}), (data / "study", {"view": "side,bird", "subset": 2})):
        found, expected = (ps.read_data(each, **options, **tiny) for each in (place, folder))
        assert (found.fingerprint, found.protocol) == (expected.fingerprint, "causalverse-video")
    for change, message in [
        ({"npz_data": '{"qpos": [1]}'}, r"row 0, column 'npz_data' lacks joint_pos.*It has: qpos"),
        ({"videos": [["AAAA"] * 5]}, "row 0, column 'videos': the agentview video is truncated"),
        ({"videos": [["AAAA"]]}, "not a list of five"),
    ]:
        table[2:].assign(**change).to_parquet(last)
        with pytest.raises(ps.InputError, match=message):
            ps.read_data(last, **tiny)


@pytest.mark.slow
def test_mp4_through_the_vae_gives_latent_frames_and_an_export_of_images(videos, tiny_vae, tmp_path):
    from diffusers import AutoencoderKL

    data = ps.read_data(videos, view="frontview", **tiny_vae)
    pixels = next(data.images.extractor.image_set.pictures(np.array([0]))).pixels()
    image = torch.tensor(pixels).permute(2, 0, 1)[None] / 255
    expected = AutoencoderKL.from_pretrained(tiny_vae["weights"]).encode(2 * image - 1).latent_dist.mean * 0.18215
    assert data.frame == (4, 8, 8)
    np.testing.assert_allclose(data.x[0, 0], expected.detach().flatten(), atol=1e-4)
    frames = ps.Data.from_arrays(np.stack([pixels] * 8), **tiny_vae)
    ps.train(ps.Config(task="masked", encoder="conv", steps=2), frames, out=tmp_path / "out")
    alone = torch.export.load(tmp_path / "out" / "image_encoder.pt2").module()
    np.testing.assert_allclose(alone(image).detach()[0], ps.load(tmp_path / "out").encode(pixels), atol=1e-3)


@pytest.mark.slow
def test_latents_are_split_by_episode_and_train_through_convolutions(latents):
    data = ps.read_data(latents)
    assert (data.samples, data.frame, data.groups.max()) == (80, (4, 8, 8), 39)
    assert ps.read_data(latents / "latent" / "front", subset=5).samples == 10
    assert all(len({*data.groups[split]}) * 2 == len(split) for split in data.splits)
    params = {"model.width": 8, "model.latent_dim": 4, "optimizer.batch_size": 4}
    search_here(latents / "out", data, ps.Space("reconstruction", "tdrl", params=params), trials=1, seeds=1, steps=2)
    best = ps.Result(latents / "out").best
    assert best.config.encoder == "conv" and "published_mcc" in shown(latents / "out")["best"]["test_scores"]
    assert "on held-out episodes" in " ".join(ps.Result(latents / "out").table().split())
    assert best.load().encode(np.zeros((2, 3, 4, 8, 8), np.float32)).shape == (2, 3, 4)


def test_the_frame_networks_fit_causalverses_latents():
    data = ps.Data.from_arrays(torch.randn(4, 3, 4, 64, 64), layout="time")
    objective = ps.Space("next-frame", "tdrl").pairs(data)[0][0].pinned(data).objective(data)
    assert objective.model.encoder.network[-1].in_features == 2048
    assert objective.run(ps.Batch(torch.tensor(data.x))).decoded.shape == (4, 3, 4 * 64 * 64)


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return type(self.path).touch, (self.path,)


def test_pickled_code_in_latents_is_refused_and_not_run(latents):
    torch.save({"latents": Touches(latents / "ran")}, latents / "latent" / "front" / "e3_0.pt")
    with pytest.raises(ps.InputError, match=r"e3_0\.pt.*Pickled code is never run"):
        ps.read_data(latents)
    assert not (latents / "ran").exists()


def test_scene_refuses_bad_options_and_other_files(tmp_path):
    (tmp_path / "mine.txt").write_text("")
    for words, message in [("slop", "Did you mean 'slope'"), ("slope --size 3", "--size"), ("slope", "already holds")]:
        done = cli("scene", *words.split(), "--to", tmp_path)
        assert done.exit_code == 2 and message in done.stderr
